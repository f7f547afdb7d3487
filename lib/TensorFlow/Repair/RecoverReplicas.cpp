// --dv-recover-replicas: turns a step that TensorFlow traced N times back into
// replica contexts.
//
// The first steps decide what the function means. They leave it flat, with each
// access naming its component or left across replicas:
//
//   dv.assign_add @v, %a {capture 0, replica 0}      dv.assign_add @v[0], %a
//   dv.assign_add @v, %b {capture 1, replica 1}  =>  dv.assign_add @v[1], %b
//   %y = dv.read @v {capture 0, across}              %y = dv.read @v
//
// The later steps only change its form, so no answer depends on how much they
// recognise:
//
//   dv.run(%x = dv.distribute %a, %b) { dv.assign_add @v, %x }
//   %y = dv.read @v

#include "Recovery.h"
#include "dv/Dialect/Evidence.h"

#include "mlir/IR/Iterators.h"
#include "llvm/ADT/EquivalenceClasses.h"

namespace dv {
#define GEN_PASS_DEF_RECOVERREPLICASPASS
#include "dv/TensorFlow/Repair/Passes.h.inc"
} // namespace dv

using namespace mlir;
using namespace dv;

namespace {

/// What one function says about its replicas.
struct Step {
  func::FuncOp function;
  llvm::MapVector<VariableOp, Uses> uses;
  bool hasContexts = false;
  bool hasCollectives = false;
  /// The number of replicas, or 0 if nothing shows one.
  unsigned count = 0;
};

} // namespace

static Step survey(func::FuncOp function, SymbolTable &symbols) {
  Step step{function};
  function.walk([&](Operation *op) {
    step.hasContexts |= isa<ScopeOp>(op);
    if (StringAttr name = getResourceName(op))
      if (auto variable = symbols.lookup<VariableOp>(name))
        step.uses[variable].push_back(op);
  });
  step.count = countCollectiveMembers(function);
  step.hasCollectives = step.count > 0;
  for (auto &[variable, uses] : step.uses) {
    upgradeEvidence(uses);
    for (Operation *use : uses)
      if (CaptureAttr capture = getCapture(use))
        step.count = std::max(step.count, capture.getCount());
  }
  return step;
}

/// Components belong to the module, so functions that share a distributed
/// variable have one number of replicas. One replica may have left no trace in
/// a function, so the largest number is the true one.
static void agreeOnCounts(MutableArrayRef<Step> steps,
                          const DenseSet<VariableOp> &distributed) {
  llvm::EquivalenceClasses<Operation *> groups;
  for (Step &step : steps) {
    groups.insert(step.function);
    for (VariableOp variable : llvm::make_first_range(step.uses))
      if (distributed.contains(variable))
        groups.unionSets(step.function, variable);
  }
  DenseMap<Operation *, unsigned> counts;
  for (Step &step : steps) {
    unsigned &count = counts[groups.getLeaderValue(step.function)];
    count = std::max(count, step.count);
  }
  for (Step &step : steps)
    step.count = counts[groups.getLeaderValue(step.function)];
}

/// A function that only reads whole variables means the same without a scope.
static bool needsScope(const Step &step,
                       const DenseSet<VariableOp> &distributed) {
  if (step.hasCollectives)
    return true;
  for (const auto &[variable, uses] : step.uses) {
    if (!distributed.contains(variable))
      continue;
    if (llvm::any_of(uses, hasEvidence))
      return true;
    if (!step.hasContexts && llvm::any_of(uses, mayWrite))
      return true;
  }
  return false;
}

static FailureOr<ScopeOp> wrapInScope(const Step &step) {
  func::FuncOp function = step.function;
  if (step.hasContexts || !function.getBody().hasOneBlock() ||
      !llvm::all_of(function.getResultTypes(), llvm::IsaPred<TensorType>))
    return function.emitError(
        "holds saved replicas, so it must be one block that returns tensors "
        "and has no dv.scope of its own");
  Block &outer = function.front();
  Operation *exit = &outer.back();
  OpBuilder builder(exit);
  auto scope =
      ScopeOp::create(builder, function.getLoc(), function.getResultTypes(),
                      builder.getI64IntegerAttr(step.count));
  Block *body = builder.createBlock(&scope.getRegion());
  body->getOperations().splice(body->end(), outer.getOperations(),
                               outer.begin(), scope->getIterator());
  YieldOp::create(builder, exit->getLoc(), exit->getOperands());
  exit->setOperands(scope.getResults());
  return scope;
}

/// A hand-written scope leaves its number of replicas open, so a saved step
/// cannot share its components. The step gets a copy for the length of a call.
static VariableOp copyForCall(VariableOp variable, const Uses &uses,
                              ScopeOp scope, SymbolTable &symbols) {
  Location loc = variable.getLoc();
  OpBuilder builder(scope);
  VariableOp copy = addVariable(symbols, loc, variable.getName() + "/saved",
                                variable.getType(), nullptr);
  copy->moveAfter(variable);
  copy->setAttr(kScratchAttr, builder.getUnitAttr());
  if (variable.getReadReduction()) {
    copy.setSynchronization(Synchronization::OnRead);
    copy.setAggregation(variable.getAggregation());
  }
  Value value = ReadOp::create(builder, loc, variable);
  if (variable.getReadReduction() == Reduction::Sum) {
    // Assigning would divide it, and integers would lose their remainder.
    auto parts = ShareOp::create(builder, loc,
                                 TypeRange{value.getType(), value.getType()},
                                 Reduction::Sum, value);
    AssignOp::create(builder, loc, copy, parts.getResult(1));
    AssignAddOp::create(builder, loc, copy, value);
  } else {
    AssignOp::create(builder, loc, copy, value);
  }
  for (Operation *use : uses)
    use->setAttr(isa<HandleOp>(use) ? "resource" : "variable", copy.getRef());
  if (llvm::any_of(uses, mayWrite)) {
    builder.setInsertionPointAfter(scope);
    AssignOp::create(builder, loc, variable,
                     ReadOp::create(builder, loc, copy));
  }
  return copy;
}

static void reportRepair(VariableOp variable, const Uses &uses,
                         const Step &step) {
  bool isWritten = false;
  bool isRead = false;
  for (Operation *use : uses) {
    if (!isLaterComponent(use))
      continue;
    isWritten |= mayWrite(use);
    isRead |= !use->use_empty();
  }
  if (isWritten || (isRead && variable.getReadReduction() == Reduction::Sum))
    emitRemark(UnknownLoc::get(variable.getContext()))
        << "repaired '" << variable.getName() << "' in '"
        << func::FuncOp(step.function).getName() << "': its " << step.count
        << " components were bound to one variable, so "
        << (isWritten ? "their updates piled up" : "their sum was too large");
}

static void eraseUnused(ScopeOp scope) {
  scope.getRegion().walk<WalkOrder::PostOrder, ReverseIterator>(
      [](Operation *op) {
        if (isOpTriviallyDead(op))
          op->erase();
      });
}

namespace {

struct RecoverReplicas : dv::impl::RecoverReplicasPassBase<RecoverReplicas> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    SymbolTable symbols(module);
    SmallVector<Step, 0> steps;
    for (func::FuncOp function : module.getOps<func::FuncOp>())
      steps.push_back(survey(function, symbols));

    Variables variables;
    DenseMap<VariableOp, Finding> findings;
    for (Step &step : steps)
      for (auto &[variable, uses] : step.uses) {
        findings[variable] = std::max(findings[variable], examineUses(uses));
        if (step.hasContexts)
          variables.handWritten.insert(variable);
      }
    for (auto [variable, finding] : findings)
      if (finding == Finding::Components ||
          finding == Finding::LikelyComponents)
        variables.distributed.insert(variable);
    agreeOnCounts(steps, variables.distributed);
    for (Step &step : steps)
      if (needsScope(step, variables.distributed) &&
          failed(recover(step, variables, symbols)))
        return signalPassFailure();
    module.walk([](Operation *op) {
      if (hasEvidence(op))
        removeEvidence(op);
      // These have effects, but only served collectives and TPU calls.
      auto node = dyn_cast<graph::NodeOp>(op);
      if (node && node->use_empty() &&
          (node.getKind() == "CollectiveInitializeCommunicator" ||
           node.getKind() == "TPUOrdinalSelector"))
        node.erase();
    });
  }

  struct Variables {
    /// Those that have a component for each replica.
    DenseSet<VariableOp> distributed;
    /// Those that a function with contexts of its own uses.
    DenseSet<VariableOp> handWritten;
  };

  static LogicalResult recover(Step &step, const Variables &variables,
                               SymbolTable &symbols) {
    FailureOr<ScopeOp> scope = wrapInScope(step);
    if (failed(scope))
      return failure();
    for (auto &[original, uses] : step.uses) {
      VariableOp variable = original;
      if (variables.handWritten.contains(original))
        variable = copyForCall(original, uses, *scope, symbols);
      if (!variables.distributed.contains(original)) {
        variable.setStorage(Storage::Shared);
        continue;
      }
      if (failed(assignComponents(variable, uses, step.count)))
        return failure();
      reportRepair(original, uses, step);
    }
    // Components come first: they are what lets the replicas be reordered.
    if (failed(pairCollectives(*scope)))
      return failure();
    eraseUnused(*scope);
    raiseAggregatingReads(*scope);
    eraseUnused(*scope);
    raiseTwins(*scope);
    raiseCollectives(*scope);
    eraseUnused(*scope);
    return success();
  }
};

} // namespace
