// The two halves of `writeCompiled`, for dv's own tools.

#ifndef DV_PIPELINES_COMPILE_H
#define DV_PIPELINES_COMPILE_H

#include "dv/Pipelines/Pipelines.h"
#include "dv/Runtime/Program.h"

namespace dv {

inline bool isCuda(Target target) {
  return target == Target::Cuda || target == Target::CudaSim;
}

/// As `--target` spells it.
llvm::StringRef getName(Target target);

/// For any target but StableHLO. The program's constants borrow from the
/// module's context.
mlir::FailureOr<rt::Program> compile(mlir::ModuleOp module,
                                     const CompileOptions &options = {});

mlir::LogicalResult writeStableHlo(mlir::ModuleOp module,
                                   const std::string &path,
                                   const CompileOptions &options);

} // namespace dv

#endif // DV_PIPELINES_COMPILE_H
