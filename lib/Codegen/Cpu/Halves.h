// Conversions between float16 and float32 for a processor without F16C.

#ifndef DV_LIB_CODEGEN_CPU_HALVES_H
#define DV_LIB_CODEGEN_CPU_HALVES_H

#include "mlir/IR/Operation.h"

namespace dv::codegen {

/// Emits the same as `op` in integer arithmetic, which vectorises and needs no
/// compiler's support library. Null if `op` is no such conversion.
mlir::Value emitHalfConversion(mlir::Operation *op);

} // namespace dv::codegen

#endif // DV_LIB_CODEGEN_CPU_HALVES_H
