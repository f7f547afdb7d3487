// Turns a plan into the runtime's instructions.

#ifndef DV_SCHEDULE_PROGRAM_H
#define DV_SCHEDULE_PROGRAM_H

#include "dv/Runtime/Program.h"

#include "mlir/IR/BuiltinOps.h"

namespace dv {

/// The result has no target or images yet. Its constants borrow from the
/// module's context.
mlir::FailureOr<rt::Program> buildProgram(mlir::ModuleOp module);

} // namespace dv

#endif // DV_SCHEDULE_PROGRAM_H
