// Decides which ops share a kernel.

#ifndef DV_LIB_SCHEDULE_FUSION_H
#define DV_LIB_SCHEDULE_FUSION_H

#include "dv/Core/Rewrite.h"
#include "dv/Schedule/Passes.h"

namespace dv {

/// The most operands of one op. It keeps a kernel quick to compile, and within
/// CUDA's parameter space.
constexpr size_t kMaxKernelOperands = 12;

/// Whether a kernel should be made to compute `op`'s result.
bool startsKernel(mlir::Operation *op, const FormKernelsPassOptions &options);

/// Whether `op` is a product that is kept apart for cuBLAS.
bool isForLibrary(mlir::Operation *op, const FormKernelsPassOptions &options);

/// The ops that the kernel for `root` computes, in order, with `root` last. An
/// op among them that is also used elsewhere is cheap enough to repeat.
llvm::SmallVector<mlir::Operation *>
findFusedOps(mlir::Operation *root, const FormKernelsPassOptions &options);

} // namespace dv

#endif // DV_LIB_SCHEDULE_FUSION_H
