// --dv-fold-casts: lets a contraction read narrow integers as they are stored.
//
//   %a = core.map cast %x : i8 -> i32
//   %y = core.dot %a, %b  : i32, i32 -> i32   =>   core.dot %x, %b : i8, i32 ->
//   i32

#include "dv/Core/Passes.h"
#include "dv/Core/Rewrite.h"

#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/WalkPatternRewriteDriver.h"

namespace dv {
#define GEN_PASS_DEF_FOLDCASTSPASS
#include "dv/Core/Passes.h.inc"
} // namespace dv

using namespace mlir;
using namespace dv;

/// The integers that `value` only widens; null if it is anything else. Floats
/// keep their casts, since the CPU's micro-kernel takes no narrow ones.
static Value findNarrowIntegers(Value value) {
  Operation *cast = value.getDefiningOp();
  if (!core::isMap(cast, core::ScalarFn::Cast))
    return nullptr;
  Type from = getElementTypeOrSelf(cast->getOperand(0));
  bool widens = from.isInteger() &&
                core::widensExactly(from, getElementTypeOrSelf(value));
  return widens ? cast->getOperand(0) : nullptr;
}

namespace {

struct AccumulateWider : OpTraitRewritePattern<core::Contraction> {
  using OpTraitRewritePattern::OpTraitRewritePattern;

  LogicalResult matchAndRewrite(Operation *op,
                                PatternRewriter &rewriter) const override {
    bool isChanged = false;
    for (OpOperand &operand : op->getOpOperands().take_front(2)) {
      if (Value narrow = findNarrowIntegers(operand.get())) {
        rewriter.modifyOpInPlace(op, [&] { operand.set(narrow); });
        isChanged = true;
      }
    }
    return success(isChanged);
  }
};

struct FoldCasts : dv::impl::FoldCastsPassBase<FoldCasts> {
  void runOnOperation() override {
    RewritePatternSet patterns(&getContext());
    patterns.add<AccumulateWider>(&getContext());
    walkAndApplyPatterns(getOperation(), std::move(patterns));
    eraseUnused(getOperation());
  }
};

} // namespace
