// --dv-pack-weights: stores each contraction's weights in panels one register
// tile wide, so that the CPU's micro-kernel reads them in order.
//
//   core.dot %x, %w : [K, 40]
//     =>   %p = pad, reshape, transpose %w : [3, K, 16]
//          core.dot %x, (core.unpanel %p)
//
// For integers, each column has 2 or 4 neighbouring rows together, since one
// instruction sums that many products into a lane.

#include "dv/Core/Rewrite.h"
#include "dv/Dialect/Schedules.h"
#include "dv/Schedule/Passes.h"

#include "mlir/IR/TypeUtilities.h"
#include "llvm/Support/ScopedPrinter.h"

namespace dv {
#define GEN_PASS_DEF_PACKWEIGHTSPASS
#include "dv/Schedule/Passes.h.inc"
} // namespace dv

using namespace mlir;
using namespace dv;

/// The widest panel that wastes little more than the narrowest would.
static int64_t choosePanelWidth(Dim columns, int64_t lanes,
                                int64_t tileVectors) {
  std::optional<int64_t> known = columns.getConstant();
  if (!known)
    return lanes * tileVectors;
  auto least = static_cast<int64_t>(llvm::alignTo(*known, lanes));
  int64_t vectors = tileVectors;
  while (vectors > 1 && std::cmp_greater(llvm::alignTo(*known, lanes * vectors),
                                         least + least / 8))
    --vectors;
  return lanes * vectors;
}

static bool isPackable(Operation *op) {
  if (!op->hasTrait<core::Contraction>() || core::readsPanels(op) ||
      plan::findInterleave(op) == 0)
    return false;
  ArrayRef<int64_t> sizes = core::getShape(op->getOperand(1));
  if (plan::findInterleave(op) > 1 && sizes.drop_back().back() <= 0)
    return false;
  // A convolution has a row of zeros, and on the stack a pointer for each tap.
  constexpr int64_t kMaxTaps = 4096;
  auto conv = dyn_cast<core::ConvOp>(op);
  return !conv || (conv.getGroups() == 1 && ShapedType::isStaticShape(sizes) &&
                   ShapedType::getNumElements(sizes.drop_back(2)) <= kMaxTaps);
}

/// Adds zeros at the end of an axis, up to a multiple of `unit`.
static Expr padToMultiple(Expr x, int64_t axis, int64_t unit) {
  Dims lows(x.rank(), 0), highs = lows;
  highs[x.resolveAxis(axis)] =
      max(ceilDiv(x.dim(axis), unit) * unit - x.dim(axis), 0);
  return x.getBuilder().pad(x, x.like(0), lows, highs);
}

static Expr swapLastAxes(Expr x) {
  Axes order = llvm::to_vector(llvm::seq(x.rank()));
  std::iter_swap(order.rbegin(), order.rbegin() + 1);
  return x.getBuilder().transpose(x, order);
}

/// Cuts an axis into pieces of `size`, with zeros to fill the last.
static Expr splitAxis(Expr x, int64_t axis, int64_t size) {
  Dims shape = x.dims();
  axis = x.resolveAxis(axis);
  shape[axis] = ceilDiv(shape[axis], size);
  shape.insert(shape.begin() + axis + 1, size);
  return x.getBuilder().reshape(padToMultiple(x, axis, size), shape);
}

/// Whether a matrix is a view of memory that has its columns in one piece.
static bool isTransposed(Value matrix) {
  Operation *op = matrix.getDefiningOp();
  if (isa_and_present<core::ReshapeOp, core::BroadcastOp>(op))
    return isTransposed(op->getOperand(0));
  auto transpose = dyn_cast_if_present<core::TransposeOp>(op);
  return transpose && core::movesLastAxis(transpose);
}

static Expr packIntoPanels(Expr weights, int64_t axis, int64_t width,
                           int64_t interleave) {
  CoreBuilder &b = weights.getBuilder();
  int64_t rank = weights.rank();
  Expr packed;
  if (axis == rank - 2 && isTransposed(weights.getValue())) {
    // One transposition, whose kernel reads the memory in its order.
    packed = swapLastAxes(splitAxis(swapLastAxes(weights), -2, width));
  } else {
    Axes order = llvm::to_vector(llvm::seq(rank + 1));
    std::rotate(order.begin() + axis, order.begin() + rank - 1,
                order.begin() + rank);
    packed = b.transpose(splitAxis(weights, -1, width), order);
  }
  if (interleave > 1)
    packed = swapLastAxes(splitAxis(packed, -2, interleave));
  return b.emit<core::UnpanelOp>(weights.getElementType(), weights.dims(),
                                 packed, axis);
}

namespace {

struct PackWeights : dv::impl::PackWeightsPassBase<PackWeights> {
  using Base::Base;

  void runOnOperation() override {
    auto packOne = [&](Operation *op, CoreBuilder &b) { pack(op, b); };
    if (failed(rewriteOps(getOperation(), isPackable, packOne)))
      signalPassFailure();
  }

  void pack(Operation *product, CoreBuilder &b) {
    Expr x = b.wrap(product->getOperand(0)),
         weights = b.wrap(product->getOperand(1));
    Type input = x.getElementType();
    bool hasInstruction = llvm::to_string(input) == byteInputs;
    if (input.isInteger(8) && !hasInstruction)
      x = convert(x, b.getOpBuilder().getI16Type());
    product->setOperand(0, x.getValue());
    int64_t interleave = plan::findInterleave(product);
    if (interleave > 1) {
      product->setOperand(0, padToMultiple(x, -1, interleave).getValue());
      weights = padToMultiple(weights, -2, interleave);
    }
    unsigned bits =
        getElementTypeOrSelf(product->getResult(0)).getIntOrFloatBitWidth();
    int64_t width =
        choosePanelWidth(weights.dim(-1), std::max(vectorBytes * 8 / bits, 1U),
                         std::max(tileVectors.getValue(), 1U));
    int64_t axis = isa<core::ConvOp>(product) ? 0 : weights.rank() - 2;
    product->setOperand(
        1, packIntoPanels(weights, axis, width, interleave).getValue());
  }
};

} // namespace
