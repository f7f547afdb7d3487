// --dv-expand-replicas: contexts and collectives. Components.cpp has variables.

#include "Components.h"
#include "dv/Analysis/Uniformity.h"

#include "mlir/IR/IRMapping.h"
#include "mlir/IR/TypeUtilities.h"

namespace dv {
#define GEN_PASS_DEF_EXPANDREPLICASPASS
#include "dv/Transforms/Passes.h.inc"
} // namespace dv

using namespace mlir;
using namespace dv;

template <typename Op>
static Value reduce(const Arithmetic &math, Op op, Values parts) {
  Type type = op.getType().getElementType();
  for (Value &part : parts)
    if (getElementTypeOrSelf(part) != type)
      part = math.apply("Cast", part, type);
  if (!op.getAxis())
    return math.reduce(op.getReduction(), parts);
  // Joining first weighs uneven and empty batches correctly.
  int64_t axis = op.getAxisAttr().getInt();
  return math.apply(op.getReduction() == Reduction::Sum ? "Sum" : "Mean",
                    {math.concat(parts, axis), math.int32(axis)});
}

static Values splitBatch(const Arithmetic &math, Value batch, unsigned count) {
  if (count == 1)
    return {batch};
  Type i32 = IntegerType::get(batch.getContext(), 32);
  Value one = math.vector(i32, 1);
  Value rows = math.apply("Slice", {math.apply("Shape", batch, i32),
                                    math.vector(i32, int64_t{0}), one});
  Value share =
      math.divide(math.apply("AddV2", {rows, math.int32(count - 1)}), count);
  Values parts;
  for (int64_t k = 0; k < count; ++k)
    parts.push_back(math.apply(
        "StridedSlice", {batch, math.apply("Mul", {share, math.int32(k)}),
                         math.apply("Mul", {share, math.int32(k + 1)}), one}));
  return parts;
}

namespace {

/// Rewrites code outside the replicas in place, and copies code inside them.
class Expander {
public:
  Expander(const Components &components, unsigned count)
      : components(components), count(count) {}

  LogicalResult expandFunction(Operation *function) {
    if (failed(expandRegions(function, Context::Plain)))
      return failure();
    for (auto [op, number] : numbers) {
      OpBuilder builder(op);
      op->getResult(0).replaceAllUsesWith(
          Arithmetic(builder, op->getLoc()).int32(number));
      op->erase();
    }
    for (Operation *op : finished)
      op->dropAllReferences();
    for (Operation *op : llvm::reverse(finished))
      op->erase();
    return success();
  }

private:
  using Replicas = SmallVector<IRMapping>;

  /// Each replica's view of a value from outside the replicas.
  Values getParts(Value value) const {
    return isa<PerReplicaType>(value.getType()) ? parts.at(value)
                                                : Values(count, value);
  }

  static Values lookup(const Replicas &replicas, Value value) {
    return llvm::map_to_vector(replicas, [&](const IRMapping &map) {
      return map.lookupOrDefault(value);
    });
  }

  static void bind(OpBuilder &builder, Replicas &replicas, Value value,
                   const Values &parts) {
    for (auto [map, part] : llvm::zip(replicas, parts))
      map.map(value, graph::castTo(builder, part, value.getType()));
  }

  OperandLists getOperands(Operation *op,
                           function_ref<Values(Value)> partsOf) const {
    OperandLists lists(count);
    for (Value operand : op->getOperands())
      for (auto [list, part] : llvm::zip(lists, partsOf(operand)))
        list.push_back(part);
    return lists;
  }

  LogicalResult expandRegions(Operation *op, Context context) {
    for (Region &region : op->getRegions())
      for (Block &block : region)
        for (Operation &inner : llvm::make_early_inc_range(block))
          if (failed(expandOutside(&inner, context)))
            return failure();
    return success();
  }

  /// Expands a scope or a merge call, and moves its body out in front of it.
  LogicalResult expandAcross(Operation *op) {
    if (failed(expandRegions(op, Context::CrossReplica)))
      return failure();
    Block &body = op->getRegion(0).front();
    op->getBlock()->getOperations().splice(op->getIterator(),
                                           body.getOperations(), body.begin(),
                                           body.back().getIterator());
    return success();
  }

  LogicalResult expandOutside(Operation *op, Context context) {
    OpBuilder builder(op);
    Arithmetic math(builder, op->getLoc());
    auto partsOf = [&](Value value) { return getParts(value); };
    if (auto access = dyn_cast<AccessOpInterface>(op)) {
      if (failed(components.expand(builder, access, context,
                                   getOperands(op, partsOf))))
        return failure();
    } else if (auto scope = dyn_cast<ScopeOp>(op)) {
      if (failed(expandAcross(op)))
        return failure();
      op->replaceAllUsesWith(scope.getBody()->back().getOperands());
    } else if (isa<RunOp, UpdateOp>(op)) {
      if (failed(unroll(builder, op)))
        return failure();
    } else if (auto distribute = dyn_cast<DistributeOp>(op)) {
      if (op->getNumOperands() != count)
        return op->emitError("has values for ")
               << op->getNumOperands() << " replicas, not " << count;
      parts[distribute] = distribute.getValues();
    } else if (auto split = dyn_cast<SplitOp>(op)) {
      parts[split] = splitBatch(math, split.getValue(), count);
    } else if (auto component = dyn_cast<ComponentOp>(op)) {
      if (component.getReplica() >= count)
        return op->emitError("there is no replica ")
               << component.getReplica() << " of " << count;
      math.replace(component,
                   getParts(component.getValue())[component.getReplica()]);
    } else if (auto reduction = dyn_cast<ReduceOp>(op)) {
      math.replace(reduction,
                   reduce(math, reduction, getParts(reduction.getValue())));
    } else if (auto gather = dyn_cast<GatherOp>(op)) {
      math.replace(gather, math.concat(getParts(gather.getValue()),
                                       gather.getAxisAttr().getInt()));
    } else if (isa<NumReplicasOp>(op)) {
      math.replace(op->getResult(0), math.int32(count));
    } else {
      return failed(checkForeign(op, context)) ? failure()
                                               : expandRegions(op, context);
    }
    finished.push_back(op);
    return success();
  }

  static LogicalResult checkForeign(Operation *op, Context context) {
    if (context != Context::Plain && isa<CallOpInterface>(op))
      return op->emitError("is a call inside a context, which its body must "
                           "share; run --inline first");
    auto isPerReplica = llvm::IsaPred<PerReplicaType>;
    bool passes = llvm::any_of(op->getOperandTypes(), isPerReplica) ||
                  llvm::any_of(op->getResultTypes(), isPerReplica);
    if (passes && !isa<YieldOp>(op))
      return op->emitError("cannot carry a per-replica value; reduce it first, "
                           "or use dv.component");
    return success();
  }

  LogicalResult unroll(OpBuilder &builder, Operation *run) {
    Block &body = run->getRegion(0).front();
    Replicas replicas(count);
    for (auto [argument, input] :
         llvm::zip(body.getArguments(), run->getOperands()))
      bind(builder, replicas, argument, getParts(input));
    for (Operation &op : body.without_terminator())
      if (failed(expandInside(builder, &op, replicas)))
        return failure();
    for (auto [result, yielded] :
         llvm::zip(run->getResults(), body.back().getOperands()))
      parts[result] = lookup(replicas, yielded);
    return success();
  }

  LogicalResult expandInside(OpBuilder &builder, Operation *op,
                             Replicas &replicas) {
    Arithmetic math(builder, op->getLoc());
    auto partsOf = [&](Value value) { return lookup(replicas, value); };
    auto access = dyn_cast<AccessOpInterface>(op);
    if (access && isa<RunOp>(op->getParentOp()) &&
        components.aggregates(access))
      return components.expand(builder, access, Context::Replica,
                               getOperands(op, partsOf));
    if (isa<MergeCallOp>(op))
      return expandMergeCall(builder, op, replicas);

    Value shared;
    if (auto reduction = dyn_cast<AllReduceOp>(op))
      shared = reduce(math, reduction, partsOf(reduction.getValue()));
    else if (auto gather = dyn_cast<AllGatherOp>(op))
      shared = math.concat(partsOf(gather.getValue()),
                           gather.getAxisAttr().getInt());
    if (shared) {
      bind(builder, replicas, op->getResult(0), Values(count, shared));
      return success();
    }
    for (unsigned replica = 0; replica < count; ++replica)
      if (failed(localize(builder.clone(*op, replicas[replica]), replica)))
        return failure();
    return success();
  }

  /// Makes one replica's copy of an op speak of that replica.
  LogicalResult localize(Operation *copy, unsigned replica) {
    WalkResult result = copy->walk([&](Operation *op) -> WalkResult {
      if (auto access = dyn_cast<AccessOpInterface>(op))
        components.localize(access, replica);
      if (isa<ReplicaIdOp, NumReplicasOp>(op))
        numbers.emplace_back(op, isa<ReplicaIdOp>(op) ? replica : count);
      return checkForeign(op, Context::Replica);
    });
    return failure(result.wasInterrupted());
  }

  LogicalResult expandMergeCall(OpBuilder &builder, Operation *op,
                                Replicas &replicas) {
    // The body can use only constants of the replica, so any replica's will do.
    IRMapping first = replicas[0];
    auto copy = cast<MergeCallOp>(builder.clone(*op, first));
    for (auto [argument, input] :
         llvm::zip(copy.getBody()->getArguments(), op->getOperands()))
      parts[argument] = lookup(replicas, input);
    finished.push_back(copy);
    if (failed(expandAcross(copy)))
      return failure();
    for (auto [result, yielded] :
         llvm::zip(op->getResults(), copy.getBody()->back().getOperands()))
      bind(builder, replicas, result, getParts(yielded));
    return success();
  }

  const Components &components;
  unsigned count;
  /// Each replica's copies of dv.replica_id and dv.num_replicas, with their
  /// values. The replicas' maps refer to them until the end.
  SmallVector<std::pair<Operation *, unsigned>> numbers;
  DenseMap<Value, Values> parts;
  SmallVector<Operation *> finished;
};

struct ExpandReplicas : dv::impl::ExpandReplicasPassBase<ExpandReplicas> {
  using Base::Base;

  void runOnOperation() override {
    constexpr unsigned kMaxReplicas = 4096;
    ModuleOp module = getOperation();
    if (replicas < 1 || replicas > kMaxReplicas) {
      emitError(UnknownLoc::get(&getContext()))
          << "the number of replicas must be from 1 to " << kMaxReplicas;
      return signalPassFailure();
    }
    if (!hasContexts(module))
      return markAllAnalysesPreserved();
    if (replicas == 1)
      warnOfCollapse(module);
    FailureOr<Components> components = Components::create(module, replicas);
    if (failed(components))
      return signalPassFailure();
    for (auto function : module.getOps<FunctionOpInterface>()) {
      Expander expander(*components, replicas);
      if (failed(expander.expandFunction(function)))
        return signalPassFailure();
    }
  }

  /// Sums over the replicas mean the same with one. These do not.
  static void warnOfCollapse(ModuleOp module) {
    SymbolTable symbols(module);
    Uniformity uniformity(module);
    module.walk([&](Operation *op) {
      if (isa<ReplicaIdOp>(op) && !op->use_empty())
        emitWarning(op->getLoc(),
                    "with one replica this is always 0, so what other replicas "
                    "did with it no longer happens (W3)");
      if (!isa<AccessOpInterface>(op) || !mayWrite(op) ||
          getEnclosingContext(op) != Context::Replica)
        return;
      auto variable = symbols.lookup<VariableOp>(getResourceName(op));
      if (variable.getAggregation() != Aggregation::Sum &&
          variable.isOnRead() && !uniformity.isUniform(op))
        emitWarning(op->getLoc())
            << "'" << variable.getName() << "' held a statistic of each "
            << "replica's share; with one it describes the whole batch (W3)";
    });
  }
};

} // namespace
