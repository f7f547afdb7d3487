// What the generated classes of the dv dialect call.

#ifndef DV_LIB_DIALECT_DV_DVSUPPORT_H
#define DV_LIB_DIALECT_DV_DVSUPPORT_H

#include "dv/Dialect/DV.h"

namespace dv {

/// Where an op runs, which for an op in a helper depends on the call.
struct Place {
  Context context = Context::Plain;
  /// A branch or a loop between the op and its context, if there is one.
  mlir::Operation *branch = nullptr;
};

/// Checks that `op` may stand where it does. For a context, it also checks the
/// helpers that the body calls.
mlir::LogicalResult verifyPlace(mlir::Operation *op,
                                mlir::SymbolTableCollection &symbols);

/// Refuses an op at which replicas meet if they may not all reach it.
mlir::LogicalResult verifyMeetingPoint(mlir::Operation *op, Place place);

mlir::LogicalResult verifyAccess(AccessOpInterface access,
                                 mlir::SymbolTableCollection &symbols);
mlir::LogicalResult verifyAccessAt(AccessOpInterface access,
                                   VariableOp variable, Place place);

/// Checks the one result of `op` against `expected`.
mlir::LogicalResult verifyResult(mlir::Operation *op, mlir::Type expected);
/// Checks the result of an op that drops `axis` of `type` or changes its
/// extent.
mlir::LogicalResult verifyAlongAxis(mlir::Operation *op, mlir::TensorType type,
                                    int64_t axis, bool drops);

mlir::ParseResult parseContext(mlir::OpAsmParser &parser,
                               mlir::OperationState &state);
void printContext(mlir::OpAsmPrinter &printer, mlir::Operation *op);
mlir::LogicalResult verifyContext(mlir::Operation *op);

/// Whether `attr` is one of the forms in which dv holds a tensor.
bool isTensorData(mlir::Attribute attr);

} // namespace dv

#endif // DV_LIB_DIALECT_DV_DVSUPPORT_H
