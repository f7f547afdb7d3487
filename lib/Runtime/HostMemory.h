// Host memory that is reused, so that a request in steady state never calls
// the system's allocator.

#ifndef DV_LIB_RUNTIME_HOSTMEMORY_H
#define DV_LIB_RUNTIME_HOSTMEMORY_H

#include "Pool.h"
#include "dv/Runtime/Tensor.h"

namespace dv::rt {

/// Undefined bytes that the current budget pays for.
std::shared_ptr<Buffer> allocateOnHost(size_t bytes);
/// A copy of the elements of a tensor on the host.
std::shared_ptr<Buffer> copyOnHost(const Tensor &tensor);

/// The pool from which this thread takes blocks of the class `size`.
Pool &getHostPool(size_t size);
/// Throws std::bad_alloc.
void *takeHostBlock(Pool &pool, size_t size);
void returnHostBlock(Pool &pool, void *block, size_t size) noexcept;

/// Pools the control blocks of shared pointers.
template <typename T>
struct PoolAllocator {
  // NOLINTNEXTLINE(readability-identifier-naming)
  using value_type = T;

  PoolAllocator() = default;
  template <typename Other>
  PoolAllocator(const PoolAllocator<Other> &other) : pool(other.pool) {}

  T *allocate(size_t count) {
    return static_cast<T *>(
        takeHostBlock(*pool, Pool::roundUp(count * sizeof(T))));
  }
  void deallocate(T *block, size_t count) {
    returnHostBlock(*pool, block, Pool::roundUp(count * sizeof(T)));
  }
  bool operator==(const PoolAllocator &) const = default;

  Pool *pool = &getHostPool(sizeof(T));
};

template <typename T, typename... Arguments>
std::shared_ptr<T> makePooled(Arguments &&...arguments) {
  return std::allocate_shared<T>(PoolAllocator<T>(),
                                 std::forward<Arguments>(arguments)...);
}

} // namespace dv::rt

#endif // DV_LIB_RUNTIME_HOSTMEMORY_H
