// Checks that each op stands in a context that allows it. A number such as (R1)
// is a constraint in docs/dialect.md.
//
// A call means its inlined body. So the ops of a private function are checked
// in the context of each call, and inlining cannot make a module invalid:
//
//   func.func private @average(%x: tensor<f32>) -> tensor<f32> {
//     %mean = dv.all_reduce mean %x : ...   // valid if only dv.run calls it
//     return %mean : tensor<f32>
//   }

#include "DVSupport.h"

#include "mlir/Interfaces/CallInterfaces.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

#include <set>

using namespace mlir;
using namespace dv;

/// The context inside `op`, if it is an op that opens one.
static std::optional<Context> getInnerContext(Operation *op) {
  if (isa<ScopeOp, MergeCallOp>(op))
    return Context::CrossReplica;
  if (isa<RunOp>(op))
    return Context::Replica;
  if (isa<UpdateOp>(op))
    return Context::Update;
  return std::nullopt;
}

/// The place of `op` when its function is called at `call`.
static Place getPlace(Operation *op, Place call = {}) {
  Operation *branch = nullptr;
  for (Operation *parent = op->getParentOp();
       parent && !isa<FunctionOpInterface>(parent);
       parent = parent->getParentOp()) {
    if (std::optional<Context> context = getInnerContext(parent))
      return {*context, branch};
    if (!branch)
      branch = parent;
  }
  return {call.context, branch ? branch : call.branch};
}

Context dv::getEnclosingContext(Operation *op) { return getPlace(op).context; }

LogicalResult dv::verifyMeetingPoint(Operation *op, Place place) {
  if (place.context != Context::Replica)
    return op->emitOpError("needs a replica context; move it into dv.run (R2)");
  if (place.branch)
    return op->emitOpError("makes the replicas meet, but under '")
           << place.branch->getName()
           << "' some may never arrive; move it out of the branch or loop (R4)";
  return success();
}

static LogicalResult verifyAt(Operation *op, Place place,
                              SymbolTableCollection &symbols) {
  Context context = place.context;
  if (auto access = dyn_cast<AccessOpInterface>(op)) {
    // The access itself reports a missing variable.
    auto variable = symbols.lookupNearestSymbolFrom<VariableOp>(
        op, access.getVariableAttr());
    return variable ? verifyAccessAt(access, variable, place) : success();
  }
  if (isa<MergeCallOp, AllReduceOp, AllGatherOp>(op))
    return verifyMeetingPoint(op, place);
  if (isa<ScopeOp>(op) && context != Context::Plain)
    return op->emitOpError("cannot be inside another context (R1)");
  if (isa<RunOp, UpdateOp, DistributeOp, SplitOp, ComponentOp, ReduceOp,
          GatherOp>(op) &&
      context != Context::CrossReplica)
    return op->emitOpError(
        "needs a cross-replica context; move it into dv.scope, "
        "or from a replica into dv.merge_call (R1)");
  if (isa<ReplicaIdOp>(op) && context != Context::Replica &&
      context != Context::Update)
    return op->emitOpError("needs a replica context; move it into dv.run (R2)");
  if (isa<NumReplicasOp>(op) && context == Context::Plain)
    return op->emitOpError("needs a strategy; move it into dv.scope (R1)");
  if (isa<HandleOp>(op) && getComponent(op) && context == Context::Plain)
    return op->emitOpError("can name a component only in a dv.scope (V2)");
  return success();
}

/// Visits the ops of `owner`'s regions, apart from those in nested contexts.
static LogicalResult
walkOwnOps(Operation *owner, function_ref<LogicalResult(Operation *)> visit) {
  WalkResult result = owner->walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (op == owner)
      return WalkResult::advance();
    if (failed(visit(op)))
      return WalkResult::interrupt();
    return getInnerContext(op) ? WalkResult::skip() : WalkResult::advance();
  });
  return failure(result.wasInterrupted());
}

/// Checks what the body of `context` calls, directly or not, as if inlined.
static LogicalResult verifyCallees(Operation *context,
                                   SymbolTableCollection &symbols) {
  SmallVector<std::pair<Operation *, Place>> pending;
  std::set<std::pair<Operation *, bool>> seen;
  auto noteCall = [&](Operation *op, Place place) {
    auto call = dyn_cast<CallOpInterface>(op);
    Operation *callee = call ? call.resolveCallableInTable(&symbols) : nullptr;
    if (callee && seen.emplace(callee, place.branch != nullptr).second)
      pending.emplace_back(callee, place);
    return success();
  };
  (void)walkOwnOps(context,
                   [&](Operation *op) { return noteCall(op, getPlace(op)); });
  while (!pending.empty()) {
    auto [callee, call] = pending.pop_back_val();
    if (failed(walkOwnOps(callee, [&](Operation *op) {
          Place place = getPlace(op, call);
          if (failed(verifyAt(op, place, symbols)))
            return failure();
          return noteCall(op, place);
        })))
      return failure();
  }
  return success();
}

/// Whether `function` can run outside every context.
static bool runsPlain(FunctionOpInterface function) {
  SetVector<FunctionOpInterface> callers;
  callers.insert(function);
  for (size_t next = 0; next < callers.size(); ++next) {
    FunctionOpInterface callee = callers[next];
    if (!callee || !callee.isPrivate())
      return true;
    // The uses are unknown if an unregistered op might be a symbol table.
    auto uses = SymbolTable::getSymbolUses(callee, callee->getParentOp());
    if (!uses)
      return false;
    for (const SymbolTable::SymbolUse &use : *uses) {
      Operation *user = use.getUser();
      if (!isa<CallOpInterface>(user))
        return true;
      if (getEnclosingContext(user) == Context::Plain)
        callers.insert(user->getParentOfType<FunctionOpInterface>());
    }
  }
  return false;
}

static bool needsContext(Operation *op) {
  if (getResourceName(op))
    return getComponent(op) ||
           llvm::any_of(op->getOperandTypes(), llvm::IsaPred<PerReplicaType>);
  return !isa<ScopeOp>(op);
}

LogicalResult dv::verifyPlace(Operation *op, SymbolTableCollection &symbols) {
  Place place = getPlace(op);
  bool isLeftToCallers = place.context == Context::Plain && needsContext(op) &&
                         !runsPlain(op->getParentOfType<FunctionOpInterface>());
  if (!isLeftToCallers && failed(verifyAt(op, place, symbols)))
    return failure();
  return getInnerContext(op) ? verifyCallees(op, symbols) : success();
}
