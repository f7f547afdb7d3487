// Tries work in a child process, where a fault harms nothing. MLIR's reader can
// write to freed memory, or loop, on damaged bytecode.

#ifndef DV_DIALECT_REHEARSAL_H
#define DV_DIALECT_REHEARSAL_H

#include "llvm/ADT/STLFunctionalExtras.h"

#include <string>

namespace dv {

/// `work` gives its problem, or nothing. So does this, and a crash or taking
/// over `mostSeconds` is a problem. A sound gigabyte reads in a few seconds.
std::string rehearse(llvm::function_ref<std::string()> work,
                     unsigned mostSeconds = 20);

} // namespace dv

#endif // DV_DIALECT_REHEARSAL_H
