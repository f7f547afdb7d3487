// Finds the registers whose elements a function needs on the host.
//
// A program for CUDA takes and gives tensors on the host. An input that is only
// uploaded may come on the device instead, and a download that is only returned
// may be left out.

#ifndef DV_LIB_RUNTIME_EXECUTION_HOSTREADS_H
#define DV_LIB_RUNTIME_EXECUTION_HOSTREADS_H

#include "dv/Runtime/Program.h"

#include <unordered_set>

namespace dv::rt {

/// The registers that anything uses but an Upload, a Dim, the function's own
/// yields, or a reshape whose result has only such uses.
std::unordered_set<uint32_t> findHostReads(const Function &function);

} // namespace dv::rt

#endif // DV_LIB_RUNTIME_EXECUTION_HOSTREADS_H
