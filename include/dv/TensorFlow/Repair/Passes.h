// The passes that know TensorFlow's nodes. Passes.td describes each.

#ifndef DV_TENSORFLOW_REPAIR_PASSES_H
#define DV_TENSORFLOW_REPAIR_PASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace dv {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "dv/TensorFlow/Repair/Passes.h.inc"

/// Lets the dv passes fold `graph` ops and infer their shapes, by their rules.
void registerGraphInference(mlir::DialectRegistry &registry);

} // namespace dv

#endif // DV_TENSORFLOW_REPAIR_PASSES_H
