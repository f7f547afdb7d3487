// --dv-keep-one-replica
//
// A per-replica value or a variable becomes this replica's part. Code outside
// the replicas runs on all of them, and gives the same values on each. The
// tables in docs/dialect.md are the specification, as for Components.cpp.

#include "Components.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/TypeUtilities.h"

namespace dv {
#define GEN_PASS_DEF_KEEPONEREPLICAPASS
#include "dv/Transforms/Passes.h.inc"
} // namespace dv

using namespace mlir;
using namespace dv;

namespace {

/// Emits collectives before an op.
class Exchange {
public:
  Exchange(Operation *op, unsigned count)
      : builder(op), math(builder, op->getLoc()), loc(op->getLoc()),
        count(count) {}

  Value getId() { return emit("dv.ReplicaId", {}, builder.getI32Type()); }
  Value takeShare(Value batch) {
    return emit("dv.TakeShare", {batch, getId()}, getElementTypeOrSelf(batch));
  }
  Value gather(Value x, int64_t axis) {
    return emit("dv.AllGather", x, getElementTypeOrSelf(x), axis);
  }
  Value reduce(Reduction reduction, Value x) {
    return math.divide(emit("dv.AllSum", x, getElementTypeOrSelf(x)),
                       reduction == Reduction::Mean ? count : 1);
  }
  Value takeFrom(Value x, int64_t replica) {
    return pick(gather(math.apply("ExpandDims", {x, math.int32(0)}), 0),
                math.int32(replica));
  }
  Value pick(Value rows, Value row) {
    return math.apply("GatherV2", {rows, row, math.int32(0)});
  }

  /// Moves `op` into a branch that only one replica takes.
  void confine(Operation *op, int64_t replica) {
    Value isOwn = math.apply("Equal", {getId(), math.int32(replica)},
                             builder.getI1Type());
    auto branch = scf::IfOp::create(
        builder, loc,
        graph::TruthOp::create(builder, loc, builder.getI1Type(), isOwn),
        false);
    op->moveBefore(branch.thenYield());
  }

  OpBuilder builder;
  Arithmetic math;
  Location loc;
  unsigned count;

private:
  Value emit(StringRef kind, ValueRange operands, Type element,
             int64_t axis = 0) {
    return graph::createNode(builder, loc, kind,
                             UnrankedTensorType::get(element), operands,
                             {{"axis", builder.getI64IntegerAttr(axis)},
                              {"replicas", builder.getI64IntegerAttr(count)}});
  }
};

class Localizer {
public:
  Localizer(ModuleOp module, unsigned count)
      : module(module), symbols(module), count(count) {}

  LogicalResult run() {
    SmallVector<std::pair<Operation *, Context>> ops;
    module.walk(
        [&](Operation *op) { ops.emplace_back(op, getEnclosingContext(op)); });
    for (auto [op, context] : ops)
      if (failed(survey(op, context)))
        return failure();
    for (auto [op, context] : ops) {
      auto access = dyn_cast<AccessOpInterface>(op);
      if (failed(access ? localize(access, context) : localize(op)))
        return failure();
    }
    for (VariableOp variable : distributed)
      if (failed(makeComponent(variable, count)))
        return failure();
    return success();
  }

private:
  static bool isSum(VariableOp variable) {
    return variable.isOnRead() && variable.getAggregation() == Aggregation::Sum;
  }

  static bool aggregates(AccessOpInterface access, VariableOp variable,
                         Context context) {
    return context == Context::Replica && mayWrite(access) &&
           !access.getComponentAttr() && !variable.isOnRead() &&
           variable.getAggregation() != Aggregation::None;
  }

  /// Notes how variables are used, and drops the per-replica types.
  LogicalResult survey(Operation *op, Context context) {
    auto isPerReplica = llvm::IsaPred<PerReplicaType>;
    if (context != Context::Plain && isa<CallOpInterface, HandleOp>(op))
      return op->emitError(
          "is inside a context, and hides its variables from the replicas; "
          "run --inline first, or use one replica");
    if (auto variable = dyn_cast_if_present<VariableOp>(
            isa<AccessOpInterface>(op) ? symbols.lookup(getResourceName(op))
                                       : nullptr);
        variable && context != Context::Plain) {
      distributed.insert(variable);
      if (mayWrite(op) &&
          !aggregates(cast<AccessOpInterface>(op), variable, context))
        mayDiffer.insert(variable);
    }
    if (!isa<DVDialect>(op->getDialect()) &&
        llvm::any_of(op->getResultTypes(), isPerReplica))
      return op->emitError("cannot carry a per-replica value; reduce it first, "
                           "or use dv.component");
    for (Value value : op->getResults())
      if (isPerReplica(value.getType()))
        value.setType(getComponentType(value.getType()));
    if (isa<MergeCallOp>(op))
      for (Value value : op->getRegion(0).getArguments())
        value.setType(getComponentType(value.getType()));
    return success();
  }

  template <typename Op>
  static Value reduce(Exchange &x, Op op, Value part) {
    if (Type type = op.getType().getElementType();
        getElementTypeOrSelf(part) != type)
      part = x.math.apply("Cast", part, type);
    if (!op.getAxis())
      return x.reduce(op.getReduction(), part);
    int64_t axis = op.getAxisAttr().getInt();
    return x.math.apply(op.getReduction() == Reduction::Sum ? "Sum" : "Mean",
                        {x.gather(part, axis), x.math.int32(axis)});
  }

  /// An input that is only ever split is given to each replica as its share.
  static Value split(Exchange &x, SplitOp op) {
    auto input = dyn_cast<BlockArgument>(op.getValue());
    auto function =
        input ? dyn_cast<func::FuncOp>(input.getOwner()->getParentOp())
              : nullptr;
    auto type = dyn_cast<RankedTensorType>(op.getValue().getType());
    if (!function || !input.hasOneUse() || !type || type.getRank() == 0 ||
        !type.isDynamicDim(0))
      return x.takeShare(op.getValue());
    function.setArgAttr(input.getArgNumber(), kShareAttr,
                        x.builder.getUnitAttr());
    return input;
  }

  static void inlineBody(Exchange &x, Operation *op) {
    Block &body = op->getRegion(0).front();
    for (auto [argument, input] :
         llvm::zip(body.getArguments(), op->getOperands()))
      x.math.replace(argument, input);
    op->getBlock()->getOperations().splice(op->getIterator(),
                                           body.getOperations(), body.begin(),
                                           body.back().getIterator());
    for (auto [result, yielded] :
         llvm::zip(op->getResults(), body.back().getOperands()))
      x.math.replace(result, yielded);
    op->erase();
  }

  LogicalResult localize(Operation *op) const {
    if (op == module)
      return success();
    Exchange x(op, count);
    if (isa<ScopeOp, RunOp, UpdateOp, MergeCallOp>(op)) {
      inlineBody(x, op);
      return success();
    }
    if (isa<DistributeOp>(op) && op->getNumOperands() != count)
      return op->emitError("has values for ")
             << op->getNumOperands() << " replicas, not " << count;
    if (auto component = dyn_cast<ComponentOp>(op);
        component && component.getReplica() >= count)
      return op->emitError("there is no replica ")
             << component.getReplica() << " of " << count;
    // The ops' own accessors would expect the types that have been dropped.
    auto input = [&] { return op->getOperand(0); };
    Value value =
        TypeSwitch<Operation *, Value>(op)
            .Case([&](DistributeOp) {
              return x.pick(x.math.apply("Pack", op->getOperands()), x.getId());
            })
            .Case([&](SplitOp op) { return split(x, op); })
            .Case([&](ComponentOp op) {
              return x.takeFrom(input(), op.getReplicaAttr().getInt());
            })
            .Case<ReduceOp, AllReduceOp>(
                [&](auto op) { return reduce(x, op, input()); })
            .Case<GatherOp, AllGatherOp>([&](auto op) {
              return x.gather(input(), op.getAxisAttr().getInt());
            })
            .Case([&](ReplicaIdOp) { return x.getId(); })
            .Case([&](NumReplicasOp) { return x.math.int32(count); })
            .Default(Value());
    if (value) {
      x.math.replace(op->getResult(0), value);
      op->erase();
    }
    return success();
  }

  /// The one value that a checkpoint would hold.
  FailureOr<Value> readWhole(Exchange &x, VariableOp variable) const {
    if (variable.isOnRead() && variable.getAggregation() == Aggregation::None)
      return emitError(
          x.loc, "cannot combine the components of an on_read variable with no "
                 "aggregation; give it one, or read it in dv.run (V7)");
    Value own = ReadOp::create(x.builder, x.loc, variable);
    std::optional<Reduction> reduction =
        symbolizeReduction(stringifyEnum(variable.getAggregation()));
    if (variable.isOnRead() && reduction)
      return x.reduce(*reduction, own);
    return mayDiffer.contains(variable) ? x.takeFrom(own, 0) : own;
  }

  static void combineOperands(Exchange &x, Operation *write,
                              Aggregation aggregation) {
    for (OpOperand &operand : write->getOpOperands())
      operand.set(aggregation == Aggregation::OnlyFirstReplica
                      ? x.takeFrom(operand.get(), 0)
                  : isa<ScatterOp>(write)
                      ? x.gather(operand.get(), 0)
                      : x.reduce(Reduction::Sum, operand.get()));
    if (aggregation == Aggregation::Mean)
      write->setOperand(0, x.math.divide(write->getOperand(0), x.count));
  }

  LogicalResult localize(AccessOpInterface access, Context context) const {
    auto variable = symbols.lookup<VariableOp>(getResourceName(access));
    if (!distributed.contains(variable))
      return success();
    Exchange x(access, count);
    IntegerAttr component = access.getComponentAttr();
    if (aggregates(access, variable, context))
      combineOperands(x, access, variable.getAggregation());
    access.setComponentAttr(nullptr);
    if (context == Context::Replica || context == Context::Update)
      return success();
    if (component && component.getInt() >= count)
      return access.emitError("there is no component ")
             << component.getInt() << " of " << count;

    if (isa<ReadOp>(access)) {
      FailureOr<Value> value =
          component ? x.takeFrom(ReadOp::create(x.builder, x.loc, variable),
                                 component.getInt())
                    : readWhole(x, variable);
      if (failed(value))
        return failure();
      x.math.replace(access->getResult(0), *value);
      access->erase();
    } else if (component) {
      x.confine(access, component.getInt());
    } else if (isa<AssignOp>(access)) {
      access->setOperand(
          0, x.math.divide(access->getOperand(0), isSum(variable) ? count : 1));
    } else if (context == Context::Plain) {
      return updateWhole(x, access, variable);
    }
    return success();
  }

  /// Outside every scope, an update acts on the one value.
  LogicalResult updateWhole(Exchange &x, Operation *write,
                            VariableOp variable) const {
    if (isSum(variable) && isa<AssignAddOp, AssignSubOp>(write)) {
      x.confine(write, 0);
      return success();
    }
    FailureOr<Value> whole = readWhole(x, variable);
    if (failed(whole))
      return failure();
    AssignOp::create(x.builder, x.loc, variable, *whole);
    x.builder.setInsertionPointAfter(write);
    if (isSum(variable))
      AssignOp::create(
          x.builder, x.loc, variable,
          x.math.divide(ReadOp::create(x.builder, x.loc, variable), count));
    return success();
  }

  ModuleOp module;
  SymbolTable symbols;
  unsigned count;
  /// The variables that some context uses, and those with unequal components.
  SetVector<VariableOp> distributed;
  DenseSet<VariableOp> mayDiffer;
};

struct KeepOneReplica : dv::impl::KeepOneReplicaPassBase<KeepOneReplica> {
  using Base::Base;

  void runOnOperation() override {
    if (replicas < 2) {
      getOperation().emitError(
          "needs at least 2 replicas; for 1 use --dv-expand-replicas");
      return signalPassFailure();
    }
    if (failed(Localizer(getOperation(), replicas).run()))
      signalPassFailure();
  }
};

} // namespace
