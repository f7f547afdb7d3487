// --dv-widen-products: computes 16-bit products and convolutions in float32,
// for a CPU, whose micro-kernel has no narrower type.
//
//   core.dot %x, %w : f16, f16 -> f16
//     =>   cast (core.dot (cast %x), (cast %w) : f32, f32 -> f32)

#include "dv/Core/Rewrite.h"
#include "dv/Schedule/Passes.h"

#include "mlir/IR/TypeUtilities.h"

namespace dv {
#define GEN_PASS_DEF_WIDENPRODUCTSPASS
#include "dv/Schedule/Passes.h.inc"
} // namespace dv

using namespace mlir;
using namespace dv;

static bool multipliesHalves(Operation *op) {
  auto isHalf = [](Value x) {
    return isa<Float16Type, BFloat16Type>(getElementTypeOrSelf(x));
  };
  if (!op->hasTrait<core::Contraction>() || core::readsPanels(op))
    return false;
  Value result = op->getResult(0);
  return isHalf(op->getOperand(0)) && isHalf(op->getOperand(1)) &&
         (isHalf(result) || getElementTypeOrSelf(result).isF32());
}

static void widenProduct(Operation *product, CoreBuilder &b) {
  Type f32 = b.getOpBuilder().getF32Type();
  Expr input = convert(b.wrap(product->getOperand(0)), f32),
       weights = convert(b.wrap(product->getOperand(1)), f32);
  replace(product, convert(redoContraction(product, input, weights, f32),
                           getElementTypeOrSelf(product->getResult(0))));
}

namespace {

struct WidenProducts : dv::impl::WidenProductsPassBase<WidenProducts> {
  void runOnOperation() override {
    if (failed(rewriteOps(getOperation(), multipliesHalves, widenProduct)))
      signalPassFailure();
  }
};

} // namespace
