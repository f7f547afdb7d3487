// --dv-merge-projections: makes one product of those that give an attention its
// queries, keys and values from the same input.
//
//   %q = core.dot %x, %wq         %all = core.dot %x, concat(%wq, %wk, %wv)
//   %k = core.dot %x, %wk    =>   %q = core.slice %all
//   %v = core.dot %x, %wv         ...
//
// Other products stay apart, since each would lose its epilogue to the slice.
// The attention's kernel takes those of its own operands in.

#include "Fusion.h"
#include "dv/Dialect/Attention.h"

namespace dv {
#define GEN_PASS_DEF_MERGEPROJECTIONSPASS
#include "dv/Schedule/Passes.h.inc"
} // namespace dv

using namespace mlir;
using namespace dv;

/// The product with constant weights that `value` is a view of, perhaps with a
/// bias and a scale.
static core::DotOp findProjection(Value value, Block *block) {
  Operation *op = value.getDefiningOp();
  if (!op || op->getBlock() != block || !op->hasOneUse() ||
      op->hasAttr(kHostAttr))
    return nullptr;
  if (auto dot = dyn_cast<core::DotOp>(op)) {
    bool isPlain = dot.getType().getRank() == 2 && isUniformFloat(dot) &&
                   dot.getRhs().getType().hasStaticShape() &&
                   findConstant(dot.getRhs());
    return isPlain ? dot : nullptr;
  }
  if (op->hasTrait<core::View>() || isCheapMap(op))
    for (Value operand : op->getOperands())
      if (core::DotOp dot = findProjection(operand, block))
        return dot;
  return nullptr;
}

static bool haveSameInput(core::DotOp a, core::DotOp b) {
  auto getSource = [](Value value) {
    while (auto reshape = value.getDefiningOp<core::ReshapeOp>())
      value = reshape.getInput();
    return value;
  };
  return getSource(a.getLhs()) == getSource(b.getLhs()) &&
         a.getLhs().getType() == b.getLhs().getType() &&
         a.getRhs().getType().getNumElements() != 0;
}

/// `dots` are in their block's order.
static void mergeProducts(ArrayRef<core::DotOp> dots, CoreBuilder &b) {
  core::DotOp first = dots[0];
  b.getOpBuilder().setInsertionPoint(first);
  SmallVector<Expr> weights;
  for (core::DotOp dot : dots) {
    Operation *constant = b.getOpBuilder().clone(*findConstant(dot.getRhs()));
    weights.push_back(b.reshape(b.wrap(constant->getResult(0)),
                                Dims(dot.getRhs().getType().getShape())));
  }
  Expr all = b.dot(b.wrap(first.getLhs()), b.concat(weights, 1));
  Box box(all);
  for (core::DotOp dot : dots) {
    b.getOpBuilder().setInsertionPoint(dot);
    box.extents = b.wrap(dot).dims();
    dot.replaceAllUsesWith(b.slice(all, box).getValue());
    box.starts[1] = box.starts[1] + box.extents[1];
  }
}

static void mergeProjections(Operation *op, CoreBuilder &b) {
  plan::Attention attention = plan::matchAttention(op);
  SmallVector<core::DotOp> dots;
  for (Value operand :
       {attention.scoreProduct.getLhs(), attention.scoreProduct.getRhs(),
        attention.valueProduct.getRhs()})
    if (core::DotOp dot = findProjection(operand, op->getBlock()))
      dots.push_back(dot);
  llvm::sort(dots,
             [](Operation *x, Operation *y) { return x->isBeforeInBlock(y); });
  // Of three, only one group can have more than one.
  for (core::DotOp leader : dots) {
    SmallVector<core::DotOp> group = llvm::filter_to_vector(
        dots, [&](core::DotOp dot) { return haveSameInput(leader, dot); });
    if (group.size() > 1)
      return mergeProducts(group, b);
  }
}

namespace {

struct MergeProjections : dv::impl::MergeProjectionsPassBase<MergeProjections> {
  void runOnOperation() override {
    auto endsAttention = [](Operation *op) {
      return static_cast<bool>(plan::matchAttention(op));
    };
    if (failed(rewriteOps(getOperation(), endsAttention, mergeProjections)))
      signalPassFailure();
  }
};

} // namespace
