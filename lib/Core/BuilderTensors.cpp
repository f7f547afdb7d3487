// The builder's tensor ops. Each works out its result's shape, and requires
// whatever the `core` op assumes.

#include "BuilderParts.h"
#include "dv/Core/Builder.h"
#include "dv/Core/Data.h"
#include "dv/Dialect/Plan.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace dv;
using core::ScalarFn;

static bool isSameShape(ArrayRef<Dim> a, ArrayRef<Dim> b) {
  return std::ranges::equal(a, b, &Dim::is);
}

static std::string print(Type type) { return llvm::formatv("{0}", type); }

static void expectSameElements(Expr a, Expr b) {
  if (a.getElementType() != b.getElementType())
    rt::fail("the operands mix ", print(a.getElementType()), " and ",
             print(b.getElementType()));
}

static void expectIndices(Expr x) {
  if (!x.getElementType().isInteger() || x.getElementType().isInteger(1))
    rt::fail("indices must be integers, not ", print(x.getElementType()));
}

static void expectDefined(ScalarFn fn, Type type) {
  if (!core::isDefinedOn(fn, type))
    rt::fail("'", stringifyEnum(fn).str(), "' is not supported on ",
             print(type));
}

int64_t Expr::resolveAxis(int64_t axis) const {
  if (axis < -rank() || axis >= rank())
    rt::fail("a tensor of rank ", rank(), " has no axis ", axis);
  return axis < 0 ? axis + rank() : axis;
}

Dim Expr::dim(int64_t axis) const {
  return builder->getDim(value, resolveAxis(axis));
}

Dims Expr::dims() const {
  return llvm::map_to_vector(llvm::seq(rank()),
                             [&](int64_t axis) { return dim(axis); });
}

const Expr &Expr::expectRank(int64_t expected, StringRef what) const {
  if (rank() != expected)
    rt::fail(what.str(), " must have rank ", expected, ", not ", rank());
  return *this;
}

Expr Expr::like(double scalar) const {
  return builder->scalar(getElementType(), scalar);
}

Expr Expr::like(Dim scalar) const {
  return convert(builder->pack(builder->getI64(), {}, scalar),
                 getElementType());
}

Expr dv::apply(ScalarFn fn, ArrayRef<Expr> operands) {
  CoreBuilder &b = operands[0].getBuilder();
  return b.map(fn, operands,
               core::isComparison(fn) ? b.getOpBuilder().getI1Type()
                                      : operands.back().getElementType());
}

Expr dv::convert(Expr x, Type elementType) {
  if (x.getElementType() == elementType)
    return x;
  expectDefined(ScalarFn::Cast, elementType);
  return x.getBuilder().map(ScalarFn::Cast, x, elementType);
}

Expr CoreBuilder::wrap(Value value) {
  if (!isa<RankedTensorType>(value.getType()))
    rt::fail("the rank of an operand is not known; give each input a shape "
             "with --input-shape=NAME=1,?,3");
  return {*this, value};
}

RankedTensorType CoreBuilder::makeType(Type elementType, ArrayRef<Dim> shape,
                                       SmallVectorImpl<Value> &extents) {
  Axes sizes;
  rt::Shape known;
  for (Dim dim : shape) {
    sizes.push_back(dim.value ? ShapedType::kDynamic : dim.constant);
    if (dim.value)
      extents.push_back(dim.value);
    else
      known.push_back(dim.constant);
  }
  // Refuses negative extents and sizes that overflow.
  rt::countElements(known);
  return RankedTensorType::get(sizes, elementType);
}

Expr CoreBuilder::constant(TypedAttr value) {
  return wrap(ConstantOp::create(builder, loc, value));
}

static rt::DType toDType(Type elementType) {
  return toRuntimeType(RankedTensorType::get({}, elementType)).dtype;
}

Expr CoreBuilder::scalar(Type elementType, double value) {
  rt::Tensor tensor = isa<StringType>(elementType) && value == 0
                          ? rt::Tensor::fromStrings({}, {""})
                          : rt::Tensor::scalar(toDType(elementType), value);
  return constant(toAttribute(builder.getContext(), tensor));
}

Expr CoreBuilder::identity(ScalarFn fn, Type elementType) {
  expectDefined(fn, elementType);
  // An infinity saturates to an integer type's limit.
  double infinity = std::numeric_limits<double>::infinity();
  switch (fn) {
  case ScalarFn::Max: return scalar(elementType, -infinity);
  case ScalarFn::Min: return scalar(elementType, infinity);
  case ScalarFn::Mul:
  case ScalarFn::And: return scalar(elementType, 1);
  default: return scalar(elementType, 0);
  }
}

Expr CoreBuilder::pack(Type elementType, ArrayRef<int64_t> shape,
                       ArrayRef<Dim> elements) {
  return emit<core::PackOp>(elementType, llvm::to_vector_of<Dim>(shape),
                            elements);
}

Expr CoreBuilder::iota(Type elementType, Dim count) {
  return emit<core::IotaOp>(elementType, count);
}

Expr CoreBuilder::map(ScalarFn fn, ArrayRef<Expr> operands, Type elementType) {
  bool selects = fn == ScalarFn::Select;
  if (selects && !operands[0].getElementType().isInteger(1))
    rt::fail("a condition must be boolean");
  expectSameElements(operands[selects ? 1 : 0], operands.back());
  expectDefined(fn, operands.back().getElementType());
  Dims shape;
  for (Expr operand : operands)
    shape = broadcastShapes(shape, operand.dims());
  SmallVector<Expr> full;
  for (Expr operand : operands)
    full.push_back(isSameShape(operand.dims(), shape)
                       ? operand
                       : emit<core::BroadcastOp>(operand.getElementType(),
                                                 shape, operand));
  return emit<core::MapOp>(elementType, shape, fn, full);
}

Expr CoreBuilder::broadcast(Expr x, ArrayRef<Dim> shape) {
  if (isSameShape(x.dims(), shape))
    return x;
  if (x.rank() > std::ssize(shape))
    rt::fail("cannot broadcast rank ", x.rank(), " to rank ", shape.size());
  for (auto [from, to] : llvm::zip(x.dims(), shape.take_back(x.rank())))
    require(equal(from, to) | equal(from, 1),
            "cannot broadcast the extent {} to {}", {from, to});
  return emit<core::BroadcastOp>(x.getElementType(), shape, x);
}

Expr CoreBuilder::reshape(Expr x, ArrayRef<Dim> shape) {
  if (auto earlier = x.getValue().getDefiningOp<core::ReshapeOp>())
    x = wrap(earlier.getInput());
  if (isSameShape(x.dims(), shape))
    return x;
  return emit<core::ReshapeOp>(x.getElementType(), shape, x);
}

Expr CoreBuilder::conform(Expr x, RankedTensorType type) {
  if (x.getType() == type)
    return x;
  x.expectRank(type.getRank(), "the value");
  SmallVector<Value> extents;
  for (auto [dim, size] : llvm::zip(x.dims(), type.getShape())) {
    if (ShapedType::isDynamic(size))
      extents.push_back(materialize(dim));
    else
      require(equal(dim, size), "an extent is {} where {} is expected",
              {dim, size});
  }
  return wrap(
      core::ReshapeOp::create(builder, loc, type, x.getValue(), extents));
}

Expr CoreBuilder::transpose(Expr x, ArrayRef<int64_t> permutation) {
  if (std::ssize(permutation) != x.rank() || !isPermutationVector(permutation))
    rt::fail(rt::toString(permutation), " does not permute ", x.rank(),
             " axes");
  if (isIdentityPermutation(permutation))
    return x;
  return emit<core::TransposeOp>(x.getElementType(),
                                 applyPermutation(x.dims(), permutation), x,
                                 permutation);
}

Expr CoreBuilder::slice(Expr x, const Box &box) {
  Box whole(x);
  if (isSameShape(box.extents, whole.extents) &&
      isSameShape(box.steps, whole.steps))
    return x;
  if (std::optional<Expr> part = findPart(x, box))
    return *part;
  return emit<core::SliceOp>(x.getElementType(), box.extents, x, box.starts,
                             box.steps);
}

Expr CoreBuilder::updateSlice(Expr x, const Box &box, Expr update) {
  expectSameElements(x, update);
  return emit<core::UpdateSliceOp>(x.getElementType(), x.dims(), x,
                                   broadcast(update, box.extents), box.starts,
                                   box.steps);
}

Expr CoreBuilder::pad(Expr x, Expr value, ArrayRef<Dim> lows,
                      ArrayRef<Dim> highs) {
  expectSameElements(x, value.expectRank(0, "the padding value"));
  Dims shape = x.dims();
  for (auto [dim, low, high] : llvm::zip_equal(shape, lows, highs)) {
    require((0 <= low) & (0 <= high),
            "the paddings {} and {} must not be negative", {low, high});
    dim = dim + (low + high);
  }
  if (isSameShape(shape, x.dims()))
    return x;
  return emit<core::PadOp>(x.getElementType(), shape, x, value, lows);
}

Expr CoreBuilder::concat(ArrayRef<Expr> parts, int64_t axis) {
  if (parts.empty())
    rt::fail("there is nothing to join");
  axis = parts[0].resolveAxis(axis);
  Dims shape = parts[0].dims();
  for (Expr part : parts.drop_front()) {
    expectSameElements(parts[0], part.expectRank(parts[0].rank(), "each part"));
    for (auto [i, dim] : llvm::enumerate(shape))
      dim = std::cmp_equal(i, axis)
                ? dim + part.dim(axis)
                : unify(dim, part.dims()[i], "the parts' other extents");
  }
  if (parts.size() == 1)
    return parts[0];
  if (std::optional<Expr> whole = findWhole(parts, axis))
    return *whole;
  return emit<core::ConcatOp>(parts[0].getElementType(), shape, parts, axis);
}

Expr CoreBuilder::gather(Expr x, Expr indices, int64_t axis,
                         int64_t batchRank) {
  expectIndices(indices);
  axis = x.resolveAxis(axis);
  if (batchRank < 0 || batchRank > axis || batchRank > indices.rank())
    rt::fail("batch_dims is ", batchRank,
             ", which the axis or the indices do not allow");
  Dims from = x.dims(), at = indices.dims();
  Dims shape = unify(ArrayRef(from).take_front(batchRank),
                     ArrayRef(at).take_front(batchRank), "the batches");
  shape.append(from.begin() + batchRank, from.begin() + axis);
  shape.append(at.begin() + batchRank, at.end());
  shape.append(from.begin() + axis + 1, from.end());
  // A kernel reads element 0 in place of a bad index, so there must be one.
  require((0 < from[axis]) | equal(indices.size(), 0),
          "cannot gather from an empty axis");
  return emit<core::GatherOp>(x.getElementType(), shape, x, indices, axis,
                              batchRank);
}

Expr CoreBuilder::scatter(Expr x, Expr indices, Expr updates,
                          std::optional<ScalarFn> fn) {
  expectIndices(indices);
  expectSameElements(x, updates);
  if (fn)
    expectDefined(*fn, x.getElementType());
  Dims shape = indices.dims(), rows = x.dims();
  shape.append(rows.begin() + x.resolveAxis(0) + 1, rows.end());
  if (updates.rank() == 0)
    updates = broadcast(updates, shape);
  unify(updates.dims(), shape, "the updates and the rows they replace");
  // No kernel runs for an empty result, so none would see the indices.
  require((0 < rows[0]) | equal(indices.size(), 0),
          "cannot scatter into an empty axis");
  return emit<core::ScatterOp>(
      x.getElementType(), rows, x, indices, updates,
      fn ? core::ScalarFnAttr::get(builder.getContext(), *fn) : nullptr);
}

Expr CoreBuilder::reduce(ScalarFn fn, Expr x, Axes axes, bool keepDims) {
  for (int64_t &axis : axes)
    axis = x.resolveAxis(axis);
  llvm::sort(axes);
  if (llvm::unique(axes) != axes.end())
    rt::fail("an axis is reduced twice");
  if (axes.empty())
    return x;
  Dims shape, kept = x.dims();
  for (auto [axis, dim] : llvm::enumerate(kept)) {
    if (llvm::is_contained(axes, axis))
      dim = 1;
    else
      shape.push_back(dim);
  }
  Expr result = emit<core::ReduceOp>(x.getElementType(), shape, fn, x,
                                     identity(fn, x.getElementType()), axes);
  return keepDims ? reshape(result, kept) : result;
}

Expr CoreBuilder::dot(Expr a, Expr b) {
  expectSameElements(a, b);
  expectDefined(ScalarFn::Mul, a.getElementType());
  unify(a.dim(-1), b.dim(-2), "the inner extents of a product");
  Dims left = a.dims(), right = b.dims();
  Dims shape = unify(ArrayRef(left).drop_back(2), ArrayRef(right).drop_back(2),
                     "the batches");
  shape.append({a.dim(-2), b.dim(-1)});
  return emit<core::DotOp>(a.getElementType(), shape, a, b);
}

SmallVector<Expr> CoreBuilder::call(StringRef builtin, ArrayRef<Expr> inputs,
                                    DictionaryAttr options,
                                    ArrayRef<std::pair<Type, Dims>> results,
                                    bool stateful) {
  SmallVector<Type> types;
  for (const auto &[elementType, shape] : results)
    types.push_back(RankedTensorType::get(
        llvm::map_to_vector(shape,
                            [](Dim dim) {
                              return dim.getConstant().value_or(
                                  ShapedType::kDynamic);
                            }),
        elementType));
  auto op = plan::CallOp::create(
      builder, loc, types, builtin, lower(inputs),
      options ? options : builder.getDictionaryAttr({}), stateful);
  SmallVector<Expr> values = stateful ? SmallVector<Expr>() : foldCall(op);
  if (!values.empty())
    return values;
  for (auto [result, spec] : llvm::zip(op.getResults(), results)) {
    // Keep the extents that the rule knows, so that they stay recognisable.
    for (auto [axis, dim] : llvm::enumerate(spec.second))
      if (dim.value)
        expressions[getDimKey(result, static_cast<int64_t>(axis))] = dim.value;
    values.push_back(wrap(result));
  }
  return values;
}
