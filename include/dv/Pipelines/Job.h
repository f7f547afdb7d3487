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

/// A function that returns a LogicalResult or a module fails with a diagnostic.
/// `protectInput` throws rt::Error.
struct Job {
  using Assignments = std::vector<std::pair<std::string, std::string>>;

  std::string model, output;
  ImportOptions import;
  Assignments inputShapes, bindings;
  PipelineOptions pipeline;

  /// Whether the output is for TensorFlow, and how to write it then.
  bool converts = false;
  bool force = false, xla = false, inlinesWeights = false;

  CompileOptions compile;
  /// Whether the user named the target, and did not just get the default.
  bool hasTarget = false;
  /// The stage to write in place of a .dvm file, and a folder for all stages.
  std::string emit, dump;

  /// Refuses an output that would replace the model or one of its files.
  void protectInput() const;
  bool writesGraphDef() const;
  mlir::OwningOpRef<mlir::ModuleOp> load(mlir::MLIRContext &context) const;
  /// Runs the pipeline, which the two below need.
  mlir::LogicalResult clean(mlir::ModuleOp module) const;
  /// Or a GraphDef, if the output is a .pb file.
  mlir::LogicalResult writeSavedModel(mlir::ModuleOp module) const;
  mlir::LogicalResult writeCompiled(mlir::ModuleOp module) const;
};

/// Speaks of TensorFlow's nodes, and not of IR that the user never saw.
std::string describe(mlir::Diagnostic &diagnostic);

/// While it lasts, it keeps errors to itself, and by default drops the other
/// diagnostics.
class ErrorTrap {
public:
  enum class Others : uint8_t { Drop, Pass };
  explicit ErrorTrap(mlir::MLIRContext &context, Others others = Others::Drop);

  /// The errors so far, a line each, which it then forgets.
  std::string take() { return std::exchange(errors, ""); }

private:
  std::string errors;
  mlir::ScopedDiagnosticHandler handler;
};

/// The value in `--bind=NAME=VALUE`. Throws rt::Error unless it fits `type`.
mlir::TypedAttr parseBoundValue(llvm::StringRef text, mlir::TensorType type);

/// Whether a model's file is IR, and not TensorFlow's.
bool isIrFile(llvm::StringRef path);

/// Imports a model that was written from `module`, and checks that it offers
/// the same entries and has the same state.
mlir::LogicalResult checkWritten(mlir::ModuleOp module, const std::string &path,
                                 bool isGraphDef);

/// Replaces a file whole.
void writeText(const std::string &path, llvm::StringRef bytes);

} // namespace dv

#endif // DV_PIPELINES_JOB_H
