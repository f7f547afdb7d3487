// The helpers that several families of rules use. Rules.h describes them.

#include "Families/Rules.h"

#include "dv/TensorFlow/Rules/Nodes.h"

using namespace mlir;
using namespace dv;
using enum core::ScalarFn;

Expr dv::applyAs(const Node &n, StringRef kind, ArrayRef<Expr> inputs,
                 ArrayRef<NamedAttribute> changed) {
  NamedAttrList options(n.options);
  for (NamedAttribute option : changed)
    options.set(option.getName(), option.getValue());
  SmallVector<Type> types = {
      UnrankedTensorType::get(inputs[0].getElementType())};
  return findRule(kind)->emit({n.b, kind, inputs,
                               options.getDictionary(n.options.getContext()),
                               types, n.symbols})[0];
}

Expr dv::realPart(Expr x) {
  auto type = dyn_cast<ComplexType>(x.getElementType());
  return type ? convert(x, type.getElementType()) : x;
}

Expr dv::conjugate(Expr x) {
  return isComplex(x) ? apply(Complex, {x, -apply(Imag, x)}) : x;
}

Expr dv::widenHalf(Expr x) {
  Type type = x.getElementType();
  return type.isF16() || type.isBF16()
             ? convert(x, Float32Type::get(type.getContext()))
             : x;
}

Expr dv::toScalar(CoreBuilder &b, Dim value, Type elementType) {
  return convert(b.pack(b.getI64(), {}, value), elementType);
}

Dim dv::toDim(Expr x) {
  CoreBuilder &b = x.getBuilder();
  b.require(equal(x.size(), 1), "expected a scalar, got {} elements", x.size());
  return b.getElements(b.reshape(x, {}))[0];
}

Expr dv::reduceAll(core::ScalarFn fn, Expr x) {
  return x.getBuilder().reduce(fn, x, llvm::to_vector(llvm::seq(x.rank())));
}

void dv::requireAll(Expr condition, const Twine &message) {
  condition.getBuilder().require(toDim(reduceAll(And, condition)), message);
}

Dims dv::chain(std::initializer_list<ArrayRef<Dim>> parts) {
  Dims shape;
  for (ArrayRef<Dim> part : parts)
    llvm::append_range(shape, part);
  return shape;
}

Dims dv::dimsOf(Expr x, int64_t first, std::optional<int64_t> last) {
  if (first < 0 || first > last.value_or(x.rank()) || last > x.rank())
    rt::fail("a tensor of rank ", x.rank(), " has too few axes");
  return llvm::map_to_vector(llvm::seq(first, last.value_or(x.rank())),
                             [&](int64_t axis) { return x.dim(axis); });
}

Dims dv::readShape(Expr operand) {
  Dims shape = operand.getBuilder().getElements(operand);
  for (Dim dim : shape)
    operand.getBuilder().require(0 <= dim, "the extent {} is negative", dim);
  return shape;
}

bool dv::isChannelsFirst(const Node &node) {
  StringRef format = node.getString("data_format", "NHWC");
  if (!llvm::is_contained<StringRef>({"NHWC", "NDHWC", "NCHW", "NCDHW"},
                                     format))
    rt::fail("the data format ", format.str(), " is not supported");
  return format.starts_with("NC");
}

Expr dv::expand(Expr x, int64_t axis) {
  if (axis < -x.rank() - 1 || axis > x.rank())
    rt::fail("cannot add the axis ", axis, " to a tensor of rank ", x.rank());
  Dims shape = x.dims();
  shape.insert(shape.begin() + (axis < 0 ? axis + x.rank() + 1 : axis), 1);
  return reshape(x, shape);
}

Expr dv::flatten(Expr x, int64_t first, int64_t last) {
  return reshape(x, chain({dimsOf(x, 0, first), product(dimsOf(x, first, last)),
                           dimsOf(x, last)}));
}

Expr dv::alongAxis(Expr vector, int64_t axis, int64_t rank) {
  Dims shape(rank - axis, 1);
  shape[0] = vector.expectRank(1, "a per-channel operand").dim(0);
  return reshape(vector, shape);
}

Expr dv::moveAxis(Expr x, int64_t from, int64_t to) {
  Axes order = llvm::to_vector(llvm::seq(x.rank()));
  order.erase(order.begin() + x.resolveAxis(from));
  order.insert(order.begin() + x.resolveAxis(to), x.resolveAxis(from));
  return x.getBuilder().transpose(x, order);
}

Expr dv::transposeIf(bool flag, Expr x, bool adjoint) {
  return flag ? moveAxis(adjoint ? conjugate(x) : x, -1, -2) : x;
}

Expr dv::narrow(Expr x, int64_t axis, Dim start, Dim extent, Dim step) {
  Box box(x);
  axis = x.resolveAxis(axis);
  box.starts[axis] = start;
  box.extents[axis] = extent;
  box.steps[axis] = step;
  return x.getBuilder().slice(x, box);
}

Expr dv::pick(Expr x, int64_t axis, Dim index) {
  axis = x.resolveAxis(axis);
  return reshape(narrow(x, axis, index, 1),
                 chain({dimsOf(x, 0, axis), dimsOf(x, axis + 1)}));
}

Expr dv::resizeAxis(Expr x, int64_t axis, Dim extent) {
  Dims lows(x.rank(), 0), highs = lows;
  highs[x.resolveAxis(axis)] = max(extent - x.dim(axis), 0);
  return narrow(x.getBuilder().pad(x, x.like(0), lows, highs), axis, 0, extent);
}

Expr dv::stack(ArrayRef<Expr> parts, int64_t axis) {
  if (parts.empty())
    rt::fail("there is nothing to stack");
  return parts[0].getBuilder().concat(
      llvm::map_to_vector(parts, [&](Expr x) { return expand(x, axis); }),
      axis);
}

Expr dv::filled(Expr value, ArrayRef<Dim> shape) {
  return value.getBuilder().broadcast(value, shape);
}

Results dv::callHost(const Node &n, const Shapes &shapes,
                     std::optional<ArrayRef<Expr>> inputs) {
  SmallVector<std::pair<Type, Dims>> results;
  for (auto [i, shape] : llvm::enumerate(shapes))
    results.emplace_back(n.getResultElement(i), shape);
  return {n.b.call(n.kind, inputs.value_or(n.inputs), n.options, results,
                   findSchema(n.kind)->stateful)};
}

Rule dv::onHost(std::function<Results(const Node &)> emit) {
  return {std::move(emit), "it is built into the runtime"};
}

void dv::addHostOps(
    RuleTable &rules,
    std::initializer_list<std::pair<StringRef, ShapeRule>> ops) {
  for (auto [kind, getShapes] : ops)
    rules[kind] = onHost(
        [getShapes](const Node &n) { return callHost(n, getShapes(n)); });
}
