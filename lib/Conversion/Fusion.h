// Decides which ops share a kernel.

#ifndef DV_LIB_CONVERSION_FUSION_H
#define DV_LIB_CONVERSION_FUSION_H

#include "Support.h"

namespace dv {

/// Whether a kernel should be made to compute `op`'s result.
bool startsKernel(mlir::Operation *op, bool forDevice);

/// The ops that the kernel for `root` computes, in order, with `root` last. An
/// op among them that is also used elsewhere is cheap enough to repeat.
llvm::SmallVector<mlir::Operation *> findFusedOps(mlir::Operation *root,
                                                  bool forDevice);

} // namespace dv

#endif // DV_LIB_CONVERSION_FUSION_H
