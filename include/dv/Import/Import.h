// Reads a SavedModel into the graph and dv dialects.

#ifndef DV_IMPORT_IMPORT_H
#define DV_IMPORT_IMPORT_H

#include "mlir/IR/BuiltinOps.h"

namespace dv {

struct ImportOptions {
  /// The signatures to import; all of them if empty.
  std::vector<std::string> entries;
  std::vector<std::string> tags;
};

/// Each entry becomes one function with its calls inlined. Large weights stay
/// in the checkpoint. Gives null after a diagnostic.
mlir::OwningOpRef<mlir::ModuleOp>
importSavedModel(mlir::MLIRContext &context, const std::string &path,
                 const ImportOptions &options = {});

} // namespace dv

#endif // DV_IMPORT_IMPORT_H
