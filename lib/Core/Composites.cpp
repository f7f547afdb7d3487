// --dv-form-composites and --dv-inline-composites: move the ops that
// dv/Dialect/Composites.h recognises into a region, and back out.

#include "dv/Dialect/Composites.h"
#include "dv/Core/Passes.h"
#include "dv/Core/Rewrite.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace dv {
#define GEN_PASS_DEF_FORMCOMPOSITESPASS
#define GEN_PASS_DEF_INLINECOMPOSITESPASS
#include "dv/Core/Passes.h.inc"
} // namespace dv

using namespace mlir;
using namespace dv;
using core::CompositeKind;

static void formComposite(CompositeKind kind, ArrayRef<Operation *> ops) {
  auto isMember = [&](Operation *op) { return llvm::is_contained(ops, op); };
  SetVector<Value> inputs;
  SmallVector<Value> results;
  for (Operation *op : ops) {
    for (Value operand : op->getOperands())
      if (!isMember(operand.getDefiningOp()))
        inputs.insert(operand);
    for (Value result : op->getResults())
      if (!llvm::all_of(result.getUsers(), isMember))
        results.push_back(result);
  }
  if (results.empty())
    return;

  OpBuilder builder(ops.back());
  Location loc = ops.back()->getLoc();
  auto composite = core::CompositeOp::create(
      builder, loc, ValueRange(results).getTypes(), kind, inputs.getArrayRef());
  Block *body = builder.createBlock(&composite.getRegion());
  IRMapping inside;
  for (Value input : inputs)
    inside.map(input, body->addArgument(input.getType(), input.getLoc()));
  for (Operation *op : ops)
    builder.clone(*op, inside);
  core::YieldOp::create(
      builder, loc,
      llvm::map_to_vector(results, [&](Value x) { return inside.lookup(x); }));
  for (auto [old, given] : llvm::zip(results, composite.getResults()))
    old.replaceAllUsesWith(given);
  for (Operation *op : llvm::reverse(ops))
    op->erase();
}

/// Returns whether it formed any.
static bool formAll(CompositeKind kind, Block &block) {
  bool hasFormed = false;
  DenseSet<Operation *> erased;
  for (Operation *anchor : llvm::to_vector(llvm::make_pointer_range(block))) {
    if (erased.contains(anchor))
      continue;
    SmallVector<Operation *> ops = core::matchComposite(kind, anchor);
    if (ops.empty())
      continue;
    formComposite(kind, ops);
    erased.insert_range(ops);
    hasFormed = true;
  }
  return hasFormed;
}

namespace {

struct FormComposites : dv::impl::FormCompositesPassBase<FormComposites> {
  void runOnOperation() override {
    SmallVector<Block *> blocks;
    getOperation().walk([&](Block *block) {
      if (isa<func::FuncOp, scf::IfOp, scf::WhileOp>(block->getParentOp()))
        blocks.push_back(block);
    });
    bool isChanged = false;
    for (Block *block : blocks) {
      // An attention is found from its softmax.
      for (CompositeKind kind :
           {CompositeKind::Softmax, CompositeKind::LayerNorm,
            CompositeKind::Attention, CompositeKind::RecurrentCell})
        isChanged |= formAll(kind, *block);
    }
    if (!isChanged)
      markAllAnalysesPreserved();
  }
};

struct InlineComposites : dv::impl::InlineCompositesPassBase<InlineComposites> {
  using Base::Base;

  void runOnOperation() override {
    SmallVector<core::CompositeOp> composites;
    // One that is kept must keep its structure, and so the composites in it.
    getOperation().walk<WalkOrder::PreOrder>([&](core::CompositeOp composite) {
      if (llvm::is_contained(keep, stringifyEnum(composite.getKind())))
        return WalkResult::skip();
      composites.push_back(composite);
      return WalkResult::advance();
    });
    llvm::for_each(composites, inlineComposite);
    if (composites.empty())
      markAllAnalysesPreserved();
  }
};

} // namespace
