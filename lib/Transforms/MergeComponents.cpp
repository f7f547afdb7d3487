// --dv-merge-components: proves that one copy of a variable is enough.
//
// That holds if the components stay equal, as an optimizer's do, or if only
// their sum or mean is ever read, as with a metric:
//
//   dv.variable @total on_read sum   =>   dv.variable @total on_read sum shared
//   dv.run { dv.assign_add @total, %x }   (every replica adds to the one copy)
//   %y = dv.read @total                   (nothing is left to aggregate)

#include "Replicas.h"
#include "dv/Analysis/Uniformity.h"

namespace dv {
#define GEN_PASS_DEF_MERGECOMPONENTSPASS
#include "dv/Transforms/Passes.h.inc"
} // namespace dv

using namespace mlir;
using namespace dv;

using Uses = SmallVector<Operation *>;

/// Whether a use reaches one component at a time.
static bool isLocal(Operation *use) {
  return getComponent(use) || isInReplica(use);
}

static bool isIncrement(Operation *use) {
  return isa<AssignAddOp, AssignSubOp>(use);
}

/// Whether every replica does a dense write here, so that they can agree on its
/// aggregate first.
static bool canAggregate(Operation *write, const Uniformity &uniformity) {
  if (!isa<AssignOp>(write) && !isIncrement(write))
    return false;
  Operation *parent = write->getParentOp();
  return isa<RunOp>(parent) ||
         (isa<UpdateOp>(parent) && uniformity.isUniform(write));
}

/// Makes a write to each component one write to their aggregate.
static void aggregate(Operation *write, Reduction reduction, unsigned count) {
  OpBuilder builder(write);
  Value own = write->getOperand(0);
  if (isa<RunOp>(write->getParentOp()))
    write->setOperand(0, AllReduceOp::create(builder, write->getLoc(),
                                             own.getType(), reduction, own,
                                             nullptr));
  else if (reduction == Reduction::Sum)
    write->setOperand(0, CombineOp::create(builder, write->getLoc(), reduction,
                                           Values(count, own)));
}

/// Assigning to an integer sum gives each component a truncated portion, so the
/// remainder is lost. The merged variable must lose it too.
static void dropRemainder(Operation *assign, unsigned count) {
  OpBuilder builder(assign);
  Value portion =
      DivideOp::create(builder, assign->getLoc(), assign->getOperand(0), count);
  assign->setOperand(0,
                     CombineOp::create(builder, assign->getLoc(),
                                       Reduction::Sum, Values(count, portion)));
}

/// Keeps only the aggregate of a sync-on-read variable, if no use can tell.
static void keepAggregate(VariableOp variable, const Uses &uses, unsigned count,
                          const Uniformity &uniformity) {
  Reduction reduction = *variable.getReadReduction();
  Uses local = llvm::filter_to_vector(uses, isLocal);
  if (llvm::any_of(uses, llvm::IsaPred<ScatterOp, AssignSliceOp>))
    return;
  if (reduction == Reduction::Sum && llvm::all_of(local, isIncrement)) {
    variable.setStorage(Storage::Shared);
  } else if (llvm::all_of(local, [&](Operation *use) {
               return canAggregate(use, uniformity);
             })) {
    variable.setStorage(Storage::Identical);
    for (Operation *write : local)
      aggregate(write, reduction, count);
  } else {
    return;
  }
  for (Operation *use : uses) {
    if (isa<AssignOp>(use) && !isLocal(use) && reduction == Reduction::Sum &&
        variable.getType().getElementType().isInteger())
      dropRemainder(use, count);
    if (!isInReplica(use))
      setComponent(use, std::nullopt);
  }
}

namespace {

struct MergeComponents : dv::impl::MergeComponentsPassBase<MergeComponents> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    llvm::MapVector<VariableOp, ScopeOp> saved = findDistributed(module);
    saved.remove_if([](auto &entry) { return !entry.second.getReplicas(); });
    if (saved.empty() || hasCallInContext(module))
      return markAllAnalysesPreserved();

    DenseMap<StringAttr, Uses> usesByName;
    module.walk([&](Operation *op) {
      if (StringAttr name = getResourceName(op))
        usesByName[name].push_back(op);
    });
    llvm::MapVector<VariableOp, Operation *> divergent = findDivergent(module);
    Uniformity uniformity(module, [&](VariableOp variable) {
      return divergent.contains(variable);
    });
    for (auto [variable, scope] : saved) {
      const Uses &uses = usesByName[variable.getSymNameAttr()];
      if (llvm::any_of(uses, llvm::IsaPred<HandleOp>))
        continue;
      if (!divergent.contains(variable)) {
        variable.setStorage(Storage::Identical);
        for (Operation *use : uses)
          if (!isInReplica(use))
            setComponent(use, std::nullopt);
      } else if (variable.getReadReduction()) {
        keepAggregate(variable, uses, *scope.getReplicas(), uniformity);
      }
    }
  }

  /// A callee's accesses would be taken for plain ones.
  static bool hasCallInContext(ModuleOp module) {
    WalkResult search = module.walk([](CallOpInterface call) {
      if (getEnclosingContext(call) != Context::Plain)
        return WalkResult::interrupt();
      return WalkResult::advance();
    });
    return search.wasInterrupted();
  }
};

} // namespace
