// The passes from a graph to a plan. Passes.td describes each.

#ifndef DV_CONVERSION_PASSES_H
#define DV_CONVERSION_PASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace dv {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "dv/Conversion/Passes.h.inc"

} // namespace dv

#endif // DV_CONVERSION_PASSES_H
