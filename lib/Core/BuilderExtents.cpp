// The builder's arithmetic on extents.

#include "BuilderKeys.h"
#include "dv/Core/Builder.h"
#include "dv/Core/Data.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;
using namespace dv;
using core::ExtentFn;

Dim::Dim(CoreBuilder &builder, Value value) : builder(&builder) {
  if (std::optional<int64_t> known = getConstantIntValue(value))
    constant = *known;
  else
    this->value = value;
}

Dim Dim::apply(ExtentFn fn, Dim a, Dim b) {
  if (!a.value && !b.value)
    return rt::applyExtentFn(toRuntimeFn(fn), a.constant, b.constant);
  return (a.value ? a : b).builder->extent(fn, a, b);
}

Dim dv::choose(Dim condition, Dim a, Dim b) {
  return a.is(b) ? a : condition * a + (!condition) * b;
}

Dim dv::product(ArrayRef<Dim> dims) {
  Dim total = 1;
  for (Dim dim : dims)
    total = total * dim;
  return total;
}

bool CoreBuilder::isNonNegative(Value value, int depth) const {
  if (nonNegative.contains(value))
    return true;
  if (std::optional<int64_t> constant = getConstantIntValue(value))
    return *constant >= 0;
  auto op = value.getDefiningOp<core::ExtentOp>();
  if (!op || depth == 0)
    return value.getDefiningOp<core::DimOp>();
  bool left = isNonNegative(op.getLhs(), depth - 1);
  bool right = isNonNegative(op.getRhs(), depth - 1);
  if (op.getFn() == ExtentFn::Max)
    return left || right;
  if (op.getFn() == ExtentFn::Eq || op.getFn() == ExtentFn::Lt)
    return true;
  return op.getFn() != ExtentFn::Sub && left && right;
}

Dim CoreBuilder::extent(ExtentFn fn, Dim a, Dim b) {
  bool commutes =
      fn != ExtentFn::Sub && fn != ExtentFn::FloorDiv && fn != ExtentFn::Lt;
  if (commutes && !a.value)
    std::swap(a, b);
  bool same = a.is(b), natural = a.value && isNonNegative(a.value);
  bool atMostZero = !b.value && b.constant <= 0;
  std::optional<Dim> simpler;
  switch (fn) {
  case ExtentFn::Add:
  case ExtentFn::Sub:
    if (b.is(0) || (same && fn == ExtentFn::Sub))
      simpler = same ? 0 : a;
    break;
  case ExtentFn::Mul:
  case ExtentFn::FloorDiv:
    if (b.is(0) || b.is(1))
      simpler = b.is(0) ? 0 : a;
    break;
  case ExtentFn::Min:
  case ExtentFn::Max:
    if (same || (natural && atMostZero))
      simpler = fn == ExtentFn::Max ? a : b;
    break;
  case ExtentFn::Eq:
    if (same || (natural && atMostZero && !b.is(0)))
      simpler = same;
    break;
  case ExtentFn::Lt:
    if (same || (natural && atMostZero))
      simpler = 0;
    break;
  }
  if (simpler)
    return *simpler;
  Value lhs = materialize(a), rhs = materialize(b);
  return {*this, reuse({static_cast<int64_t>(fn), lhs, rhs, 0}, [&] {
            return core::ExtentOp::create(builder, loc, fn, lhs, rhs);
          })};
}

Value CoreBuilder::reuse(const Key &key, function_ref<Value()> create) {
  // Ops are emitted in order, so an earlier one in an enclosing block
  // dominates.
  Value &known = expressions[key];
  for (Block *block = builder.getBlock(); known && block;) {
    if (block == known.getParentBlock())
      return known;
    Operation *parent = block->getParentOp();
    block = parent ? parent->getBlock() : nullptr;
  }
  return known = create();
}

Value CoreBuilder::materialize(Dim dim) {
  if (dim.value)
    return dim.value;
  return reuse({kConstantKey, {}, {}, dim.constant}, [&] {
    return arith::ConstantIndexOp::create(builder, loc, dim.constant);
  });
}

CoreBuilder::Key CoreBuilder::getDimKey(Value tensor, int64_t axis) {
  return {kDimKey, tensor, {}, axis};
}

Dim CoreBuilder::getDim(Value tensor, int64_t axis) {
  auto type = cast<RankedTensorType>(tensor.getType());
  if (!type.isDynamicDim(axis))
    return type.getDimSize(axis);
  Operation *source = tensor.getDefiningOp();
  if (source && isa<core::TensorOpInterface>(source))
    return {*this, core::getExtents(source)[type.getDynamicDimIndex(axis)]};
  return {*this, reuse(getDimKey(tensor, axis), [&] {
            return core::DimOp::create(builder, loc, tensor, axis);
          })};
}

void CoreBuilder::assumeDim(Value tensor, int64_t axis, Dim dim) {
  Value extent = materialize(dim);
  expressions[getDimKey(tensor, axis)] = extent;
}

void CoreBuilder::require(Dim condition, const Twine &message,
                          ArrayRef<Dim> values) {
  if (condition.is(0)) {
    std::string text = message.str();
    for (Dim value : values)
      text.replace(text.find("{}"), 2,
                   value.value ? "?" : std::to_string(value.constant));
    rt::fail(text);
  }
  if (!condition.value)
    return;
  ++checkCount;
  core::RequireOp::create(builder, loc, condition.value, message.str(),
                          lower(values));
}

Dim CoreBuilder::unify(Dim a, Dim b, const Twine &what) {
  require(equal(a, b), what + " must be equal, but are {} and {}", {a, b});
  return b.value ? a : b;
}

Dims CoreBuilder::unify(ArrayRef<Dim> a, ArrayRef<Dim> b, const Twine &what) {
  unify(Dim(std::ssize(a)), Dim(std::ssize(b)), "the ranks of " + what);
  Dims shape;
  for (auto [x, y] : llvm::zip(a, b))
    shape.push_back(unify(x, y, "the extents of " + what));
  return shape;
}

Dim CoreBuilder::broadcastExtents(Dim a, Dim b) {
  auto covers = [&](Dim wide, Dim narrow) {
    return narrow.is(1) || wide.is(narrow) ||
           (wide.value &&
            llvm::any_of(broadcastFrom.lookup(wide.value),
                         [&](Dim from) { return from.is(narrow); }));
  };
  if (covers(a, b))
    return a;
  if (covers(b, a))
    return b;
  require(equal(a, b) | equal(a, 1) | equal(b, 1),
          "the extents {} and {} cannot be broadcast together", {a, b});
  if (!a.value || !b.value)
    return a.value ? b : a;
  Dim result = choose(equal(a, 1), b, a);
  broadcastFrom[result.value] = {a, b};
  if (isNonNegative(a.value) && isNonNegative(b.value))
    nonNegative.insert(result.value);
  return result;
}

Dims CoreBuilder::broadcastShapes(ArrayRef<Dim> a, ArrayRef<Dim> b) {
  if (a.size() < b.size())
    std::swap(a, b);
  Dims shape(a.drop_back(b.size()));
  for (auto [x, y] : llvm::zip(a.take_back(b.size()), b))
    shape.push_back(broadcastExtents(x, y));
  return shape;
}

Dim CoreBuilder::divideProducts(ArrayRef<Dim> a, ArrayRef<Dim> b) {
  constexpr size_t kMaxFactors = 32;
  // The constant factor comes first.
  auto factorize = [&](ArrayRef<Dim> dims) {
    Dims factors = {1}, left(llvm::reverse(dims));
    while (!left.empty()) {
      Dim dim = left.pop_back_val();
      auto op = dim.value ? dim.value.getDefiningOp<core::ExtentOp>() : nullptr;
      if (op && op.getFn() == ExtentFn::Mul && factors.size() < kMaxFactors)
        left.append({{*this, op.getRhs()}, {*this, op.getLhs()}});
      else if (dim.value)
        factors.push_back(dim);
      else
        factors[0] = factors[0] * dim;
    }
    return factors;
  };
  Dims above = factorize(a), below = factorize(b);
  int64_t common =
      std::max<int64_t>(std::gcd(above[0].constant, below[0].constant), 1);
  above[0].constant /= common;
  below[0].constant /= common;
  for (Dim &factor : llvm::drop_begin(below)) {
    auto *match = llvm::find_if(above, [&](Dim dim) { return dim.is(factor); });
    if (match != above.end())
      *match = factor = 1;
  }
  return floorDiv(product(above), product(below));
}
