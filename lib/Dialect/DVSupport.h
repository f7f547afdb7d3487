// What the generated classes of the dv dialect call.

#ifndef DV_LIB_DIALECT_DVSUPPORT_H
#define DV_LIB_DIALECT_DVSUPPORT_H

#include "dv/Dialect/DV.h"

namespace dv {

mlir::LogicalResult verifyAccess(AccessOpInterface access,
                                 mlir::SymbolTableCollection &symbols);

/// Refuses an op at which replicas meet if they may not all reach it.
mlir::LogicalResult verifyMeetingPoint(mlir::Operation *op);

mlir::ParseResult parseContext(mlir::OpAsmParser &parser,
                               mlir::OperationState &state);
void printContext(mlir::OpAsmPrinter &printer, mlir::Operation *op);
mlir::LogicalResult verifyContext(mlir::Operation *op);

/// Whether `attr` is one of the forms in which dv holds a tensor.
bool isTensorData(mlir::Attribute attr);

} // namespace dv

#endif // DV_LIB_DIALECT_DVSUPPORT_H
