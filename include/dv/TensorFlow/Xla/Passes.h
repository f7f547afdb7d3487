// The pass that gives parts of a graph to XLA, as Passes.td describes.

#ifndef DV_TENSORFLOW_XLA_PASSES_H
#define DV_TENSORFLOW_XLA_PASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace dv {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "dv/TensorFlow/Xla/Passes.h.inc"

} // namespace dv

#endif // DV_TENSORFLOW_XLA_PASSES_H
