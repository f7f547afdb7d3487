// Finds again the calls of `jit_compile` functions, which the import inlined.

#ifndef DV_LIB_TENSORFLOW_EXPORT_JITCALLS_H
#define DV_LIB_TENSORFLOW_EXPORT_JITCALLS_H

#include "mlir/IR/BuiltinOps.h"

namespace dv::exporter {

/// Puts the ops of each such call into an `scf.execute_region`.
void regroupJitCalls(mlir::ModuleOp module);

} // namespace dv::exporter

#endif // DV_LIB_TENSORFLOW_EXPORT_JITCALLS_H
