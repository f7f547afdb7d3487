// Writes the nodes through which TensorFlow runs a StableHLO module.

#ifndef DV_DIALECT_XLACALL_H
#define DV_DIALECT_XLACALL_H

#include "dv/Dialect/Graph.h"

namespace dv::graph {

/// An XlaCallModule node that runs on any platform.
NodeOp callModule(mlir::OpBuilder &builder, mlir::Location loc,
                  llvm::StringRef module, mlir::ValueRange operands,
                  mlir::TypeRange resultTypes);

/// Raises the error of the check whose number, from 1, is a module's `status`.
void assertPassed(mlir::OpBuilder &builder, mlir::Location loc,
                  mlir::Value status, llvm::ArrayRef<std::string> checks);

} // namespace dv::graph

#endif // DV_DIALECT_XLACALL_H
