// --dv-check-replicas: warns of writes that are legal under a strategy but
// seldom meant: W1 and W2 of docs/dialect.md. It changes nothing.

#include "Support.h"
#include "dv/Analysis/Uniformity.h"

namespace dv {
#define GEN_PASS_DEF_CHECKREPLICASPASS
#include "dv/Transforms/Passes.h.inc"
} // namespace dv

using namespace mlir;
using namespace dv;

static bool canDiverge(AccessOpInterface write, VariableOp variable,
                       const Uniformity &uniformity) {
  IntegerAttr component = write.getComponentAttr();
  if (variable.isOnRead() || !variable.hasComponents() ||
      (component && component.getInt() != kOwnComponent))
    return false;
  return !isAggregating(write, variable) && !uniformity.isUniform(write);
}

static bool losesCounts(AccessOpInterface write, VariableOp variable) {
  return isa<AssignOp>(write) && !write.getComponentAttr() &&
         variable.hasComponents() &&
         variable.getReadReduction() == Reduction::Sum &&
         variable.getType().getElementType().isInteger() &&
         getEnclosingContext(write) == Context::CrossReplica &&
         !matchPattern(write->getOperand(0), m_Zero());
}

static void warnOfDivergence(Operation *write, VariableOp variable) {
  emitWarning(write->getLoc())
      << "the mirrors of '" << variable.getName()
      << "' can diverge here, and reads across "
      << "replicas see only the first; aggregate the value first (W1)";
}

static bool isInSavedStep(Operation *op) {
  auto scope = op->getParentOfType<ScopeOp>();
  return scope && scope.getReplicas();
}

namespace {

struct CheckReplicas : dv::impl::CheckReplicasPassBase<CheckReplicas> {
  void runOnOperation() override {
    SymbolTable symbols(getOperation());
    Uniformity uniformity(getOperation());
    getOperation().walk([&](AccessOpInterface access) {
      auto variable = symbols.lookup<VariableOp>(getResourceName(access));
      if (!mayWrite(access) || getEnclosingContext(access) == Context::Plain)
        return;
      if (!isInSavedStep(access) && canDiverge(access, variable, uniformity))
        warnOfDivergence(access, variable);
      if (losesCounts(access, variable))
        emitWarning(access.getLoc())
            << "the integer sum '" << variable.getName()
            << "' loses the remainder when this "
            << "value is divided among the replicas; use a float (W2)";
    });
    // A saved step repeats its writes, so it gets one warning for a variable.
    for (auto [variable, write] : findDivergent(getOperation()))
      if (!variable.isOnRead() && variable.hasComponents() &&
          isa<AccessOpInterface>(write) && isInSavedStep(write))
        warnOfDivergence(write, variable);
    markAllAnalysesPreserved();
  }
};

} // namespace
