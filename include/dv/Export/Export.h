// Writes a module of graph and dv ops as a SavedModel.

#ifndef DV_EXPORT_EXPORT_H
#define DV_EXPORT_EXPORT_H

#include "mlir/IR/BuiltinOps.h"

namespace dv {

/// Writes a model that both TensorFlow Serving and tf.saved_model.load take.
/// Replicas must have been expanded and calls inlined. The folder appears whole
/// or not at all, and a model already there is replaced only if `replace` is
/// set.
mlir::LogicalResult exportSavedModel(mlir::ModuleOp module,
                                     const std::string &path,
                                     bool replace = false);

} // namespace dv

#endif // DV_EXPORT_EXPORT_H
