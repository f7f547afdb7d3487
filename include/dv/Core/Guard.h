// The boundary between code that throws and MLIR, which is built without
// exceptions and so must never be unwound.
//
// What throws: the runtime, CoreBuilder, the rules, and Data.h. A pass or an
// interface that uses any of them does so under `guard`.

#ifndef DV_CORE_GUARD_H
#define DV_CORE_GUARD_H

#include "mlir/IR/Diagnostics.h"

namespace dv {

/// Runs `work`, and makes a diagnostic of what it throws. The work may move
/// `loc` as it goes.
inline mlir::LogicalResult guard(const mlir::Location &loc,
                                 llvm::function_ref<void()> work) {
  try {
    work();
    return mlir::success();
  } catch (const std::bad_alloc &) {
    return mlir::emitError(loc, "out of memory");
  } catch (const std::exception &error) {
    return mlir::emitError(loc, error.what());
  }
}

} // namespace dv

#endif // DV_CORE_GUARD_H
