// Which values and variables are the same on every replica.
//
// A value varies if it depends on a replica's number, on a distributed value or
// on a variable whose components differ. The components of a variable differ if
// a varying value is written to them. findDivergent starts by assuming that
// none do, and withdraws that until it holds.

#include "dv/Analysis/Uniformity.h"

using namespace mlir;
using namespace dv;

bool dv::isInReplica(Operation *op) {
  Context context = getEnclosingContext(op);
  return context == Context::Replica || context == Context::Update;
}

bool dv::isAggregating(AccessOpInterface access, VariableOp variable) {
  return mayWrite(access) && !access.getComponentAttr() &&
         variable.getStorage() != Storage::Shared && !variable.isOnRead() &&
         variable.getAggregation() != Aggregation::None &&
         getEnclosingContext(access) == Context::Replica;
}

Uniformity::Uniformity(ModuleOp module,
                       function_ref<bool(VariableOp)> differs) {
  for (VariableOp variable : module.getOps<VariableOp>())
    if (differs(variable))
      differing.insert(variable.getSymNameAttr());
  visit(module.getRegion(), /*inReplica=*/false);
}

Uniformity::Uniformity(ModuleOp module)
    : Uniformity(module,
                 [](VariableOp variable) { return variable.isOnRead(); }) {}

bool Uniformity::hasVaryingOperand(Operation *op) const {
  return llvm::any_of(op->getOperands(),
                      [&](Value operand) { return varying.contains(operand); });
}

void Uniformity::visit(Region &region, bool inReplica) {
  auto markPerReplica = [&](ValueRange values) {
    for (Value value : values)
      if (isa<PerReplicaType>(value.getType()))
        varying.insert(value);
  };
  for (Operation &op : region.getOps()) {
    if (isa<RunOp, UpdateOp, MergeCallOp>(op)) {
      visitContext(&op);
    } else if (inReplica) {
      visitInReplica(&op);
    } else {
      markPerReplica(op.getResults());
      for (Region &nested : op.getRegions()) {
        markPerReplica(nested.empty() ? ValueRange() : nested.getArguments());
        visit(nested, /*inReplica=*/false);
      }
    }
  }
}

void Uniformity::visitContext(Operation *op) {
  Region &body = op->getRegion(0);
  for (auto [input, argument] :
       llvm::zip(op->getOperands(), body.getArguments()))
    if (varying.contains(input))
      varying.insert(argument);
  visit(body, /*inReplica=*/!isa<MergeCallOp>(op));
  for (auto [yielded, result] :
       llvm::zip(body.front().back().getOperands(), op->getResults()))
    if (varying.contains(yielded))
      varying.insert(result);
}

void Uniformity::visitInReplica(Operation *op) {
  if (isa<AllReduceOp, AllGatherOp, NumReplicasOp>(op))
    return;
  WalkResult search = op->walk([&](Operation *inner) {
    bool varies = hasVaryingOperand(inner);
    if (isa<AccessOpInterface>(inner))
      varies |= differing.contains(getResourceName(inner));
    else if (!isa<NumReplicasOp>(inner) &&
             !inner->hasTrait<OpTrait::HasRecursiveMemoryEffects>())
      varies |= !isMemoryEffectFree(inner);
    return varies ? WalkResult::interrupt() : WalkResult::advance();
  });
  if (!search.wasInterrupted())
    return;
  unalike.insert(op);
  varying.insert_range(op->getResults());
  for (Region &region : op->getRegions()) {
    for (Block &block : region)
      varying.insert_range(block.getArguments());
    visit(region, /*inReplica=*/true);
  }
}

bool Uniformity::isUniform(Operation *op) const {
  // A branch or a loop around the op decides whether it runs at all.
  for (; op && !isa<RunOp, UpdateOp, MergeCallOp, ScopeOp>(op);
       op = op->getParentOp())
    if (hasVaryingOperand(op))
      return false;
  return true;
}

static bool keepsEqual(Operation *write, VariableOp variable,
                       const Uniformity &uniformity) {
  if (isa<HandleOp>(write))
    return false;
  IntegerAttr component = getComponent(write);
  if (component && component.getInt() != kOwnComponent)
    return false;
  if (!isInReplica(write))
    return llvm::none_of(write->getOperandTypes(),
                         llvm::IsaPred<PerReplicaType>);
  // One replica sees what another has just written to a shared variable.
  if (variable.getStorage() == Storage::Shared)
    return false;
  if (isAggregating(cast<AccessOpInterface>(write), variable))
    return true;
  Operation *outermost = write;
  while (!isa<RunOp, UpdateOp>(outermost->getParentOp()))
    outermost = outermost->getParentOp();
  return uniformity.isUniformThroughout(outermost);
}

llvm::MapVector<VariableOp, Operation *> dv::findDivergent(ModuleOp module) {
  SymbolTable symbols(module);
  llvm::MapVector<VariableOp, Operation *> divergent;
  for (VariableOp variable : module.getOps<VariableOp>())
    if (variable.hasComponents() &&
        variable.getReadReduction() == Reduction::Sum)
      divergent[variable] = nullptr;
  size_t known = 0;
  do {
    known = divergent.size();
    Uniformity uniformity(module, [&](VariableOp variable) {
      return divergent.contains(variable);
    });
    module.walk([&](Operation *op) {
      if (!mayWrite(op))
        return;
      auto variable = symbols.lookup<VariableOp>(getResourceName(op));
      if (variable && !keepsEqual(op, variable, uniformity))
        divergent.insert({variable, op});
    });
  } while (divergent.size() != known);
  return divergent;
}
