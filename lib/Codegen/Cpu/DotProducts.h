// Sums of neighbouring products of small integers.

#ifndef DV_LIB_CODEGEN_CPU_DOTPRODUCTS_H
#define DV_LIB_CODEGEN_CPU_DOTPRODUCTS_H

#include "Emitter.h"

namespace dv::codegen {

/// Adds to each 32-bit lane of `sums` the products of the 2 or 4 elements of
/// `inputs` and `weights` that lie in that lane. The weights are signed. It is
/// exact, so every processor gives the same sums.
mlir::Value emitDotProducts(Emitter &e, llvm::StringRef features,
                            bool areInputsUnsigned, mlir::Value inputs,
                            mlir::Value weights, mlir::Value sums);

} // namespace dv::codegen

#endif // DV_LIB_CODEGEN_CPU_DOTPRODUCTS_H
