// --dv-fold-scales: moves a constant per-column scale that follows a matmul or
// a convolution into its constant weights. Batch normalisation then costs only
// a bias, since --dv-precompute evaluates the new constants:
//
//   (dot(x, w) + a) * s + b   =>   dot(x, w * s) + (a * s + b)

#include "dv/Core/Passes.h"
#include "dv/Core/Rewrite.h"

namespace dv {
#define GEN_PASS_DEF_FOLDSCALESPASS
#include "dv/Core/Passes.h.inc"
} // namespace dv

using namespace mlir;
using namespace dv;
using core::ScalarFn;

/// The finite constant behind `value` if that varies only along the last axis.
static TypedAttr matchColumnConstant(Value value) {
  auto broadcast = value.getDefiningOp<core::BroadcastOp>();
  Value source = broadcast ? broadcast.getInput() : value;
  auto type = cast<RankedTensorType>(source.getType());
  ConstantOp constant = findConstant(source);
  if (!constant ||
      (type.getRank() > 0 &&
       type.getShape().back() != constant.getType().getNumElements()))
    return nullptr;
  return isFiniteConstant(constant) ? constant.getValue() : nullptr;
}

/// Folds the chain of constant adds, subtracts and multiplies after the op.
static void foldScale(Operation *contraction, CoreBuilder &b) {
  SmallVector<std::pair<ScalarFn, TypedAttr>> steps;
  Value last = contraction->getResult(0);
  while (last.hasOneUse()) {
    auto map = dyn_cast<core::MapOp>(*last.user_begin());
    if (!map || !llvm::is_contained(
                    {ScalarFn::Add, ScalarFn::Sub, ScalarFn::Mul}, map.getFn()))
      break;
    bool first = map.getInputs()[0] == last;
    TypedAttr constant = matchColumnConstant(map.getInputs()[first ? 1 : 0]);
    if (!constant || (!first && map.getFn() == ScalarFn::Sub) ||
        map.getType() != last.getType())
      break;
    steps.emplace_back(map.getFn(), constant);
    last = map;
  }
  if (!findConstant(contraction->getOperand(1)) ||
      !llvm::is_contained(llvm::make_first_range(steps), ScalarFn::Mul))
    return;

  Expr weights = b.wrap(contraction->getOperand(1)), scale = weights.like(1),
       bias = weights.like(0);
  for (auto [fn, constant] : steps) {
    Expr column = b.constant(constant);
    column = b.reshape(column, column.size());
    bias = apply(fn, {bias, column});
    if (fn == ScalarFn::Mul)
      scale = scale * column;
  }
  contraction->setOperand(1, (weights * scale).getValue());
  OpBuilder::InsertionGuard guard(b.getOpBuilder());
  b.getOpBuilder().setInsertionPointAfter(contraction);
  // A builder of its own, since the caller's is about to emit further up.
  CoreBuilder after(b.getOpBuilder());
  after.loc = b.loc;
  Expr result =
      after.wrap(contraction->getResult(0)) + after.wrap(bias.getValue());
  last.replaceAllUsesWith(
      after.conform(result, cast<RankedTensorType>(last.getType())).getValue());
}

namespace {

struct FoldScales : dv::impl::FoldScalesPassBase<FoldScales> {
  void runOnOperation() override {
    if (failed(rewriteContractions(getOperation(), foldScale)))
      signalPassFailure();
  }
};

} // namespace
