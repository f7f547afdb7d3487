// Threads that help callers with the tasks of their kernels.

#include "Cpu/ThreadPool.h"

#include "dv/Runtime/Error.h"
#include "dv/Runtime/Subnormals.h"

#include <chrono>
#include <sched.h>

using namespace dv::rt;

/// Callers beyond these run their tasks alone.
static constexpr int64_t kMaxJobs = 32;

unsigned dv::rt::countProcessors() {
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
  Clock::time_point start = Clock::now();
  while (!done()) {
    Clock::duration waited = Clock::now() - start;
    if (waited > std::chrono::microseconds(500))
      return false;
    // In a busy server, threads that have requests to read need the processor.
    if (waited > std::chrono::microseconds(5))
      std::this_thread::yield();
#ifdef __x86_64__
    __builtin_ia32_pause();
#endif
  }
  return true;
}

ThreadPool::ThreadPool(unsigned threads)
    : threadCount(threads ? threads : countProcessors()),
      jobs(std::min<int64_t>(threadCount, kMaxJobs)),
      workers(std::make_unique<std::vector<std::thread>>()) {
  for (Job &job : jobs)
    job.ranges = std::vector<TaskRange>(threadCount);
  try {
    for (int64_t thread = 1; thread < threadCount; ++thread)
      workers->emplace_back([this, thread] { serve(thread); });
  } catch (const std::system_error &error) {
    stop();
    fail("cannot start ", threadCount, " threads: ", error.what(),
         "; ask for fewer, as with --threads");
  } catch (...) {
    stop();
    throw;
  }
}

void ThreadPool::stop() {
  // A forked child has none of the threads, and could not join them.
  if (getpid() != process) {
    std::ignore = workers.release();
    return;
  }
  isStopping = true;
  ++epoch;
  epoch.notify_all();
  for (std::thread &worker : *workers)
    worker.join();
}

ThreadPool::Job *ThreadPool::takeJob() {
  for (size_t i = 0; i < jobs.size(); ++i) {
    if (jobs[i].isTaken.exchange(true))
      continue;
    size_t known = jobsInUse;
    while (known <= i && !jobsInUse.compare_exchange_weak(known, i + 1)) {
    }
    return &jobs[i];
  }
  return nullptr;
}

void ThreadPool::run(int64_t count, const std::function<void(int64_t)> &task) {
  Job *job = count > 1 ? takeJob() : nullptr;
  if (!job) {
    for (int64_t number = 0; number < count; ++number)
      task(number);
    return;
  }
  job->task = &task;
  job->unfinished = count;
  for (int64_t i = 0; i < threadCount; ++i)
    job->ranges[i].unclaimed = {
        static_cast<int32_t>(count * i / threadCount),
        static_cast<int32_t>(count * (i + 1) / threadCount)};
  ++epoch;
  epoch.notify_all();
  job->drain(0);
  while (!spinUntil([&] { return job->unfinished == 0; }))
    std::this_thread::yield();
  job->isTaken.store(false, std::memory_order_release);
}

int64_t ThreadPool::TaskRange::claimFirst() {
  for (Bounds left = unclaimed; left.first < left.end;)
    if (unclaimed.compare_exchange_weak(left, {left.first + 1, left.end}))
      return left.first;
  return -1;
}

int64_t ThreadPool::TaskRange::claimLast() {
  for (Bounds left = unclaimed; left.first < left.end;)
    if (unclaimed.compare_exchange_weak(left, {left.first, left.end - 1}))
      return left.end - 1;
  return -1;
}

void ThreadPool::Job::drain(size_t thread) {
  int64_t done = 0, number = 0;
  for (; (number = ranges[thread].claimFirst()) >= 0; ++done)
    (*task)(number);
  for (size_t i = 1; i < ranges.size(); ++i) {
    TaskRange &other = ranges[(thread + i) % ranges.size()];
    for (; (number = other.claimLast()) >= 0; ++done)
      (*task)(number);
  }
  if (done != 0)
    unfinished -= done;
}

void ThreadPool::serve(size_t thread) {
  FlushSubnormals flush;
  for (uint32_t seen = 0; !isStopping;) {
    if (!spinUntil([&] { return epoch != seen; }))
      epoch.wait(seen);
    seen = epoch;
    // Workers start on different jobs, so that each caller gets some help.
    size_t count = jobsInUse;
    for (size_t i = 0; i < count; ++i)
      jobs[(thread + i) % count].drain(thread);
  }
}
