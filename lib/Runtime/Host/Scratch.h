// A guard for the working memory of host ops.

#ifndef DV_LIB_RUNTIME_HOST_SCRATCH_H
#define DV_LIB_RUNTIME_HOST_SCRATCH_H

#include "dv/Runtime/Budget.h"
#include "dv/Runtime/Tensor.h"

#include <array>

namespace dv::rt {

/// Fails unless the budget has room for `count` objects of type T.
///
/// The budget counts only tensors, which bounds the scratch space of most ops.
/// This is for an op that sizes it by a number in the request, such as the
/// dense shape of a sparse tensor.
template <typename T>
void checkScratchSize(int64_t count) {
  Budget::Charge probe(countElements(std::array{count, int64_t{sizeof(T)}}));
}

} // namespace dv::rt

#endif // DV_LIB_RUNTIME_HOST_SCRATCH_H
