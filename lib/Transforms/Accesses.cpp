// The access table of docs/dialect.md, as a rewrite. Afterwards every access
// names one component, and collectives do all the aggregation. For a variable
// that is `on_write mean`, in a replica:
//
//   dv.assign_sub @w, %x        =>    %mean = dv.all_reduce mean %x
//                                     dv.assign_sub @w[own], %mean
//
// Both ways of removing contexts start from that form, so the table is written
// once.

#include "Replicas.h"

#include "dv/Analysis/Uniformity.h"

using namespace mlir;
using namespace dv;

/// Opens a block in the context `op`, and leaves the builder inside it.
static Block *openBody(OpBuilder &builder, Operation *op,
                       TypeRange arguments = {}) {
  return builder.createBlock(
      &op->getRegion(0), {}, arguments,
      SmallVector<Location>(arguments.size(), op->getLoc()));
}

void dv::resolveRead(ReadOp read, VariableOp variable) {
  std::optional<Reduction> reduction = variable.getReadReduction();
  if (!reduction) {
    setComponent(read, 0);
    return;
  }
  OpBuilder builder(read);
  Location loc = read.getLoc();
  auto update = UpdateOp::create(
      builder, loc, PerReplicaType::get(read.getType()), ValueRange());
  Value total = ReduceOp::create(builder, loc, read.getType(), *reduction,
                                 update.getResult(0), nullptr);
  read.replaceAllUsesWith(total);
  openBody(builder, update);
  read->moveBefore(YieldOp::create(builder, loc, read.getResult()));
  setComponent(read, kOwnComponent);
}

/// Replica 0's `value`, given to every replica.
static Value broadcastFirst(OpBuilder &builder, Location loc, Value value) {
  auto merge = MergeCallOp::create(builder, loc, value.getType(), value);
  OpBuilder::InsertionGuard guard(builder);
  Block *body = openBody(builder, merge, PerReplicaType::get(value.getType()));
  Value first = ComponentOp::create(builder, loc, value.getType(),
                                    body->getArgument(0), 0);
  YieldOp::create(builder, loc, first);
  return merge.getResult(0);
}

/// In a replica, every mirror applies the aggregate of the operands.
static LogicalResult
aggregateOperands(Operation *write, Aggregation aggregation, unsigned count) {
  OpBuilder builder(write);
  Location loc = write->getLoc();
  Reduction reduction =
      aggregation == Aggregation::Mean ? Reduction::Mean : Reduction::Sum;
  for (OpOperand &operand : write->getOpOperands()) {
    Value own = operand.get();
    auto type = cast<TensorType>(own.getType());
    if (aggregation == Aggregation::OnlyFirstReplica)
      operand.set(broadcastFirst(builder, loc, own));
    else if (!isa<ScatterOp>(write))
      operand.set(
          AllReduceOp::create(builder, loc, type, reduction, own, nullptr));
    else if (type.hasRank() && type.getRank() == 0)
      return emitError(loc, "the replicas' scatters are joined along their "
                            "first axis, so give this one a vector of indices");
    else
      operand.set(AllGatherOp::create(builder, loc,
                                      getJoinedType(type, 0, count), own, 0));
  }
  if (isa<ScatterOp>(write) && aggregation == Aggregation::Mean)
    write->setOperand(
        0, DivideOp::create(builder, loc, write->getOperand(0), count));
  return success();
}

/// Across replicas, each component applies its part of the operands.
static void writeEachComponent(Operation *write, VariableOp variable,
                               unsigned count) {
  OpBuilder builder(write);
  Location loc = write->getLoc();
  if (variable.getReadReduction() == Reduction::Sum && count > 1)
    write->setOperand(
        0, DivideOp::create(builder, loc, write->getOperand(0), count));
  auto update =
      UpdateOp::create(builder, loc, TypeRange(), write->getOperands());
  SmallVector<Type> types;
  for (Type type : write->getOperandTypes())
    types.push_back(getComponentType(type));
  write->setOperands(openBody(builder, update, types)->getArguments());
  write->moveBefore(YieldOp::create(builder, loc));
  setComponent(write, kOwnComponent);
}

static void localizeAcross(Operation *access, VariableOp variable,
                           unsigned count) {
  if (auto read = dyn_cast<ReadOp>(access))
    resolveRead(read, variable);
  else
    writeEachComponent(access, variable, count);
}

/// Outside every scope, an access acts on the one value that a checkpoint would
/// hold. It gets a scope of its own.
static LogicalResult localizePlain(Operation *access, VariableOp variable,
                                   ScopeOp model, unsigned count) {
  Location loc = access->getLoc();
  if (variable.isOnRead() && variable.getAggregation() == Aggregation::None &&
      !isa<AssignOp>(access))
    return emitError(
        loc, "cannot combine the components of an on_read variable with no "
             "aggregation; give it one, or read it in dv.run (V7)");
  OpBuilder builder(access);
  auto scope = ScopeOp::create(builder, loc, access->getResultTypes(),
                               model.getReplicasAttr());
  access->replaceAllUsesWith(scope);
  openBody(builder, scope);
  access->moveBefore(YieldOp::create(builder, loc, access->getResults()));
  if (isa<ReadOp, AssignOp>(access)) {
    localizeAcross(access, variable, count);
    return success();
  }
  setComponent(access, 0);
  if (variable.getReadReduction() == Reduction::Sum &&
      isa<AssignAddOp, AssignSubOp>(access))
    return success();

  // Component 0 takes the value and is updated. Each then gets its portion.
  builder.setInsertionPoint(access);
  auto before = ReadOp::create(builder, loc, variable);
  setComponent(AssignOp::create(builder, loc, variable, before), 0);
  resolveRead(before, variable);
  builder.setInsertionPointAfter(access);
  auto after = ReadOp::create(builder, loc, variable);
  setComponent(after, 0);
  writeEachComponent(AssignOp::create(builder, loc, variable, after), variable,
                     count);
  return success();
}

static LogicalResult localize(AccessOpInterface access, VariableOp variable,
                              ScopeOp anyScope, unsigned requested) {
  if (access.getComponentAttr())
    return success();
  auto scope = access->getParentOfType<ScopeOp>();
  if (!scope) {
    if (!anyScope || countReplicas(anyScope, requested) == 1)
      return success();
    return localizePlain(access, variable, anyScope,
                         countReplicas(anyScope, requested));
  }
  unsigned count = countReplicas(scope, requested);
  if (!isInReplica(access)) {
    if (variable.hasComponents())
      localizeAcross(access, variable, count);
    return success();
  }
  if (count > 1 && isAggregating(access, variable) &&
      failed(aggregateOperands(access, variable.getAggregation(), count)))
    return failure();
  setComponent(access, kOwnComponent);
  return success();
}

LogicalResult dv::localizeAccesses(ModuleOp module, unsigned requested) {
  SymbolTable symbols(module);
  llvm::MapVector<VariableOp, ScopeOp> distributed = findDistributed(module);
  SmallVector<AccessOpInterface> accesses;
  module.walk([&](AccessOpInterface access) { accesses.push_back(access); });
  for (AccessOpInterface access : accesses) {
    auto variable = symbols.lookup<VariableOp>(getResourceName(access));
    if (failed(localize(access, variable, distributed.lookup(variable),
                        requested)))
      return failure();
  }
  return success();
}
