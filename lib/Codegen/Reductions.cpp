// Code for one element of a reduction, a product, a convolution or a pool. Each
// is a running total over a box of steps.

#include "Elements.h"
#include "PackedTypes.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace dv;
using namespace dv::codegen;
using core::ScalarFn;

/// A long float32 sum is kept in double, or else late terms would be lost.
static Type getTotalType(Operation *op) {
  constexpr int64_t kLongSum = 4096;
  Type type = getElementTypeOrSelf(op->getResult(0));
  if (isHalf(type))
    return Float32Type::get(op->getContext());
  auto reduce = dyn_cast<core::ReduceOp>(op);
  if (!reduce || reduce.getFn() != ScalarFn::Add || !type.isF32())
    return type;
  SmallVector<int64_t> steps = reduce.getReducedShape();
  bool isLong = ShapedType::isDynamicShape(steps) ||
                ShapedType::getNumElements(steps) > kLongSum;
  return isLong ? Float64Type::get(op->getContext()) : type;
}

Ints KernelEmitter::getSteps() {
  return llvm::TypeSwitch<Operation *, Ints>(reduction)
      .Case([&](core::ReduceOp op) {
        Ints shape = getShape(op.getInput());
        return llvm::map_to_vector(op.getAxes(),
                                   [&](int64_t axis) { return shape[axis]; });
      })
      .Case([&](core::DotOp op) { return Ints{getShape(op.getLhs()).back()}; })
      .Case([&](core::ConvOp op) {
        return Ints(llvm::drop_end(getShape(op.getFilter())));
      })
      .Case([&](core::PoolOp op) {
        return llvm::map_to_vector(
            op.getWindow(), [&](int64_t size) { return constant(size); });
      });
}

Value KernelEmitter::emitInitial() {
  Type type = getTotalType(reduction);
  if (reduction->hasTrait<core::Contraction>())
    return zero(getScalarType(type));
  Value initial = reduction->getOperand(1);
  return emitCast(*this, emitElement(initial, {}),
                  getElementTypeOrSelf(initial), type);
}

Ints KernelEmitter::getPixel(ArrayRef<Int> result, ArrayRef<Int> step,
                             bool clamps) {
  auto window = cast<core::WindowOpInterface>(reduction);
  Ints pixel = {result[0]};
  for (auto [i, low] : llvm::enumerate(window.getLows()))
    pixel.push_back(result[i + 1] * window.getStrides()[i] +
                    step[i] * window.getDilation(i) - getIndex(low));
  Ints shape = getShape(reduction->getOperand(0));
  for (size_t axis = 1; clamps && axis < pixel.size(); ++axis)
    pixel[axis] = max(min(pixel[axis], shape[axis] - 1), 0);
  return pixel;
}

Value KernelEmitter::emitIsInside(ArrayRef<Int> result, ArrayRef<Int> step) {
  auto window = dyn_cast<core::WindowOpInterface>(reduction);
  if (!window)
    return nullptr;
  Value isInside;
  Ints pixel = getPixel(result, step),
       shape = getShape(reduction->getOperand(0));
  for (size_t axis = 1; axis < pixel.size(); ++axis)
    if (core::mayPad(window, axis))
      isInside = both(isInside, isBelow(pixel[axis], shape[axis]));
  return isInside;
}

Value KernelEmitter::emitStep(Value total, ArrayRef<Int> result,
                              ArrayRef<Int> step, bool clamps) {
  Type type = getElementTypeOrSelf(reduction->getResult(0)),
       totalType = getTotalType(reduction);
  auto read = [&](unsigned operand, const Ints &at) {
    Value tensor = reduction->getOperand(operand);
    return emitCast(*this, emitElement(tensor, {at}),
                    getElementTypeOrSelf(tensor), totalType);
  };
  auto multiply = [&](const Ints &left, const Ints &right) {
    Value a = read(0, left), b = read(1, right);
    return type.isFloat()
               ? create<arith::MulFOp>(a, b, arith::FastMathFlags::contract)
               : emitScalarFn(*this, ScalarFn::Mul, {a, b}, type, type);
  };
  Value term;
  if (auto op = dyn_cast<core::ReduceOp>(reduction)) {
    Ints source(result);
    for (auto [axis, coordinate] : llvm::zip(op.getAxes(), step))
      source.insert(source.begin() + axis, coordinate);
    term = read(0, source);
  } else if (isa<core::PoolOp>(reduction)) {
    Ints source = getPixel(result, step, clamps);
    source.push_back(result.back());
    term = read(0, source);
  } else if (auto op = dyn_cast<core::ConvOp>(reduction)) {
    Ints filter = getShape(op.getFilter()),
         source = getPixel(result, step, clamps), weight(step);
    Int group =
        op.getGroups() == 1
            ? constant(0)
            : result.back() / (filter.back() / op.getGroupsAttr().getInt());
    source.push_back(group * filter[filter.size() - 2] + step.back());
    weight.push_back(result.back());
    term = multiply(source, weight);
  } else {
    Ints left(result), right(result);
    left.back() = right[right.size() - 2] = step[0];
    term = multiply(left, right);
  }

  return emitCombine(total, term);
}

Value KernelEmitter::emitCombine(Value total, Value term) {
  Type type = getTotalType(reduction);
  ScalarFn fn = cast<core::ReductionOpInterface>(reduction).getCombiner();
  // These are the forms that LLVM can vectorise along the steps.
  auto anyOrder =
      arith::FastMathFlags::reassoc | arith::FastMathFlags::contract;
  if (type.isFloat() && fn == ScalarFn::Add)
    return arith::AddFOp::create(builder, loc, total, term, anyOrder);
  if (isa<core::PoolOp>(reduction))
    return emitScalarFn(*this, fn, {total, term}, type, type);
  if (type.isFloat() && fn == ScalarFn::Max)
    return arith::MaximumFOp::create(builder, loc, total, term);
  if (type.isFloat() && fn == ScalarFn::Min)
    return arith::MinimumFOp::create(builder, loc, total, term);
  return emitScalarFn(*this, fn, {total, term}, type, type);
}

Value KernelEmitter::emitFinal(Value total) {
  return emitCast(*this, total, getTotalType(reduction),
                  getElementTypeOrSelf(reduction->getResult(0)));
}

Value KernelEmitter::emitReduction(const Position &position) {
  ArrayRef<Int> result = position.coordinates;
  return emitFinal(loopNest(
      getSteps(), emitInitial(), [&](ArrayRef<Int> step, ValueRange total) {
        return branch(
            emitIsInside(result, step),
            [&] { return Values{emitStep(total[0], result, step)}; },
            [&] { return Values(total); });
      })[0]);
}
