// Tries work in a child process, where a fault harms nothing. MLIR's reader can
// write to freed memory, loop, or take all memory on damaged bytecode.

#ifndef DV_DIALECT_REHEARSAL_H
#define DV_DIALECT_REHEARSAL_H

#include "llvm/ADT/STLFunctionalExtras.h"

#include <string>

namespace dv {

/// `work` reads `inputBytes`, and gives its problem or nothing. So does this,
/// and it is a problem to crash, to take more memory than such an input can
/// need, or to take over `mostSeconds`. A sound gigabyte takes a few seconds.
std::string rehearse(llvm::function_ref<std::string()> work, size_t inputBytes,
                     unsigned mostSeconds = 20);

} // namespace dv

#endif // DV_DIALECT_REHEARSAL_H
