// --dv-narrow-products: gives float32 products and convolutions 16-bit
// operands.
//
//   core.dot %x, %w : f32, f32 -> f32
//     =>   core.dot (cast %x), (cast %w) : f16, f16 -> f32
//
// Each cast stands right after its input is made. It then joins that kernel, or
// for weights is done once, and only 16 bits reach memory.

#include "Fusion.h"
#include "dv/Core/Data.h"

namespace dv {
#define GEN_PASS_DEF_NARROWPRODUCTSPASS
#include "dv/Schedule/Passes.h.inc"
} // namespace dv

using namespace mlir;
using namespace dv;

static void checkFitsFloat16(Value weights) {
  // From here on, a number rounds to infinity.
  constexpr float kTooLarge = 65520;
  ConstantOp constant = findConstant(weights);
  if (!constant)
    return;
  rt::Tensor aligned = toTensor(constant.getValue()).clone();
  for (float weight : aligned.values<float>())
    if (std::isfinite(weight) && std::abs(weight) >= kTooLarge)
      rt::fail("the weight ", weight,
               " is too large for float16; use --precision=bfloat16");
}

namespace {

struct NarrowProducts : dv::impl::NarrowProductsPassBase<NarrowProducts> {
  using Base::Base;

  void runOnOperation() override {
    Builder builder(&getContext());
    if (precision != "float16" && precision != "bfloat16") {
      getOperation().emitError("the precision must be float16 or bfloat16");
      return signalPassFailure();
    }
    type =
        precision == "float16" ? builder.getF16Type() : builder.getBF16Type();
    DenseSet<Operation *> products = findLoneProducts(getOperation());
    auto isChosen = [&](Operation *op) {
      return products.contains(op) && isUniformFloat(op) &&
             cast<ShapedType>(op->getResult(0).getType())
                 .getElementType()
                 .isF32();
    };
    auto narrowOperands = [&](Operation *product, CoreBuilder &) {
      for (OpOperand &operand : product->getOpOperands().take_front(2)) {
        if (type.isF16())
          checkFitsFloat16(operand.get());
        operand.set(narrow(operand.get(), product->getLoc()));
      }
    };
    if (failed(rewriteOps(getOperation(), isChosen, narrowOperands)))
      signalPassFailure();
    copies.clear();
  }

  Value narrow(Value value, Location loc) {
    if (Value copy = copies.lookup(value))
      return copy;
    Operation *source = value.getDefiningOp();
    bool isView =
        isa_and_present<core::ReshapeOp, core::BroadcastOp, core::TransposeOp>(
            source) &&
        !source->hasAttr(kHostAttr);
    Value input = isView ? narrow(source->getOperand(0), loc) : value;
    OpBuilder builder(&getContext());
    builder.setInsertionPointAfterValue(value);
    Value copy;
    if (isView) {
      Operation *view = builder.clone(*source);
      view->setOperand(0, input);
      copy = view->getResult(0);
      copy.setType(cast<ShapedType>(copy.getType()).clone(type));
    } else {
      CoreBuilder b(builder);
      b.loc = loc;
      copy = convert(b.wrap(input), type).getValue();
    }
    return copies[value] = copy;
  }

  FloatType type;
  DenseMap<Value, Value> copies;
};

} // namespace
