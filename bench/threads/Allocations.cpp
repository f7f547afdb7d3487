// Counts a program's calls of `new` and of posix_memalign.

#include "Allocations.h"

#include <atomic>
#include <cstdlib>
#include <new>

static std::atomic<int64_t> allocations = 0;

int64_t countAllocations() { return allocations; }

// NOLINTBEGIN(readability-identifier-naming): the linker's --wrap names them.
extern "C" int __real_posix_memalign(void **, size_t, size_t);
extern "C" int __wrap_posix_memalign(void **block, size_t alignment,
                                     size_t size) {
  allocations.fetch_add(1, std::memory_order_relaxed);
  return __real_posix_memalign(block, alignment, size);
}
// NOLINTEND(readability-identifier-naming)

#ifndef __has_feature
#define __has_feature(name) 0
#endif
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
bool countsAllocations() { return false; }
#else
bool countsAllocations() { return true; }

void *operator new(size_t size) {
  allocations.fetch_add(1, std::memory_order_relaxed);
  if (void *block = std::malloc(size == 0 ? 1 : size))
    return block;
  throw std::bad_alloc();
}
void operator delete(void *block) noexcept { std::free(block); }
void operator delete(void *block, size_t) noexcept { std::free(block); }
#endif
