// The pass from TensorFlow's nodes to `core`, as Passes.td describes.

#ifndef DV_TENSORFLOW_RULES_PASSES_H
#define DV_TENSORFLOW_RULES_PASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace dv {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "dv/TensorFlow/Rules/Passes.h.inc"

} // namespace dv

#endif // DV_TENSORFLOW_RULES_PASSES_H
