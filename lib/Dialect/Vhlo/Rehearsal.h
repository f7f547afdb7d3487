// Tries work in a child process, where a fault harms nothing.

#ifndef DV_LIB_DIALECT_VHLO_REHEARSAL_H
#define DV_LIB_DIALECT_VHLO_REHEARSAL_H

#include "llvm/ADT/STLFunctionalExtras.h"

#include <string>

namespace dv::vhlo {

/// `work` gives its problem, or nothing. So does this, and a crash is a
/// problem.
std::string rehearse(llvm::function_ref<std::string()> work);

} // namespace dv::vhlo

#endif // DV_LIB_DIALECT_VHLO_REHEARSAL_H
