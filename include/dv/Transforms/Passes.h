// The passes over the dv dialect. Passes.td describes each.

#ifndef DV_TRANSFORMS_PASSES_H
#define DV_TRANSFORMS_PASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace dv {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "dv/Transforms/Passes.h.inc"

} // namespace dv

#endif // DV_TRANSFORMS_PASSES_H
