// --dv-fold-padding: chooses between a convolution's own padding and a padded
// copy of its input.
//
// A convolution usually absorbs zero padding, which saves the copy:
//
//   conv(pad(x, lows p), w, lows q)   =>   conv(x, w, lows p + q)
//
// With only a few channels, the padding of the last spatial axis moves out into
// a `core.pad` instead. The CPU's micro-kernel can then read each row of the
// window as contiguous memory.

#include "dv/Core/Rewrite.h"
#include "dv/Schedule/Passes.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

namespace dv {
#define GEN_PASS_DEF_FOLDPADDINGPASS
#include "dv/Schedule/Passes.h.inc"
} // namespace dv

using namespace mlir;
using namespace dv;

static void absorbPadding(core::ConvOp conv, CoreBuilder &b) {
  auto pad = conv.getInput().getDefiningOp<core::PadOp>();
  if (!pad || !pad->hasOneUse() ||
      !matchPattern(pad.getValue(), m_AnyZeroFloat()))
    return;
  Expr x = b.wrap(pad.getInput()), padded = b.wrap(pad);
  bool padsOnlyPixels =
      x.dim(0).is(padded.dim(0)) && x.dim(-1).is(padded.dim(-1));
  if (!padsOnlyPixels)
    return;
  // A depthwise kernel skips its padding, where a zero times infinity is NaN.
  bool skippingMatters =
      conv.getGroups() != 1 && !isFiniteConstant(conv.getFilter());
  if (skippingMatters)
    return;
  for (auto [own, added] :
       llvm::zip(conv.getLowsMutable(), pad.getLows().drop_front()))
    own.set(b.materialize(Dim(b, own.get()) + Dim(b, added)));
  conv.getInputMutable().set(x.getValue());
}

static void separatePadding(core::ConvOp conv, CoreBuilder &b) {
  Expr x = b.wrap(conv.getInput()), filter = b.wrap(conv.getFilter()),
       result = b.wrap(conv);
  // The last spatial axis, counted among all axes and among the spatial ones.
  int64_t axis = x.rank() - 2;
  int64_t i = axis - 1;
  if (i < 0)
    return;
  std::optional<int64_t> low = getConstantIntValue(conv.getLows()[i]);
  if (!low || *low < 0 || conv.getDilations()[i] != 1 ||
      !core::mayPad(conv, axis))
    return;
  Dims lows(x.rank(), 0), highs = lows;
  lows[axis] = *low;
  highs[axis] = max((result.dim(axis) - 1) * conv.getStrides()[i] +
                        filter.dim(i) - *low - x.dim(axis),
                    0);
  conv.getInputMutable().set(b.pad(x, x.like(0), lows, highs).getValue());
  conv.getLowsMutable()[i].set(b.materialize(0));
}

static void choosePadding(bool isForGpu, Operation *op, CoreBuilder &b) {
  constexpr int64_t kFewChannels = 8;
  auto conv = dyn_cast<core::ConvOp>(op);
  if (!conv)
    return;
  ArrayRef<int64_t> input = conv.getInput().getType().getShape();
  if (isForGpu || conv.getGroups() != 1 || input.back() >= kFewChannels)
    absorbPadding(conv, b);
  else if (ShapedType::isStaticShape(input.drop_front()) &&
           conv.getFilter().getType().hasStaticShape())
    separatePadding(conv, b);
}

namespace {

struct FoldPadding : dv::impl::FoldPaddingPassBase<FoldPadding> {
  using Base::Base;

  void runOnOperation() override {
    auto isChosen = [](Operation *op) {
      return isUniformFloat(op) || hasByteWeights(op);
    };
    if (failed(rewriteOps(getOperation(), isChosen,
                          std::bind_front(choosePadding, device.getValue()))))
      signalPassFailure();
  }
};

} // namespace
