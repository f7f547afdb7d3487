// Verifies variables and their accesses. A number such as (V3) is a constraint
// in docs/dialect.md.

#include "DVSupport.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace dv;

VariableOp dv::addVariable(SymbolTable &symbols, Location loc,
                           const Twine &name, Type type, TypedAttr initial) {
  OpBuilder builder(loc.getContext());
  auto variable =
      VariableOp::create(builder, loc, name.str(), cast<TensorType>(type),
                         initial, Synchronization::OnWrite, Aggregation::None);
  symbols.insert(variable);
  return variable;
}

StringAttr dv::getResourceName(Operation *op) {
  if (auto access = dyn_cast<AccessOpInterface>(op))
    return access.getVariableAttr().getAttr();
  auto handle = dyn_cast<HandleOp>(op);
  return handle ? handle.getResourceAttr().getAttr() : nullptr;
}

IntegerAttr dv::getComponent(Operation *op) {
  if (auto access = dyn_cast<AccessOpInterface>(op))
    return access.getComponentAttr();
  auto handle = dyn_cast<HandleOp>(op);
  return handle ? handle.getComponentAttr() : nullptr;
}

void dv::setComponent(Operation *op, std::optional<int64_t> component) {
  IntegerAttr number;
  if (component)
    number = Builder(op->getContext()).getI64IntegerAttr(*component);
  if (auto handle = dyn_cast<HandleOp>(op))
    handle.setComponentAttr(number);
  else
    cast<AccessOpInterface>(op).setComponentAttr(number);
}

std::optional<Reduction> VariableOp::getReadReduction() {
  if (isOnRead() && getAggregation() == Aggregation::Sum)
    return Reduction::Sum;
  if (isOnRead() && getAggregation() == Aggregation::Mean)
    return Reduction::Mean;
  return std::nullopt;
}

LogicalResult VariableOp::verify() {
  TypedAttr initial = getInitialAttr();
  if (initial &&
      (!isTensorData(initial) || !areCompatible(initial.getType(), getType())))
    return emitOpError("needs an initial value that fits ")
           << getType() << " (V1)";
  return success();
}

static LogicalResult verifyTypes(AccessOpInterface access,
                                 VariableOp variable) {
  Type type =
      getComponentType(isa<ReadOp>(access) ? access->getResult(0).getType()
                                           : access->getOperand(0).getType());
  bool fits =
      isa<ScatterOp, AssignSliceOp>(access)
          ? getElementTypeOrSelf(type) == variable.getType().getElementType()
          : areCompatible(type, variable.getType());
  if (!fits)
    return access.emitOpError()
           << type << " does not fit " << variable.getRef() << ", which is "
           << variable.getType() << " (V1)";
  if (auto scatter = dyn_cast<ScatterOp>(*access)) {
    Type index =
        getComponentType(scatter.getIndices().getType()).getElementType();
    if (!index.isInteger(32) && !index.isInteger(64))
      return access.emitOpError("needs i32 or i64 indices (V1)");
  }
  return success();
}

static LogicalResult verifyComponent(AccessOpInterface access, Context context,
                                     bool perReplica) {
  int64_t component = access.getComponentAttr().getInt();
  bool inReplica = context == Context::Replica || context == Context::Update;
  if (component == kOwnComponent && !inReplica)
    return access.emitOpError("has no component of its own outside dv.run and "
                              "dv.update; move it into one (V2)");
  if (component != kOwnComponent &&
      (component < 0 || context != Context::CrossReplica || perReplica))
    return access.emitOpError("can name a component only across replicas, with "
                              "plain operands; use [own] in a replica (V2)");
  return success();
}

static LogicalResult verifyOnRead(AccessOpInterface access, VariableOp variable,
                                  Context context, bool perReplica) {
  if (isa<ScatterOp, AssignSliceOp>(access))
    return access.emitOpError("cannot update part of the on_read variable ")
           << variable.getRef()
           << "; assign all of it, or make it on_write (V4)";
  if (context != Context::CrossReplica)
    return success();
  Aggregation aggregation = variable.getAggregation();
  if (isa<AssignAddOp, AssignSubOp>(access) && aggregation == Aggregation::Sum)
    return access.emitOpError("across replicas would change the on_read sum ")
           << variable.getRef()
           << " once per replica; do it in dv.run, or use dv.assign (V5)";
  if (perReplica)
    return access.emitOpError("cannot write a per-replica value to the on_read "
                              "variable ")
           << variable.getRef() << " across replicas; write it in dv.run (V6)";
  if (isa<ReadOp>(access) && aggregation == Aggregation::None)
    return access.emitOpError("cannot combine the components of ")
           << variable.getRef()
           << "; give it an aggregation, or read it in dv.run (V7)";
  return success();
}

static LogicalResult verifyOnWrite(AccessOpInterface access,
                                   VariableOp variable, Place place) {
  Aggregation aggregation = variable.getAggregation();
  auto scatter = dyn_cast<ScatterOp>(*access);
  if (scatter &&
      llvm::is_contained({Aggregation::Sum, Aggregation::Mean}, aggregation) &&
      llvm::is_contained(
          {ScatterKind::Min, ScatterKind::Max, ScatterKind::Update},
          scatter.getKind()))
    return access.emitOpError()
           << stringifyEnum(scatter.getKind()) << " cannot be aggregated by "
           << stringifyEnum(aggregation) << "; give " << variable.getRef()
           << " the aggregation none or only_first_replica (V8)";
  if (place.context != Context::Replica || aggregation == Aggregation::None ||
      isa<ReadOp>(access))
    return success();
  if (isa<AssignSliceOp>(access))
    return access.emitOpError("cannot be aggregated; do it across replicas, or "
                              "use dv.scatter (V9)");
  return verifyMeetingPoint(access, place);
}

LogicalResult dv::verifyAccess(AccessOpInterface access,
                               SymbolTableCollection &symbols) {
  auto variable = symbols.lookupNearestSymbolFrom<VariableOp>(
      access, access.getVariableAttr());
  if (!variable)
    return access.emitOpError()
           << access.getVariableAttr() << " is not a variable";
  if (failed(verifyTypes(access, variable)))
    return failure();
  return verifyPlace(access, symbols);
}

LogicalResult dv::verifyAccessAt(AccessOpInterface access, VariableOp variable,
                                 Place place) {
  Context context = place.context;
  bool perReplica =
      llvm::any_of(access->getOperandTypes(), llvm::IsaPred<PerReplicaType>);
  if (perReplica && context != Context::CrossReplica)
    return access.emitOpError(
        "takes a per-replica value only across replicas (R3)");
  IntegerAttr component = access.getComponentAttr();
  if (!variable.hasComponents() &&
      (perReplica || (component && component.getInt() != kOwnComponent)))
    return access.emitOpError("treats the components of ")
           << variable.getRef() << " apart, but it has only one copy (V10)";
  bool isShared = variable.getStorage() == Storage::Shared;
  if (context != Context::Plain && !isShared &&
      variable.getAggregation() == Aggregation::Mean &&
      !isa<FloatType, ComplexType>(variable.getType().getElementType()))
    return access.emitOpError("needs a float type for the mean of ")
           << variable.getRef() << "; use sum or only_first_replica (V3)";
  if (component)
    return verifyComponent(access, context, perReplica);
  if (context == Context::Plain || isShared)
    return success();
  return variable.isOnRead()
             ? verifyOnRead(access, variable, context, perReplica)
             : verifyOnWrite(access, variable, place);
}
