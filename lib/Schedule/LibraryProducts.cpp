// Which products go to cuBLASLt, and --dv-join-biases, which puts a bias where
// the library can add it:
//
//   add (reshape (dot %x, %w)), %b   =>   reshape (add (dot %x, %w), %b)

#include "Fusion.h"

#include "mlir/IR/TypeUtilities.h"

namespace dv {
#define GEN_PASS_DEF_JOINBIASESPASS
#include "dv/Schedule/Passes.h.inc"
} // namespace dv

using namespace mlir;
using namespace dv;

static bool suitsLibrary(core::DotOp dot, const FusionOptions &options) {
  // Below these, the launch that an epilogue would need costs more than is won.
  constexpr int64_t kFewestWeights = int64_t{512} * 512,
                    kFewestRowsOverTensorCores = 1024;
  if (!dot || !options.usesLibrary || dot->hasAttr(kHostAttr) ||
      !plan::hasLibraryTypes(dot))
    return false;
  if (getElementTypeOrSelf(dot.getLhs()).isF32() && options.keepsFloat32)
    return false;
  ArrayRef<int64_t> weights = dot.getRhs().getType().getShape().take_back(2),
                    rows = dot.getType().getShape().drop_back();
  if (core::readsPanels(dot) && ShapedType::isStaticShape(rows) &&
      ShapedType::getNumElements(rows) < kFewestRowsOverTensorCores)
    return false;
  return ShapedType::isStaticShape(weights) &&
         ShapedType::getNumElements(weights) >= kFewestWeights &&
         !dot.getLhs().getDefiningOp<core::BroadcastOp>() &&
         !dot.getRhs().getDefiningOp<core::BroadcastOp>();
}

SmallVector<Operation *> dv::findLibraryOps(Operation *root,
                                            const FusionOptions &options) {
  auto isNear = [&](Operation *op) {
    return op->getBlock() == root->getBlock();
  };
  SmallVector<Operation *> ops;
  auto dot = dyn_cast<core::DotOp>(root);
  if (auto [biased, bias] = plan::matchBias(root); bias) {
    dot = biased.getDefiningOp<core::DotOp>();
    if (!dot || !dot->hasOneUse() || !isNear(dot) || !isNear(bias))
      return {};
    ops = {root, bias};
  }
  if (!suitsLibrary(dot, options))
    return {};
  ops.push_back(dot);
  for (Value operand : {dot.getLhs(), dot.getRhs()})
    if (Operation *view = operand.getDefiningOp();
        plan::isTransposedMatrix(operand) && isNear(view) &&
        !llvm::is_contained(ops, view))
      ops.push_back(view);
  llvm::sort(ops,
             [](Operation *a, Operation *b) { return a->isBeforeInBlock(b); });
  return ops;
}

static bool addsBiasAfterReshape(Operation *op) {
  auto [biased, bias] = plan::matchBias(op);
  auto reshape = bias ? biased.getDefiningOp<core::ReshapeOp>() : nullptr;
  if (!reshape || !reshape->hasOneUse() || op->hasAttr(kHostAttr))
    return false;
  auto dot = reshape.getInput().getDefiningOp<core::DotOp>();
  return dot && dot->hasOneUse() &&
         core::getShape(dot).back() == core::getShape(reshape).back();
}

static void addBiasBeforeReshape(Operation *op, CoreBuilder &b) {
  auto [biased, bias] = plan::matchBias(op);
  Expr product = b.wrap(biased.getDefiningOp()->getOperand(0));
  Value old = op->getResult(0);
  old.replaceAllUsesWith(
      b.reshape(product + b.wrap(bias.getInput()), b.wrap(old).dims())
          .getValue());
}

namespace {

struct JoinBiases : dv::impl::JoinBiasesPassBase<JoinBiases> {
  void runOnOperation() override {
    if (failed(rewriteOps(getOperation(), addsBiasAfterReshape,
                          addBiasBeforeReshape)))
      signalPassFailure();
  }
};

} // namespace
