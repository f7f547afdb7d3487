// --dv-expand-replicas: unrolls the replicas into one sequential program.
//
// Each op of a replica is repeated N times before the next one is, so the
// replicas stay in lockstep and a collective finds all its operands ready:
//
//   dv.run(%x = %xs) {                  %y0 = f(%x0)
//     %y = f(%x)                        %y1 = f(%x1)
//     %s = dv.all_reduce sum %y    =>   %s = dv.combine sum %y0, %y1
//     dv.assign @v[own], %s             dv.assign @v, %s
//   }                                   dv.assign @"v/replica_1", %s

#include "Replicas.h"
#include "dv/Analysis/Uniformity.h"

#include "mlir/IR/IRMapping.h"

namespace dv {
#define GEN_PASS_DEF_EXPANDREPLICASPASS
#include "dv/Transforms/Passes.h.inc"
} // namespace dv

using namespace mlir;
using namespace dv;

static Value concatenate(OpBuilder &builder, Location loc, ValueRange parts,
                         int64_t axis) {
  if (parts.size() == 1)
    return parts[0];
  Type type = getJoinedType(parts[0].getType(), axis, std::ssize(parts));
  return ConcatOp::create(builder, loc, type, parts, axis);
}

/// The result of a `dv.reduce` or a `dv.all_reduce` of `parts`.
template <typename Op>
static Value reduce(OpBuilder &builder, Op op, Values parts) {
  for (Value &part : parts)
    part = convertForReduction(builder, part, op.getType());
  if (!op.getAxis()) {
    if (parts.size() == 1)
      return parts[0];
    return CombineOp::create(builder, op.getLoc(), op.getReduction(), parts);
  }
  // Joining first weighs uneven and empty batches correctly.
  int64_t axis = op.getAxisAttr().getInt();
  return ReduceAxisOp::create(
      builder, op.getLoc(), op.getType(), op.getReduction(),
      concatenate(builder, op.getLoc(), parts, axis), axis);
}

namespace {

/// The ordinary variables that stand for the components of distributed ones.
class Components {
public:
  explicit Components(ModuleOp module) : module(module), symbols(module) {}

  /// Call this while the accesses still show which variables are written.
  LogicalResult plan(unsigned requested) {
    DenseSet<StringAttr> written;
    module.walk([&](Operation *op) {
      if (mayWrite(op))
        written.insert(getResourceName(op));
    });
    for (auto [variable, scope] : findDistributed(module)) {
      unsigned count = countReplicas(scope, requested);
      // Mirrors that nothing writes, such as weights, need only one copy.
      bool isReadOnlyMirror =
          !variable.isOnRead() && !written.contains(variable.getSymNameAttr());
      if (count == 1 || isReadOnlyMirror)
        continue;
      if (failed(split(variable, scope, count)))
        return failure();
    }
    return success();
  }

  /// Points an access or a handle at the variable of a replica's component.
  void select(Operation *op, unsigned replica) const {
    setComponent(op, std::nullopt);
    auto found = parts.find(getResourceName(op));
    if (found == parts.end())
      return;
    VariableOp part = found->second[replica];
    if (auto handle = dyn_cast<HandleOp>(op))
      handle.setResourceAttr(part.getRef());
    else
      cast<AccessOpInterface>(op).setVariableAttr(part.getRef());
  }

  /// Whether `op` writes an `identical` variable, and so must run only once.
  bool runsOnce(Operation *op) const {
    WalkResult search = op->walk([&](AccessOpInterface access) {
      auto variable = symbols.lookup<VariableOp>(getResourceName(access));
      if (mayWrite(access) && variable.getStorage() == Storage::Identical)
        return WalkResult::interrupt();
      return WalkResult::advance();
    });
    return search.wasInterrupted();
  }

  /// Makes ordinary variables of the components, and drops the unused ones.
  void finish() {
    for (VariableOp variable : module.getOps<VariableOp>()) {
      variable.removeStorageAttr();
      if (parts.contains(variable.getSymNameAttr()))
        clearPolicy(variable);
    }
    if (!optional.empty())
      eraseDeadCode(module, [&](VariableOp variable) {
        return !optional.contains(variable);
      });
  }

private:
  LogicalResult split(VariableOp variable, ScopeOp scope, unsigned count) {
    TypedAttr others;
    if (startsUnevenly(variable, scope)) {
      if (isHostOnly(variable.getType()))
        return emitError(variable.getLoc())
               << "'" << variable.getName()
               << "' is a sum, so it needs numbers";
      others =
          getSplat(cast<ShapedType>(variable.getInitialAttr().getType()), 0);
    } else {
      FailureOr<TypedAttr> restored = restoreComponent(variable, count);
      if (failed(restored))
        return failure();
      others = *restored;
      variable.setInitialAttr(others);
    }
    SmallVector<VariableOp> &all = parts[variable.getSymNameAttr()];
    all.push_back(variable);
    for (unsigned k = 1; k < count; ++k) {
      VariableOp part = addVariable(symbols, variable.getLoc(),
                                    variable.getName() + "/replica_" + Twine(k),
                                    variable.getType(), others);
      part->moveAfter(all.back());
      if (Attribute scratch = variable->getAttr(kScratchAttr))
        part->setAttr(kScratchAttr, scratch);
      all.push_back(part);
      if (scope.getReplicas() && !variable.getReadReduction())
        optional.insert(part);
    }
    return success();
  }

  ModuleOp module;
  SymbolTable symbols;
  DenseMap<StringAttr, SmallVector<VariableOp>> parts;
  /// The components of saved steps that no checkpoint would hold. They stay
  /// only if something reads them.
  DenseSet<VariableOp> optional;
};

/// Expands one scope. Code across the replicas is rewritten in place, and code
/// inside them is copied.
class Expander {
public:
  Expander(const Components &components, unsigned count)
      : components(components), count(count) {}

  void expand(ScopeOp scope) {
    expandAcross(scope.getRegion());
    moveBodyBefore(*scope.getBody(), scope);
    scope->replaceAllUsesWith(scope.getBody()->back().getOperands());
    finished.push_back(scope);
    for (auto [op, number] : numbers) {
      OpBuilder builder(op);
      auto type = cast<ShapedType>(op->getResult(0).getType());
      op->replaceAllUsesWith(
          ConstantOp::create(builder, op->getLoc(), getSplat(type, number)));
      op->erase();
    }
    for (Operation *op : finished)
      op->dropAllReferences();
    for (Operation *op : finished)
      op->erase();
  }

private:
  /// For each replica, its copies of the values of a body.
  using Replicas = SmallVector<IRMapping>;

  /// Each replica's view of a value from across the replicas.
  Values getParts(Value value) const {
    if (isa<PerReplicaType>(value.getType()))
      return parts.at(value);
    return Values(count, value);
  }

  static Values lookup(const Replicas &replicas, Value value) {
    return llvm::map_to_vector(replicas, [&](const IRMapping &map) {
      return map.lookupOrDefault(value);
    });
  }

  static void bind(Replicas &replicas, Value value, const Values &copies) {
    for (auto [map, copy] : llvm::zip(replicas, copies))
      map.map(value, copy);
  }

  void expandAcross(Region &region) {
    for (Block &block : region)
      for (Operation &op : llvm::make_early_inc_range(block))
        expandAcross(&op);
  }

  void expandAcross(Operation *op) {
    OpBuilder builder(op);
    if (IntegerAttr component = getComponent(op)) {
      components.select(op, component.getInt());
      return;
    }
    if (isa<NumReplicasOp>(op)) {
      numbers.emplace_back(op, count);
      return;
    }
    if (isa<RunOp, UpdateOp>(op)) {
      unroll(builder, op);
    } else if (auto distribute = dyn_cast<DistributeOp>(op)) {
      for (Value value : distribute.getValues())
        parts[distribute].push_back(graph::castTo(
            builder, value, getComponentType(distribute.getType())));
    } else if (auto split = dyn_cast<SplitOp>(op)) {
      for (unsigned k = 0; k < count; ++k)
        parts[split].push_back(takeShard(builder, split, k));
    } else if (auto component = dyn_cast<ComponentOp>(op)) {
      replaceWithCast(builder, component,
                      getParts(component.getValue())[component.getReplica()]);
    } else if (auto reduction = dyn_cast<ReduceOp>(op)) {
      replaceWithCast(
          builder, reduction,
          reduce(builder, reduction, getParts(reduction.getValue())));
    } else if (auto gather = dyn_cast<GatherOp>(op)) {
      replaceWithCast(builder, gather,
                      concatenate(builder, op->getLoc(),
                                  getParts(gather.getValue()),
                                  gather.getAxisAttr().getInt()));
    } else {
      for (Region &region : op->getRegions())
        expandAcross(region);
      return;
    }
    finished.push_back(op);
  }

  Value takeShard(OpBuilder &builder, SplitOp split, unsigned replica) const {
    TensorType type = getComponentType(split.getType());
    if (count == 1)
      return graph::castTo(builder, split.getValue(), type);
    return ShardOp::create(builder, split.getLoc(), type, split.getValue(),
                           replica, count);
  }

  void unroll(OpBuilder &builder, Operation *run) {
    Block &body = run->getRegion(0).front();
    Replicas replicas(count);
    for (auto [argument, input] :
         llvm::zip(body.getArguments(), run->getOperands()))
      bind(replicas, argument, getParts(input));
    for (Operation &op : body.without_terminator())
      expandInside(builder, &op, replicas);
    for (auto [result, yielded] :
         llvm::zip(run->getResults(), body.back().getOperands()))
      parts[result] = lookup(replicas, yielded);
  }

  void expandInside(OpBuilder &builder, Operation *op, Replicas &replicas) {
    auto giveToAll = [&](Value result, Value value) {
      value = graph::castTo(builder, value, result.getType());
      bind(replicas, result, Values(count, value));
    };
    if (auto merge = dyn_cast<MergeCallOp>(op)) {
      expandMergeCall(builder, merge, replicas);
    } else if (auto reduction = dyn_cast<AllReduceOp>(op)) {
      giveToAll(reduction, reduce(builder, reduction,
                                  lookup(replicas, reduction.getValue())));
    } else if (auto gather = dyn_cast<AllGatherOp>(op)) {
      giveToAll(gather, concatenate(builder, op->getLoc(),
                                    lookup(replicas, gather.getValue()),
                                    gather.getAxisAttr().getInt()));
    } else if (components.runsOnce(op)) {
      Operation *copy = copyFor(builder, op, replicas[0], 0);
      for (auto [result, value] :
           llvm::zip(op->getResults(), copy->getResults()))
        giveToAll(result, value);
    } else {
      for (unsigned replica = 0; replica < count; ++replica)
        copyFor(builder, op, replicas[replica], replica);
    }
  }

  Operation *copyFor(OpBuilder &builder, Operation *op, IRMapping &values,
                     unsigned replica) {
    Operation *copy = builder.clone(*op, values);
    copy->walk([&](Operation *inner) {
      if (IntegerAttr component = getComponent(inner)) {
        bool isOwn = component.getInt() == kOwnComponent;
        components.select(inner, isOwn ? replica : component.getInt());
      } else if (isa<ReplicaIdOp>(inner)) {
        numbers.emplace_back(inner, replica);
      } else if (isa<NumReplicasOp>(inner)) {
        numbers.emplace_back(inner, count);
      }
    });
    return copy;
  }

  void expandMergeCall(OpBuilder &builder, MergeCallOp merge,
                       Replicas &replicas) {
    // What the body uses from the replica is the same in all of them (R3).
    IRMapping first = replicas[0];
    auto copy = cast<MergeCallOp>(builder.clone(*merge, first));
    Block &body = *copy.getBody();
    for (auto [argument, input] :
         llvm::zip(body.getArguments(), merge.getInputs()))
      parts[argument] = lookup(replicas, input);
    expandAcross(copy.getRegion());
    moveBodyBefore(body, copy);
    finished.push_back(copy);
    for (auto [result, yielded] :
         llvm::zip(merge.getResults(), body.back().getOperands()))
      bind(replicas, result, getParts(yielded));
  }

  const Components &components;
  unsigned count;
  DenseMap<Value, Values> parts;
  /// The copies of dv.replica_id and dv.num_replicas, with their values. These
  /// and the finished ops stay until the end, since the maps refer to them.
  SmallVector<std::pair<Operation *, unsigned>> numbers;
  SmallVector<Operation *> finished;
};

} // namespace

/// Warns of what changes its meaning when there is only one replica (W3).
static void warnOfCollapse(ModuleOp module, ArrayRef<ScopeOp> scopes) {
  SymbolTable symbols(module);
  Uniformity uniformity(module);
  auto check = [&](Operation *op) {
    if (isa<ReplicaIdOp>(op) && !op->use_empty())
      emitWarning(op->getLoc(),
                  "with one replica this is always 0, so what other replicas "
                  "did with it no longer happens (W3)");
    if (!isa<AccessOpInterface>(op) || !mayWrite(op) ||
        getEnclosingContext(op) != Context::Replica)
      return;
    auto variable = symbols.lookup<VariableOp>(getResourceName(op));
    if (variable.getAggregation() != Aggregation::Sum && variable.isOnRead() &&
        !uniformity.isUniform(op))
      emitWarning(op->getLoc())
          << "'" << variable.getName() << "' held a statistic of each "
          << "replica's share; with one it describes the whole batch (W3)";
  };
  for (ScopeOp scope : scopes)
    if (!scope.getReplicas())
      scope.walk(check);
}

static SmallVector<ScopeOp> findScopes(ModuleOp module) {
  SmallVector<ScopeOp> scopes;
  module.walk([&](ScopeOp scope) { scopes.push_back(scope); });
  return scopes;
}

namespace {

struct ExpandReplicas : dv::impl::ExpandReplicasPassBase<ExpandReplicas> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    if (failed(checkRemovable(module, replicas)))
      return signalPassFailure();
    if (replicas == 1)
      warnOfCollapse(module, findScopes(module));
    Components components(module);
    if (failed(components.plan(replicas)) ||
        failed(localizeAccesses(module, replicas)))
      return signalPassFailure();
    for (ScopeOp scope : findScopes(module))
      Expander(components, countReplicas(scope, replicas)).expand(scope);
    components.finish();
  }
};

} // namespace
