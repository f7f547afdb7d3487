// Finds the rule for one of XLA's ops, and has what those rules share.

#include "Hlo/Hlo.h"

#include "dv/Runtime/Compare.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace dv;

static const HloRuleTable &getElementwiseRules() {
  static const HloRuleTable rules = [] {
    HloRuleTable all;
    addHloElementwiseRules(all);
    return all;
  }();
  return rules;
}

static const HloRuleTable &getHloRules() {
  static const HloRuleTable rules = [] {
    HloRuleTable all = getElementwiseRules();
    for (auto add : {addHloMovementRules, addHloIndexingRules,
                     addHloProductRules, addHloReductionRules,
                     addHloSortingRules, addHloRandomRules, addHloMatrixRules})
      add(all);
    return all;
  }();
  return rules;
}

const HloRule *dv::findHloRule(StringRef name) {
  auto found = getHloRules().find(name);
  return found == getHloRules().end() ? nullptr : &found->second;
}

std::vector<StringRef> dv::listHloRules() {
  std::vector<StringRef> names;
  llvm::append_range(names, getHloRules().keys());
  llvm::sort(names);
  return names;
}

bool dv::isElementwiseHlo(StringRef name) {
  return getElementwiseRules().contains(name);
}

Expr HloOp::operator[](size_t position) const {
  return getInputs(position, 1)[0];
}

ArrayRef<Expr> HloOp::getInputs(size_t first, size_t count) const {
  if (count == 0 || first > inputs.size() || count > inputs.size() - first)
    rt::fail("an operand is missing");
  return ArrayRef<Expr>(inputs).slice(first, count);
}

Dims HloOp::getDims(size_t position, int64_t count) const {
  Dims dims = b.getElements((*this)[position]);
  if (std::ssize(dims) != count)
    rt::fail("operand ", position, " must have ", count, " elements, not ",
             dims.size());
  return dims;
}

Type HloOp::getResultElement(size_t position) const {
  if (position >= resultTypes.size())
    rt::fail("result ", position, " is missing");
  return resultTypes[position].getElementType();
}

Dims HloOp::getResultShape(size_t position) const {
  getResultElement(position);
  if (!resultTypes[position].hasStaticShape())
    rt::fail("its result needs a static shape");
  return llvm::to_vector_of<Dim>(resultTypes[position].getShape());
}

const Computation &HloOp::getComputation(size_t position) const {
  if (position >= computations.size())
    rt::fail("a region is missing");
  return computations[position];
}

Axes HloOp::getInts(StringRef name) const {
  constexpr int64_t kMostItems = 1 << 10;
  Attribute value = attributes.get(name);
  auto toNumber = [](const APInt &bits) {
    return bits.getBitWidth() <= 8 ? static_cast<int64_t>(bits.getZExtValue())
                                   : bits.sextOrTrunc(64).getSExtValue();
  };
  Axes numbers;
  auto tensor = dyn_cast_if_present<DenseIntElementsAttr>(value);
  if (auto array = dyn_cast_if_present<DenseI64ArrayAttr>(value))
    llvm::append_range(numbers, array.asArrayRef());
  else if (auto flags = dyn_cast_if_present<DenseBoolArrayAttr>(value))
    llvm::append_range(numbers, flags.asArrayRef());
  else if (auto integer = dyn_cast_if_present<IntegerAttr>(value))
    numbers.push_back(toNumber(integer.getValue()));
  else if (tensor && tensor.size() <= kMostItems)
    llvm::append_range(numbers, llvm::map_range(tensor, toNumber));
  else if (value)
    rt::fail("the attribute '", name.str(), "' must hold integers");
  return numbers;
}

Axes HloOp::getInts(StringRef name, int64_t count,
                    std::optional<int64_t> fallback) const {
  Axes numbers = getInts(name);
  if (numbers.empty() && fallback)
    numbers.assign(count, *fallback);
  if (std::ssize(numbers) != count)
    rt::fail("the attribute '", name.str(), "' must have ", count,
             " values, not ", numbers.size());
  return numbers;
}

Axes HloOp::getAxes(StringRef name, int64_t rank) const {
  Axes axes = getInts(name);
  for (int64_t axis : axes)
    if (axis < 0 || axis >= rank || llvm::count(axes, axis) > 1)
      rt::fail("the attribute '", name.str(),
               "' must name distinct axes below ", rank);
  return axes;
}

double HloOp::getFloat(StringRef name) const {
  auto value = dyn_cast_if_present<FloatAttr>(attributes.get(name));
  if (!value)
    rt::fail("the attribute '", name.str(), "' must be a float");
  return value.getValueAsDouble();
}

StringRef HloOp::getString(StringRef name) const {
  Attribute value = attributes.get(name);
  if (auto symbol = dyn_cast_if_present<FlatSymbolRefAttr>(value))
    return symbol.getValue();
  auto text = dyn_cast_if_present<StringAttr>(value);
  return text ? text.strref() : "";
}

Results HloOp::callRule(StringRef kind, ArrayRef<Expr> operands,
                        ArrayRef<NamedAttribute> options,
                        ArrayRef<Type> elements) const {
  SmallVector<Type> types(resultTypes.begin(), resultTypes.end());
  if (!elements.empty())
    types.assign(elements);
  return findRule(kind)->emit({b, kind, operands,
                               b.getOpBuilder().getDictionaryAttr(options),
                               types, symbols});
}

Results dv::alignShapes(ArrayRef<Expr> tensors) {
  std::optional<Dims> shape;
  for (Expr x : tensors)
    if (x.rank() > 0)
      shape = shape ? x.getBuilder().unify(x.dims(), *shape, "the operands")
                    : x.dims();
  Results aligned;
  for (Expr x : tensors) {
    bool fits = x.rank() == 0 || std::ranges::equal(x.dims(), *shape, &Dim::is);
    auto broadcast = x.getValue().getDefiningOp<core::BroadcastOp>();
    if (!fits && broadcast)
      x = filled(x.getBuilder().wrap(broadcast.getInput()), *shape);
    else if (!fits)
      x = reshape(x, *shape);
    aligned.push_back(x);
  }
  return aligned;
}

bool dv::isSplatOf(Expr x, Expr value) {
  CoreBuilder &b = x.getBuilder();
  Value source = x.getValue();
  while (isa_and_present<core::BroadcastOp, core::ReshapeOp>(
      source.getDefiningOp()))
    source = source.getDefiningOp()->getOperand(0);
  rt::Tensor known = b.getConstant(source),
             wanted = b.getConstant(value.getValue());
  return known && wanted && known.size() == 1 &&
         rt::compare(wanted, known.reshape({}), /*tolerance=*/0)
             .mismatch.empty();
}

Axes dv::findOtherAxes(int64_t rank, ArrayRef<int64_t> axes) {
  Axes others;
  for (int64_t axis = 0; axis < rank; ++axis)
    if (!llvm::is_contained(axes, axis))
      others.push_back(axis);
  return others;
}

Dims dv::selectDims(Expr x, ArrayRef<int64_t> axes) {
  return llvm::map_to_vector(axes, [&](int64_t axis) { return x.dim(axis); });
}

Expr dv::reverseAxis(Expr x, int64_t axis) {
  return narrow(x, axis, x.dim(axis) - 1, x.dim(axis), -1);
}

Expr dv::allOnes(Expr like) { return like.like(Dim(-1)); }

Expr dv::makeProbe(CoreBuilder &b, Type element, ArrayRef<Dim> shape) {
  Axes extents;
  for (Dim dim : shape)
    extents.push_back(dim.getConstant().value_or(ShapedType::kDynamic));
  Value probe = UnrealizedConversionCastOp::create(
                    b.getOpBuilder(), b.loc,
                    RankedTensorType::get(extents, element), ValueRange())
                    .getResult(0);
  for (auto [axis, dim] : llvm::enumerate(shape))
    b.assumeDim(probe, static_cast<int64_t>(axis), dim);
  return b.wrap(probe);
}

Results dv::compute(const Computation &computation, ArrayRef<Expr> first,
                    ArrayRef<Expr> second, size_t count) {
  Results arguments(first);
  llvm::append_range(arguments, second);
  Results results = computation(arguments);
  if (results.size() != count)
    rt::fail("a region gives ", results.size(), " results, not ", count);
  return results;
}

std::optional<core::ScalarFn> dv::matchScalarFn(const Computation &computation,
                                                Expr like) {
  using enum core::ScalarFn;
  Expr x = makeProbe(like.getBuilder(), like.getElementType()),
       y = makeProbe(like.getBuilder(), like.getElementType());
  auto op =
      compute(computation, x, y, 1)[0].getValue().getDefiningOp<core::MapOp>();
  if (!op ||
      !llvm::is_contained({Add, Mul, Min, Max, And, Or, Xor}, op.getFn()) ||
      !llvm::is_contained(op.getInputs(), x.getValue()) ||
      !llvm::is_contained(op.getInputs(), y.getValue()))
    return std::nullopt;
  return op.getFn();
}

Value dv::toCondition(CoreBuilder &b, Dim truth) {
  OpBuilder &builder = b.getOpBuilder();
  return builder.createOrFold<arith::IndexCastOp>(b.loc, builder.getI1Type(),
                                                  b.materialize(truth));
}

Results dv::emitLoop(ArrayRef<Expr> initial,
                     function_ref<Expr(ArrayRef<Expr>)> goesOn,
                     function_ref<Results(ArrayRef<Expr>)> body) {
  CoreBuilder &b = initial[0].getBuilder();
  OpBuilder &builder = b.getOpBuilder();
  Location loc = b.loc;
  auto values =
      llvm::map_to_vector(initial, [](Expr x) { return x.getValue(); });
  auto shapes = llvm::map_to_vector(initial, [](Expr x) { return x.dims(); });
  SmallVector<Type> types(ValueRange(values).getTypes());
  auto adopt = [&](ValueRange carried) {
    Results tensors;
    for (auto [value, shape] : llvm::zip(carried, shapes)) {
      for (auto [axis, dim] : llvm::enumerate(shape))
        if (!dim.getConstant())
          b.assumeDim(value, static_cast<int64_t>(axis), dim);
      tensors.push_back(b.wrap(value));
    }
    return tensors;
  };
  auto loop = scf::WhileOp::create(builder, loc, types, values);
  SmallVector<Location> locs(types.size(), loc);
  ValueRange before =
      builder.createBlock(&loop.getBefore(), {}, types, locs)->getArguments();
  scf::ConditionOp::create(
      builder, loc, toCondition(b, toDim(goesOn(adopt(before)))), before);
  Results next = body(adopt(
      builder.createBlock(&loop.getAfter(), {}, types, locs)->getArguments()));
  if (next.size() != initial.size())
    rt::fail("a loop's body does not match its values");
  for (auto [value, given, first] : llvm::zip(values, next, initial)) {
    if (given.getElementType() != first.getElementType())
      rt::fail("a loop's body changes the type of a value");
    b.unify(given.dims(), first.dims(), "a loop's value before and after");
    value = b.conform(given, first.getType()).getValue();
  }
  scf::YieldOp::create(builder, loc, values);
  builder.setInsertionPointAfter(loop);
  return adopt(loop.getResults());
}
