// --dv-hoist-loops: moves work out of a loop. What matters is a recurrent
// layer's product of its input, which does not depend on the state:
//
//   while { x[t] @ W }   =>   all = x @ W;  while { all[t] }

#include "dv/Core/Passes.h"
#include "dv/Core/Rewrite.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

namespace dv {
#define GEN_PASS_DEF_HOISTLOOPSPASS
#include "dv/Core/Passes.h.inc"
} // namespace dv

using namespace mlir;
using namespace dv;

/// Other ops rely on the checks before them, or cost nothing once fused.
static void hoistScalars(scf::WhileOp loop) {
  for (Block *block : {loop.getBeforeBody(), loop.getAfterBody()})
    for (Operation &op : llvm::make_early_inc_range(*block))
      if (isa<ConstantOp, arith::ConstantOp, core::DimOp, core::ExtentOp>(op) &&
          llvm::all_of(op.getOperands(),
                       [&](Value x) { return loop.isDefinedOutsideOfLoop(x); }))
        op.moveBefore(loop);
}

/// The slice behind `value`, if that is one step of a sequence from outside.
static core::SliceOp matchStep(Value value, scf::WhileOp loop) {
  auto reshape = value.getDefiningOp<core::ReshapeOp>();
  auto slice =
      reshape ? reshape.getInput().getDefiningOp<core::SliceOp>() : nullptr;
  if (!slice || !loop.isDefinedOutsideOfLoop(slice.getInput()) ||
      slice.getType().getRank() != 3)
    return nullptr;
  int64_t features = slice.getInput().getType().getDimSize(2);
  bool isWhole = ShapedType::isStatic(features) &&
                 slice.getType().getDimSize(0) == 1 &&
                 slice.getType().getDimSize(2) == features &&
                 reshape.getType().getShape().back() == features &&
                 isOneInteger(slice.getSteps()[2]);
  return isWhole ? slice : nullptr;
}

/// One tall product reads the weights once, where each step would read them
/// all.
static void hoistProduct(core::DotOp dot, scf::WhileOp loop) {
  core::SliceOp step = matchStep(dot.getLhs(), loop);
  if (!step || !loop.isDefinedOutsideOfLoop(dot.getRhs()) ||
      dot.getType().getRank() != 2 ||
      dot.getLhs().getType().getElementType() !=
          dot.getType().getElementType() ||
      !dot.getRhs().getType().hasStaticShape())
    return;
  OpBuilder builder(loop);
  CoreBuilder before(builder);
  before.loc = dot.getLoc();
  before.onHost = dot->hasAttr(kHostAttr);
  Expr x = before.wrap(step.getInput()), weights = before.wrap(dot.getRhs());
  Expr rows =
      before.dot(before.reshape(x, {x.dim(0) * x.dim(1), x.dim(2)}), weights);
  Value all =
      before.reshape(rows, {x.dim(0), x.dim(1), weights.dim(1)}).getValue();

  builder.setInsertionPoint(dot);
  RankedTensorType type = step.getType().clone(
      {1, step.getType().getDimSize(1), dot.getType().getDimSize(1)});
  Value own =
      core::SliceOp::create(builder, dot.getLoc(), type, all, step.getStarts(),
                            step.getSteps(), step.getExtents());
  dot.replaceAllUsesWith(core::ReshapeOp::create(builder, dot.getLoc(),
                                                 dot.getType(), own,
                                                 dot.getExtents())
                             .getResult());
}

namespace {

struct HoistLoops : dv::impl::HoistLoopsPassBase<HoistLoops> {
  void runOnOperation() override {
    auto hoist = [](Operation *op, CoreBuilder &) {
      auto loop = cast<scf::WhileOp>(op);
      hoistScalars(loop);
      for (core::DotOp dot : loop.getAfterBody()->getOps<core::DotOp>())
        hoistProduct(dot, loop);
    };
    if (failed(rewriteOps(getOperation(), llvm::IsaPred<scf::WhileOp>, hoist)))
      signalPassFailure();
  }
};

} // namespace
