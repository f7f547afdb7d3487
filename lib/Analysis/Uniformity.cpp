// Which values are the same on every replica.

#include "dv/Analysis/Uniformity.h"

using namespace mlir;
using namespace dv;

static bool isInReplica(Operation *op) {
  return llvm::is_contained({Context::Replica, Context::Update},
                            getEnclosingContext(op));
}

Uniformity::Uniformity(ModuleOp module) {
  SymbolTable symbols(module);
  module.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (isa<RunOp, UpdateOp>(op)) {
      for (auto [input, argument] :
           llvm::zip(op->getOperands(), op->getRegion(0).getArguments()))
        if (isa<PerReplicaType>(input.getType()))
          varying.insert(argument);
      return;
    }
    if (!isInReplica(op) || isa<AllReduceOp, AllGatherOp, NumReplicasOp>(op))
      return;
    if (auto merge = dyn_cast<MergeCallOp>(op)) {
      for (auto [result, yielded] : llvm::zip(
               op->getResults(), merge.getBody()->back().getOperandTypes()))
        if (isa<PerReplicaType>(yielded))
          varying.insert(result);
      return;
    }
    auto read = dyn_cast<ReadOp>(op);
    bool varies =
        read ? symbols.lookup<VariableOp>(read.getVariable()).isOnRead()
             : !isMemoryEffectFree(op) || op->getNumRegions() != 0 ||
                   !isUniform(op);
    if (!varies)
      return;
    varying.insert_range(op->getResults());
    for (Region &region : op->getRegions())
      varying.insert_range(region.getArguments());
  });
}

bool Uniformity::isUniform(Operation *op) const {
  // A branch or a loop around the op decides whether it runs at all.
  for (; op && !isa<RunOp, UpdateOp, MergeCallOp, ScopeOp>(op);
       op = op->getParentOp())
    if (llvm::any_of(op->getOperands(), [&](Value operand) {
          return isa<PerReplicaType>(operand.getType()) ||
                 varying.contains(operand);
        }))
      return false;
  return true;
}
