// The passes that optimise `core` for any target, as Passes.td describes.

#ifndef DV_CORE_PASSES_H
#define DV_CORE_PASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace dv {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "dv/Core/Passes.h.inc"

} // namespace dv

#endif // DV_CORE_PASSES_H
