// --dv-keep-one-replica: leaves the program that each replica runs by itself.
//
// A per-replica value or a variable becomes this replica's part. Code across
// the replicas runs on all of them, and gives the same values on each:
//
//   %ys = dv.run(%x = %xs) {
//     %y = f(%x)                        %y = f(%x)
//     dv.yield %y                  =>
//   }
//   %s = dv.reduce sum %ys              %s = dv.peer_sum %y of 4

#include "Replicas.h"
#include "dv/Analysis/Uniformity.h"

namespace dv {
#define GEN_PASS_DEF_KEEPONEREPLICAPASS
#include "dv/Transforms/Passes.h.inc"
} // namespace dv

using namespace mlir;
using namespace dv;

namespace {

/// Emits, before an op, what this replica needs from the others.
class Exchange {
public:
  Exchange(Operation *op, unsigned count)
      : builder(op), loc(op->getLoc()), count(count) {}

  Value gather(Value value, int64_t axis) {
    Type type = getJoinedType(value.getType(), axis, count);
    return PeerGatherOp::create(builder, loc, type, value, axis, count);
  }

  /// This replica's part of a `dv.reduce` or a `dv.all_reduce`.
  template <typename Op>
  Value reduce(Op op) {
    Value part = convertForReduction(builder, op->getOperand(0), op.getType());
    if (op.getAxis())
      return ReduceAxisOp::create(builder, loc, op.getType(), op.getReduction(),
                                  gather(part, *op.getAxis()), *op.getAxis());
    Value total = PeerSumOp::create(builder, loc, part, count);
    if (op.getReduction() == Reduction::Sum)
      return total;
    return DivideOp::create(builder, loc, total, count);
  }

  /// The `value` that another replica has.
  Value takeFrom(Value value, int64_t replica) {
    return PickOp::create(builder, loc, value.getType(),
                          gather(stack(value, value.getType()), 0),
                          number(replica));
  }

  /// `values[k]`, where k is this replica's number.
  Value select(ValueRange values, Type type) {
    return PickOp::create(builder, loc, type, stack(values, type), getId());
  }

  Value getId() { return PeerIdOp::create(builder, loc, getNumberType()); }
  Value number(int64_t value) {
    return ConstantOp::create(builder, loc, getSplat(getNumberType(), value));
  }

  OpBuilder builder;
  Location loc;
  unsigned count;

private:
  RankedTensorType getNumberType() {
    return RankedTensorType::get({}, builder.getI32Type());
  }

  Value stack(ValueRange values, Type type) {
    if (auto ranked = dyn_cast<RankedTensorType>(type))
      type = RankedTensorType::Builder(ranked).insertDim(std::ssize(values), 0);
    return StackOp::create(builder, loc, type, values);
  }
};

} // namespace

/// Every replica is loaded with the same state, but a saved sum starts as its
/// value and zeros. So the value waits in a variable of its own, and the first
/// call moves it to component 0.
static void startFromStoredSum(VariableOp variable, SymbolTable &symbols) {
  TypedAttr stored = variable.getInitialAttr();
  TypedAttr zeros = getSplat(cast<ShapedType>(stored.getType()), 0);
  if (stored == zeros)
    return;
  Location loc = variable.getLoc();
  VariableOp pending = addVariable(symbols, loc, variable.getName() + "/stored",
                                   stored.getType(), stored);
  pending->moveAfter(variable);
  pending.setStorage(Storage::Identical);
  variable.setInitialAttr(zeros);
  symbols.getOp()->walk([&](ScopeOp scope) {
    WalkResult search = scope.walk([&](AccessOpInterface access) {
      if (access.getVariableAttr() == variable.getRef())
        return WalkResult::interrupt();
      return WalkResult::advance();
    });
    if (!search.wasInterrupted())
      return;
    auto builder = OpBuilder::atBlockBegin(scope.getBody());
    Value value = ReadOp::create(builder, loc, pending);
    setComponent(AssignAddOp::create(builder, loc, variable, value), 0);
    AssignOp::create(builder, loc, pending,
                     ConstantOp::create(builder, loc, zeros));
  });
}

/// An input that is only ever split is given to each replica as its share.
static Value takeShare(Exchange &exchange, Operation *split) {
  Value batch = split->getOperand(0);
  auto input = dyn_cast<BlockArgument>(batch);
  auto function =
      input ? dyn_cast<func::FuncOp>(input.getOwner()->getParentOp()) : nullptr;
  auto type = dyn_cast<RankedTensorType>(batch.getType());
  if (function && input.hasOneUse() && type && type.isDynamicDim(0)) {
    function.setArgAttr(input.getArgNumber(), kShareAttr,
                        exchange.builder.getUnitAttr());
    return input;
  }
  return PeerShardOp::create(exchange.builder, exchange.loc,
                             split->getResult(0).getType(), batch,
                             exchange.count);
}

static void inlineContext(Operation *op) {
  Block &body = op->getRegion(0).front();
  for (auto [argument, input] :
       llvm::zip(body.getArguments(), op->getOperands()))
    argument.replaceAllUsesWith(input);
  moveBodyBefore(body, op);
  op->replaceAllUsesWith(body.back().getOperands());
  op->erase();
}

/// Replaces an op on per-replica values, whose types have been dropped.
static void replaceCollective(Operation *op, unsigned count) {
  Exchange exchange(op, count);
  Value value =
      TypeSwitch<Operation *, Value>(op)
          .Case([&](DistributeOp) {
            return exchange.select(op->getOperands(),
                                   op->getResult(0).getType());
          })
          .Case([&](SplitOp) { return takeShare(exchange, op); })
          .Case([&](ComponentOp part) {
            return exchange.takeFrom(op->getOperand(0),
                                     part.getReplicaAttr().getInt());
          })
          .Case<ReduceOp, AllReduceOp>(
              [&](auto reduction) { return exchange.reduce(reduction); })
          .Case<GatherOp, AllGatherOp>([&](auto gather) {
            return exchange.gather(op->getOperand(0), gather.getAxis());
          })
          .Case([&](ReplicaIdOp) { return exchange.getId(); })
          .Case([&](NumReplicasOp) { return exchange.number(count); })
          .Default(Value());
  if (!value)
    return;
  replaceWithCast(exchange.builder, op->getResult(0), value);
  op->erase();
}

/// Makes an access to component k one to this replica's own.
static void reachComponent(Operation *access, VariableOp variable,
                           int64_t component, unsigned count) {
  Exchange exchange(access, count);
  OpBuilder &builder = exchange.builder;
  Value before = ReadOp::create(builder, exchange.loc, variable);
  if (isa<ReadOp>(access)) {
    replaceWithCast(builder, access->getResult(0),
                    exchange.takeFrom(before, component));
    access->erase();
    return;
  }
  // Every replica writes, and all but one then take the write back.
  builder.setInsertionPointAfter(access);
  Values outcomes(count, before);
  outcomes[component] = ReadOp::create(builder, exchange.loc, variable);
  AssignOp::create(builder, exchange.loc, variable,
                   exchange.select(outcomes, variable.getType()));
}

static LogicalResult checkSeparable(ModuleOp module, unsigned count) {
  SymbolTable symbols(module);
  WalkResult result = module.walk([&](Operation *op) -> WalkResult {
    if (auto scope = dyn_cast<ScopeOp>(op);
        scope && countReplicas(scope, count) != count)
      return op->emitError("has ")
             << *scope.getReplicas() << " replicas, not " << count;
    StringAttr name = getResourceName(op);
    auto variable = name ? symbols.lookup<VariableOp>(name) : nullptr;
    if (!variable || getEnclosingContext(op) == Context::Plain)
      return WalkResult::advance();
    if (isa<HandleOp>(op))
      return op->emitError("hides its variable from the replicas; use "
                           "--dv-expand-replicas");
    if (variable.getStorage() == Storage::Shared && mayWrite(op) &&
        isInReplica(op))
      return emitError(op->getLoc())
             << "every replica writes the one copy of '" << name.strref()
             << "', which separate replicas cannot do; create it under the "
                "strategy, or leave --replicas out";
    return WalkResult::advance();
  });
  return failure(result.wasInterrupted());
}

static LogicalResult keepOneReplica(ModuleOp module, unsigned count) {
  if (failed(checkRemovable(module, count)) ||
      failed(checkSeparable(module, count)))
    return failure();
  SymbolTable symbols(module);
  if (failed(localizeAccesses(module, count)))
    return failure();
  llvm::MapVector<VariableOp, Operation *> divergent = findDivergent(module);
  for (auto [variable, scope] : findDistributed(module)) {
    if (startsUnevenly(variable, scope) && !isHostOnly(variable.getType())) {
      startFromStoredSum(variable, symbols);
    } else {
      FailureOr<TypedAttr> restored = restoreComponent(variable, count);
      if (failed(restored))
        return failure();
      variable.setInitialAttr(*restored);
    }
    clearPolicy(variable);
  }
  for (VariableOp variable : module.getOps<VariableOp>())
    variable.removeStorageAttr();

  SmallVector<Operation *> ops;
  module.walk([&](Operation *op) { ops.push_back(op); });
  for (Operation *op : ops) {
    Values values(op->getResults());
    if (isa<MergeCallOp>(op))
      llvm::append_range(values, op->getRegion(0).getArguments());
    for (Value value : values)
      if (isa<PerReplicaType>(value.getType()))
        value.setType(getComponentType(value.getType()));
  }
  for (Operation *op : ops) {
    if (isa<ScopeOp, RunOp, UpdateOp, MergeCallOp>(op)) {
      inlineContext(op);
    } else if (IntegerAttr component = getComponent(op)) {
      setComponent(op, std::nullopt);
      auto variable = symbols.lookup<VariableOp>(getResourceName(op));
      if (component.getInt() != kOwnComponent && divergent.contains(variable))
        reachComponent(op, variable, component.getInt(), count);
    } else {
      replaceCollective(op, count);
    }
  }
  return success();
}

namespace {

struct KeepOneReplica : dv::impl::KeepOneReplicaPassBase<KeepOneReplica> {
  using Base::Base;

  void runOnOperation() override {
    if (replicas < 2) {
      getOperation().emitError(
          "needs at least 2 replicas; for 1 use --dv-expand-replicas");
      return signalPassFailure();
    }
    if (failed(keepOneReplica(getOperation(), replicas)))
      signalPassFailure();
  }
};

} // namespace
