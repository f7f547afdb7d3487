// --dv-check-replicas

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
  if (variable.isOnRead() || (component && component.getInt() != kOwnComponent))
    return false;
  bool aggregates = getEnclosingContext(write) == Context::Replica &&
                    !component &&
                    variable.getAggregation() != Aggregation::None;
  return !aggregates && !uniformity.isUniform(write);
}

static bool losesCounts(AccessOpInterface write, VariableOp variable) {
  return isa<AssignOp>(write) && !write.getComponentAttr() &&
         variable.isOnRead() && variable.getAggregation() == Aggregation::Sum &&
         variable.getType().getElementType().isInteger() &&
         getEnclosingContext(write) == Context::CrossReplica &&
         !matchPattern(write->getOperand(0), m_Zero());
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
      if (canDiverge(access, variable, uniformity))
        emitWarning(access.getLoc())
            << "the mirrors of '" << variable.getName()
            << "' can diverge here, and reads across "
            << "replicas see only the first; aggregate the value first (W1)";
      if (losesCounts(access, variable))
        emitWarning(access.getLoc())
            << "the integer sum '" << variable.getName()
            << "' loses the remainder when this "
            << "value is divided among the replicas; use a float (W2)";
    });
    markAllAnalysesPreserved();
  }
};

} // namespace
