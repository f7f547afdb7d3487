// --dv-pack-weights: stores each contraction's weights in panels one register
// tile wide, so that the CPU's micro-kernel reads them in order.
//
//   core.dot %x, %w : [K, 40]   =>   %p = pad, reshape, transpose %w : [3, K,
//   16]
//                                    core.dot %x, (core.unpanel %p)

#include "dv/Core/Rewrite.h"
#include "dv/Schedule/Passes.h"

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

namespace {

struct PackWeights : dv::impl::PackWeightsPassBase<PackWeights> {
  using Base::Base;

  void runOnOperation() override {
    LogicalResult result = rewriteContractions(
        getOperation(), [&](Operation *product, CoreBuilder &b) {
          unsigned bits = cast<ShapedType>(product->getResult(0).getType())
                              .getElementTypeBitWidth();
          pack(product, b, std::max(vectorBytes * 8 / bits, 1U));
        });
    if (failed(result))
      signalPassFailure();
  }

  void pack(Operation *product, CoreBuilder &b, int64_t lanes) {
    auto conv = dyn_cast<core::ConvOp>(product);
    Expr weights = b.wrap(product->getOperand(1));
    // A convolution has a row of zeros, and on the stack a pointer for each
    // tap.
    constexpr int64_t kMaxTaps = 4096;
    ArrayRef<int64_t> sizes = weights.getType().getShape();
    bool isPackable =
        !conv || (conv.getGroups() == 1 && ShapedType::isStaticShape(sizes) &&
                  ShapedType::getNumElements(sizes.drop_back(2)) <= kMaxTaps);
    if (!isPackable || core::readsPanels(product))
      return;
    int64_t rank = weights.rank(), axis = conv ? 0 : rank - 2;
    Dim columns = weights.dim(-1);
    int64_t width =
        choosePanelWidth(columns, lanes, std::max(tileVectors.getValue(), 1U));
    Dim panels = ceilDiv(columns, width);

    Dims lows(rank, 0), highs(rank, 0), shape = weights.dims();
    highs.back() = max(panels * width - columns, 0);
    shape.back() = panels;
    shape.push_back(width);
    Axes order = llvm::to_vector(llvm::seq(rank + 1));
    std::rotate(order.begin() + axis, order.begin() + rank - 1,
                order.begin() + rank);
    Expr packed = b.transpose(
        b.reshape(b.pad(weights, weights.like(0), lows, highs), shape), order);
    product->setOperand(1, b.emit<core::UnpanelOp>(weights.getElementType(),
                                                   weights.dims(), packed, axis)
                               .getValue());
  }
};

} // namespace
