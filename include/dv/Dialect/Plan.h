// The plan dialect: the host program that the runtime interprets.

#ifndef DV_DIALECT_PLAN_H
#define DV_DIALECT_PLAN_H

#include "dv/Dialect/DV.h"

#include "dv/Dialect/PlanDialect.h.inc"
#define GET_ATTRDEF_CLASSES
#include "dv/Dialect/PlanAttrs.h.inc"
#define GET_OP_CLASSES
#include "dv/Dialect/PlanOps.h.inc"

namespace dv::plan {

bool isOnDevice(mlir::Type type);

/// The same tensor type in the device's memory, or in the host's.
mlir::RankedTensorType moveType(mlir::Type type, bool toDevice);

} // namespace dv::plan

#endif // DV_DIALECT_PLAN_H
