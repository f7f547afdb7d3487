// The plan dialect: the host program that the runtime interprets.

#ifndef DV_DIALECT_PLAN_H
#define DV_DIALECT_PLAN_H

#include "dv/Dialect/Core.h"

#include "dv/Dialect/PlanDialect.h.inc"
#include "dv/Dialect/PlanEnums.h.inc"
#include "dv/Dialect/PlanInterfaces.h.inc"
#define GET_ATTRDEF_CLASSES
#include "dv/Dialect/PlanAttrs.h.inc"
#define GET_OP_CLASSES
#include "dv/Dialect/PlanOps.h.inc"

namespace dv::plan {

/// On a module: its TargetAttr.
constexpr llvm::StringLiteral kTargetAttr = "plan.target";
/// On a module: the name of the last phase that it has been through.
constexpr llvm::StringLiteral kPhaseAttr = "plan.phase";
/// On a function: each row of each result depends only on the same row of the
/// arguments, so that requests may be joined along the first axis.
constexpr llvm::StringLiteral kIndependentRowsAttr = "plan.independent_rows";

/// On a `gpu.func`: the four numbers of its rt::Grid.
constexpr llvm::StringLiteral kGridAttr = "plan.grid";

/// How far the back end has got, in order.
enum class Phase : uint8_t { Graph, Lowered, Core, Scheduled, Plan };

llvm::StringRef getName(Phase phase);
std::optional<Phase> findPhase(llvm::StringRef name);
Phase getPhase(mlir::ModuleOp module);

bool isOnDevice(mlir::Type type);

/// The same tensor type in the device's memory, or in the host's.
mlir::RankedTensorType moveType(mlir::Type type, bool toDevice);

} // namespace dv::plan

#endif // DV_DIALECT_PLAN_H
