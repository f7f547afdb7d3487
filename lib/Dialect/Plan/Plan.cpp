// The plan dialect: the host program that the runtime interprets.

#include "dv/Dialect/Plan.h"

#include "mlir/IR/DialectImplementation.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace dv::plan;

#include "dv/Dialect/PlanDialect.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "dv/Dialect/PlanAttrs.cpp.inc"
#define GET_OP_CLASSES
#include "dv/Dialect/PlanOps.cpp.inc"

void PlanDialect::initialize() {
  addAttributes<DeviceAttr>();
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

LogicalResult LaunchOp::verifySymbolUses(SymbolTableCollection &symbols) {
  auto kernel =
      symbols.lookupNearestSymbolFrom<KernelOp>(*this, getKernelAttr());
  if (!kernel)
    return emitOpError() << getKernelAttr() << " is not a kernel";
  SmallVector<Type> passed;
  for (Type type : getInputs().getTypes()) {
    if (isHostOnly(type))
      return emitOpError("cannot pass ") << type << " to a kernel";
    if (isOnDevice(type) != isOnDevice(getType()))
      return emitOpError("mixes host and device memory; add a plan.transfer");
    passed.push_back(moveType(type, /*toDevice=*/false));
  }
  llvm::append_range(passed, getIndices().getTypes());
  if (!llvm::equal(passed, kernel.getBody()->getArgumentTypes()) ||
      moveType(getType(), /*toDevice=*/false) != kernel.getResult().getType())
    return emitOpError("does not match the types of ") << getKernelAttr();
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
