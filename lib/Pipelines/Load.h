// Loads the models that are not TensorFlow's and not dv's own IR.

#ifndef DV_LIB_PIPELINES_LOAD_H
#define DV_LIB_PIPELINES_LOAD_H

#include "mlir/IR/BuiltinOps.h"
#include "llvm/Support/Error.h"

namespace dv {

/// `bytes` are what the file at `path` holds: a portable artifact, or text.
llvm::Expected<mlir::OwningOpRef<mlir::ModuleOp>>
loadStableHlo(mlir::MLIRContext &context, const std::string &path,
              llvm::StringRef bytes);

} // namespace dv

#endif // DV_LIB_PIPELINES_LOAD_H
