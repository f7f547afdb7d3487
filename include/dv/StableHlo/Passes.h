// The pass from `core` to StableHLO, as Passes.td describes.

#ifndef DV_STABLEHLO_PASSES_H
#define DV_STABLEHLO_PASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace dv {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "dv/StableHlo/Passes.h.inc"

} // namespace dv

#endif // DV_STABLEHLO_PASSES_H
