// Counts a program's calls of `new` and of posix_memalign.

#ifndef DV_BENCH_THREADS_ALLOCATIONS_H
#define DV_BENCH_THREADS_ALLOCATIONS_H

#include <cstdint>

/// Whether `new` is counted. A sanitizer has its own, which must stay.
bool countsAllocations();

/// Those of every thread, since the process began.
int64_t countAllocations();

#endif // DV_BENCH_THREADS_ALLOCATIONS_H
