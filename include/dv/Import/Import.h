// Reads a SavedModel into the graph and dv dialects.

#ifndef DV_IMPORT_IMPORT_H
#define DV_IMPORT_IMPORT_H

#include "mlir/IR/BuiltinOps.h"

namespace dv {

struct ImportOptions {
  /// Signatures, or the dotted paths of saved functions. By default every
  /// signature or, if there is none, every saved function.
  std::vector<std::string> entries;
  std::vector<std::string> tags;
  /// If there are any, the file is a bare GraphDef and these are its outputs.
  std::vector<std::string> outputs;
  /// If the model has saved replicas, also imports its other signatures, since
  /// together they decide which components its variables have.
  bool withSiblings = false;
  /// Tensors of a bare GraphDef to feed, which cuts off what computes them.
  std::vector<std::string> inputs;
  /// Whether a function with `jit_compile=True` keeps XLA's meaning.
  bool keepsJitCompile = true;
  /// Whether to list in remarks what a converted model will not have.
  bool reportsLosses = false;
  /// A signature to read as if it promised no shapes. TensorFlow does not check
  /// them, and feeds the graph whatever it is given.
  std::string unrankedEntry;
  /// Whether BatchFunction and tf.data pipelines stay nodes, for TensorFlow to
  /// batch requests and overlap stages. Otherwise they become calls and loops.
  bool keepsPipelines = false;
};

/// Each entry becomes one function with its calls inlined. Large weights stay
/// in the checkpoint. Gives null after a diagnostic.
mlir::OwningOpRef<mlir::ModuleOp>
importSavedModel(mlir::MLIRContext &context, const std::string &path,
                 const ImportOptions &options = {});

} // namespace dv

#endif // DV_IMPORT_IMPORT_H
