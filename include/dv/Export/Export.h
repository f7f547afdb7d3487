// Writes a module of graph and dv ops as a SavedModel or a GraphDef.

#ifndef DV_EXPORT_EXPORT_H
#define DV_EXPORT_EXPORT_H

#include "mlir/IR/BuiltinOps.h"

namespace dv {

struct ExportOptions {
  /// Whether a model that is already at the path is replaced.
  bool replace = false;
  /// Whether weights go into the graph however large they are. Otherwise a
  /// SavedModel with over 16 MiB of them keeps the large ones in its
  /// checkpoint.
  bool inlinesWeights = false;
  /// Is given the output while it is still hidden. If it fails, after a
  /// diagnostic, nothing is written.
  std::function<mlir::LogicalResult(const std::string &path)> check;
};

/// Writes a model that both TensorFlow Serving and tf.saved_model.load take.
/// Replicas must have been expanded and calls inlined. The folder appears whole
/// or not at all.
mlir::LogicalResult exportSavedModel(mlir::ModuleOp module,
                                     const std::string &path,
                                     const ExportOptions &options);
mlir::LogicalResult exportSavedModel(mlir::ModuleOp module,
                                     const std::string &path,
                                     bool replace = false);

/// Writes a module's only entry as a frozen GraphDef, whose placeholders and
/// outputs have the entry's names. It can hold no variable and no asset.
mlir::LogicalResult exportGraphDef(mlir::ModuleOp module,
                                   const std::string &path,
                                   const ExportOptions &options = {});

} // namespace dv

#endif // DV_EXPORT_EXPORT_H
