// Threads that help callers with the tasks of their kernels.
//
// A caller posts a job and works on it itself, so it never waits for a worker
// that is busy with another caller's job. A job has one range of tasks for each
// thread. A thread starts on the same range of every kernel, where it finds its
// weights and the last kernel's results in its own cache, and then takes tasks
// from the far end of the other ranges.

#ifndef DV_LIB_RUNTIME_CPU_THREADPOOL_H
#define DV_LIB_RUNTIME_CPU_THREADPOOL_H

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <thread>
#include <unistd.h>
#include <vector>

namespace dv::rt {

/// Those that this process may run on.
unsigned countProcessors();

class ThreadPool {
public:
  /// The count includes one calling thread; 0 means one per processor.
  explicit ThreadPool(unsigned threads);
  ~ThreadPool() { stop(); }

  int64_t size() const { return threadCount; }

  /// Calls `task` with each number below `count` and waits for them all. Any
  /// number of threads may do so at once.
  void run(int64_t count, const std::function<void(int64_t)> &task);

private:
  struct alignas(64) TaskRange {
    struct alignas(8) Bounds {
      int32_t first, end;
    };
    /// These give the number of a task that nobody else will run, or -1.
    int64_t claimFirst();
    int64_t claimLast();

    std::atomic<Bounds> unclaimed;
  };

  struct alignas(64) Job {
    /// Runs tasks until none is unclaimed.
    void drain(size_t thread);

    std::vector<TaskRange> ranges;
    /// Having claimed a task makes this safe to read.
    const std::function<void(int64_t)> *task = nullptr;
    alignas(64) std::atomic<int64_t> unfinished = 0;
    std::atomic<bool> isTaken = false;
  };

  /// Null if every job is taken.
  Job *takeJob();
  void serve(size_t thread);
  void stop();

  const int64_t threadCount;
  const pid_t process = getpid();
  std::vector<Job> jobs;
  std::unique_ptr<std::vector<std::thread>> workers;
  /// How many jobs have ever been taken at once. Workers look no further.
  alignas(64) std::atomic<size_t> jobsInUse = 0;
  /// Changes with every job, and wakes the workers that sleep.
  std::atomic<uint32_t> epoch = 0;
  std::atomic<bool> isStopping = false;
};

} // namespace dv::rt

#endif // DV_LIB_RUNTIME_CPU_THREADPOOL_H
