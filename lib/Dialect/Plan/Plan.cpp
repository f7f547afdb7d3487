// The plan dialect: the host program that the runtime interprets.

#include "dv/Dialect/Plan.h"

#include "dv/Dialect/Versioning.h"

#include "mlir/IR/DialectImplementation.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace dv::plan;

#include "dv/Dialect/PlanDialect.cpp.inc"
#include "dv/Dialect/PlanEnums.cpp.inc"
#include "dv/Dialect/PlanInterfaces.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "dv/Dialect/PlanAttrs.cpp.inc"
#define GET_OP_CLASSES
#include "dv/Dialect/PlanOps.cpp.inc"

void PlanDialect::initialize() {
  addInterfaces<Versioning>();
  addAttributes<DeviceAttr, GuardAttr, ScheduleAttr, TargetAttr>();
  addOperations<
#define GET_OP_LIST
#include "dv/Dialect/PlanOps.cpp.inc"
      >();
}

bool dv::plan::isOnDevice(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor && isa_and_present<DeviceAttr>(tensor.getEncoding());
}

RankedTensorType dv::plan::moveType(Type type, bool toDevice) {
  return cast<RankedTensorType>(type).cloneWithEncoding(
      toDevice ? DeviceAttr::get(type.getContext()) : Attribute());
}

static constexpr std::array<StringLiteral, 5> kPhaseNames = {
    "graph", "lowered", "core", "scheduled", "plan"};

StringRef dv::plan::getName(Phase phase) {
  return kPhaseNames[llvm::to_underlying(phase)];
}

std::optional<Phase> dv::plan::findPhase(StringRef name) {
  const auto *found = llvm::find(kPhaseNames, name);
  if (found == kPhaseNames.end())
    return std::nullopt;
  return static_cast<Phase>(found - kPhaseNames.begin());
}

Phase dv::plan::getPhase(ModuleOp module) {
  auto name = module->getAttrOfType<StringAttr>(kPhaseAttr);
  return name ? findPhase(name).value_or(Phase::Graph) : Phase::Graph;
}

LogicalResult PlanDialect::verifyOperationAttribute(Operation *op,
                                                    NamedAttribute attribute) {
  Attribute value = attribute.getValue();
  auto text = dyn_cast<StringAttr>(value);
  bool fits = llvm::StringSwitch<bool>(attribute.getName())
                  .Case(kTargetAttr, isa<TargetAttr>(value))
                  .Case(kPhaseAttr, text && findPhase(text))
                  .Case(kIndependentRowsAttr, isa<UnitAttr>(value))
                  .Case(kGridAttr, isa<DenseI64ArrayAttr>(value))
                  .Default(false);
  if (!fits)
    return op->emitOpError("cannot have ")
           << attribute.getName() << " = " << value;
  return success();
}

LogicalResult CallOp::verify() {
  if (llvm::any_of(getOperandTypes(), isOnDevice) ||
      llvm::any_of(getResultTypes(), isOnDevice))
    return emitOpError("runs on the host; add a plan.transfer");
  return success();
}

void CallOp::getEffects(
    SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  if (!getStateful())
    return;
  effects.emplace_back(MemoryEffects::Read::get());
  effects.emplace_back(MemoryEffects::Write::get());
}

LogicalResult TransferOp::verify() {
  RankedTensorType from = getInput().getType();
  if (isHostOnly(from))
    return emitOpError("cannot put ")
           << from.getElementType() << " on a device";
  if (getType() != moveType(from, !isOnDevice(from)))
    return emitOpError("changes a tensor's place and nothing else");
  return success();
}
