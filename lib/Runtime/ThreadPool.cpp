// Threads that share the tasks of one kernel at a time.

#include "ThreadPool.h"

#include <chrono>
#include <sched.h>

using namespace dv::rt;

static unsigned countProcessors() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0)
    return CPU_COUNT(&allowed);
  return std::thread::hardware_concurrency();
}

/// Spins until `done` or for a short while. Kernels follow each other within
/// microseconds, and a sleeping thread takes tens of them to wake.
template <typename Predicate>
static bool spinUntil(Predicate done) {
  using Clock = std::chrono::steady_clock;
  auto deadline = Clock::now() + std::chrono::microseconds(500);
  while (!done()) {
    if (Clock::now() > deadline)
      return false;
#ifdef __x86_64__
    __builtin_ia32_pause();
#endif
  }
  return true;
}

ThreadPool::ThreadPool(unsigned threads) {
  for (unsigned left = threads ? threads : countProcessors(); left > 1; --left)
    workers.emplace_back([this] { serve(); });
}

ThreadPool::~ThreadPool() {
  stopping = true;
  ++epoch;
  epoch.notify_all();
  for (std::thread &worker : workers)
    worker.join();
}

void ThreadPool::run(int64_t count, const std::function<void(int64_t)> &task) {
  if (count == 1)
    return task(0);
  job = &task;
  taskCount = count;
  unfinished = count;
  unclaimed = count;
  ++epoch;
  epoch.notify_all();
  drain();
  while (!spinUntil([&] { return unfinished == 0; }))
    std::this_thread::yield();
}

void ThreadPool::drain() {
  for (int64_t left = unclaimed; left > 0;) {
    if (!unclaimed.compare_exchange_weak(left, left - 1))
      continue;
    (*job)(taskCount - left);
    --unfinished;
    left = unclaimed;
  }
}

void ThreadPool::serve() {
  for (uint32_t seen = 0; !stopping;) {
    if (!spinUntil([&] { return epoch != seen; }))
      epoch.wait(seen);
    seen = epoch;
    drain();
  }
}
