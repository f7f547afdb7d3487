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
  OpBuilder &builder = b.getOpBuilder();
  Type f32 = builder.getF32Type();
  auto widenOperand = [&](unsigned number) {
    return convert(b.wrap(product->getOperand(number)), f32).getValue();
  };
  std::array operands = {widenOperand(0), widenOperand(1)};
  Operation *wide = builder.clone(*product);
  wide->setOperands(0, operands.size(), operands);
  Value old = product->getResult(0), sums = wide->getResult(0);
  auto type = cast<RankedTensorType>(old.getType());
  sums.setType(type.clone(f32));
  Expr rounded = convert(b.wrap(sums), type.getElementType());
  old.replaceAllUsesWith(b.conform(rounded, type).getValue());
}

namespace {

struct WidenProducts : dv::impl::WidenProductsPassBase<WidenProducts> {
  void runOnOperation() override {
    if (failed(rewriteOps(getOperation(), multipliesHalves, widenProduct)))
      signalPassFailure();
  }
};

} // namespace
