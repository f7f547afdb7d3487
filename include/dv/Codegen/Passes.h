// The passes from kernels to code, as Passes.td describes.

#ifndef DV_CODEGEN_PASSES_H
#define DV_CODEGEN_PASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace dv {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "dv/Codegen/Passes.h.inc"

} // namespace dv

#endif // DV_CODEGEN_PASSES_H
