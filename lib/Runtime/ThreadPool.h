// Threads that share the tasks of one kernel at a time.

#ifndef DV_LIB_RUNTIME_THREADPOOL_H
#define DV_LIB_RUNTIME_THREADPOOL_H

#include <atomic>
#include <cstdint>
#include <functional>
#include <thread>
#include <vector>

namespace dv::rt {

class ThreadPool {
public:
  /// The count includes the calling thread; 0 means one per processor.
  explicit ThreadPool(unsigned threads);
  ~ThreadPool();

  int64_t size() const { return std::ssize(workers) + 1; }

  /// Calls `task` with each number below `count` and waits for them all.
  void run(int64_t count, const std::function<void(int64_t)> &task);

private:
  void serve();
  void drain();

  std::vector<std::thread> workers;
  const std::function<void(int64_t)> *job = nullptr;
  int64_t taskCount = 0;
  /// Tasks that nobody has claimed. A claim makes `job` safe to read.
  alignas(64) std::atomic<int64_t> unclaimed = 0;
  alignas(64) std::atomic<int64_t> unfinished = 0;
  /// Changes with every job, and wakes the workers that sleep.
  alignas(64) std::atomic<uint32_t> epoch = 0;
  std::atomic<bool> stopping = false;
};

} // namespace dv::rt

#endif // DV_LIB_RUNTIME_THREADPOOL_H
