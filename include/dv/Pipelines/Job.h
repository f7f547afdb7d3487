// One model, what to do to it, and where to write: the work of `dv convert` and
// `dv compile`, which the command and the C API share.

#ifndef DV_PIPELINES_JOB_H
#define DV_PIPELINES_JOB_H

#include "dv/Pipelines/Pipelines.h"

namespace dv {

/// Has dv's dialects and one thread, and keeps IR out of its diagnostics.
struct JobContext : mlir::MLIRContext {
  JobContext();
};

/// Failures are diagnostics, or else thrown as rt::Error.
struct Job {
  using Assignments = std::vector<std::pair<std::string, std::string>>;

  std::string model, output;
  ImportOptions import;
  Assignments inputShapes, bindings;
  PipelineOptions pipeline;

  /// For a SavedModel.
  bool force = false, xla = false;

  CompileOptions compile;
  /// The stage to write in place of a .dvm file, and a folder for all stages.
  std::string emit, dump;

  /// Refuses an output that would replace the model or one of its files.
  void protectInput() const;
  mlir::OwningOpRef<mlir::ModuleOp> load(mlir::MLIRContext &context) const;
  /// Runs the pipeline, which the two below need.
  mlir::LogicalResult clean(mlir::ModuleOp module) const;
  mlir::LogicalResult writeSavedModel(mlir::ModuleOp module) const;
  mlir::LogicalResult writeCompiled(mlir::ModuleOp module) const;
};

/// Speaks of TensorFlow's nodes, and not of IR that the user never saw.
std::string describe(mlir::Diagnostic &diagnostic);

/// Replaces a file whole.
void writeText(const std::string &path, llvm::StringRef bytes);

} // namespace dv

#endif // DV_PIPELINES_JOB_H
