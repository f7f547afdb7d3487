// Decides which ops share a kernel.

#ifndef DV_LIB_SCHEDULE_FUSION_H
#define DV_LIB_SCHEDULE_FUSION_H

#include "dv/Core/Rewrite.h"
#include "dv/Dialect/Matmul.h"
#include "dv/Schedule/Passes.h"

namespace dv {

/// The most operands of one op. It keeps a kernel quick to compile, and within
/// CUDA's parameter space.
constexpr size_t kMaxKernelOperands = 12;

struct FusionOptions {
  bool isForGpu = false, usesLibrary = false;
  /// Float32 products stay out of the library, whose exact ones are slower than
  /// three of TF32.
  bool keepsFloat32 = false;
  /// The ops that came from a softmax or a layer normalisation. On a CPU only
  /// these are repeated within a row, so that its reductions share a kernel.
  llvm::DenseSet<mlir::Operation *> rowOps;
};

/// Whether a kernel should be made to compute `op`'s result.
bool startsKernel(mlir::Operation *op, const FusionOptions &options);

/// If `root` is a product that is kept apart for the library, or adds the bias
/// to one: the ops of its kernel, in order.
llvm::SmallVector<mlir::Operation *>
findLibraryOps(mlir::Operation *root, const FusionOptions &options);

/// The contractions on the device that are no part of a fused attention.
llvm::DenseSet<mlir::Operation *> findLoneProducts(mlir::ModuleOp module);

/// Whether `op` is a step of arithmetic that costs less to repeat than to
/// store.
bool isCheapMap(mlir::Operation *op);

struct FusedOps {
  /// In order, with the root last. One that is also used elsewhere is among the
  /// results, or else cheap enough to repeat.
  llvm::SmallVector<mlir::Operation *> ops;
  /// The root's first.
  llvm::SmallVector<mlir::Value> results;
};

FusedOps findFusedOps(mlir::Operation *root, const FusionOptions &options);

} // namespace dv

#endif // DV_LIB_SCHEDULE_FUSION_H
