// A product or a convolution as a batch of matrix products.

#include "Cuda/GemmOperand.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace dv;
using namespace dv::codegen;

GemmExtents::GemmExtents(GpuEmitter &e)
    : outer(e.getShape(e.getReduction()->getResult(0))), steps(e.getSteps()) {
  columns = outer.pop_back_val();
  bool isConv = isa<core::ConvOp>(e.getReduction());
  rows = isConv ? e.product(outer) : outer.pop_back_val();
  batches = isConv ? e.constant(1) : e.product(outer);
  k = e.product(steps);
}

GemmOperand::GemmOperand(GpuEmitter &e, const GemmExtents &extents, Side side)
    : isLhs(side == Side::Lhs), isConv(isa<core::ConvOp>(e.getReduction())),
      tensor(e.getReduction()->getOperand(isLhs ? 0 : 1)),
      places(isLhs ? extents.rows : extents.columns), e(e), extents(extents) {
  auto transpose = tensor.getDefiningOp<core::TransposeOp>();
  bool isTransposed =
      (!isConv && transpose && core::movesLastAxis(transpose)) ||
      plan::isStoredByColumns(tensor);
  size_t rank = core::getShape(tensor).size();
  contiguousAxis = isTransposed ? rank - 2 : rank - 1;
  isContiguousAlongK = isLhs != isTransposed;
}

Values GemmOperand::load(Int batch, Int place, Int step, Type type,
                         int64_t count) const {
  Value isInside = e.both(e.isBelow(place, places), e.isBelow(step, extents.k));
  // A K of 0 has no steps, but its code still divides.
  Ints steps =
      llvm::map_to_vector(extents.steps, [](Int x) { return max(x, 1); });
  Ints at = e.delinearize(isConv && isLhs ? place : batch, extents.outer),
       tap = e.delinearize(step, steps);
  if (isConv && isLhs) {
    isInside = e.both(isInside, e.emitIsInside(at, tap));
    at = e.getPixel(at, tap);
    at.push_back(tap.back());
  } else if (isConv) {
    at = tap;
    at.push_back(place);
  } else {
    at.append({isLhs ? place : step, isLhs ? step : place});
  }
  bool isPlainFilter = isConv && !isLhs && !isContiguousAlongK;
  Int &fast = at[contiguousAxis];
  auto read = [&] {
    Values values;
    for (int64_t i = 0; i < count; ++i, fast = fast + 1) {
      Position position{at, isPlainFilter ? step * places + fast : Int()};
      values.push_back(emitCast(e, e.emitElement(tensor, position),
                                getElementTypeOrSelf(tensor), type));
    }
    return values;
  };
  return e.branch(isInside, read, [&] { return Values(count, e.zero(type)); });
}
