// What a stream needs of the model that it is working for.

#ifndef DV_LIB_RUNTIME_CUDA_CLIENT_H
#define DV_LIB_RUNTIME_CUDA_CLIENT_H

#include "Cpu/ThreadPool.h"

#include <algorithm>
#include <mutex>
#include <optional>

namespace dv::rt::cuda {

/// Any number of threads may use it.
class Client {
public:
  /// `threads` is as in Resources.
  explicit Client(unsigned threads) : threads(threads) {}

  /// For staging. They start when they are first needed.
  ThreadPool &getThreads() {
    // These copy to pinned memory about as fast as the bus takes it away.
    constexpr unsigned kMostThreads = 8;
    std::lock_guard lock(poolMutex);
    if (!pool)
      pool.emplace(
          std::min(threads ? threads : countProcessors(), kMostThreads));
    return *pool;
  }

  /// As in DeviceCounts.
  std::atomic<int64_t> launches = 0, libraryCalls = 0, uploads = 0,
                       downloads = 0, waits = 0, graphLaunches = 0;
  /// A call stored variables whose kernels the driver then refused.
  std::atomic<bool> hasLostState = false;

private:
  const unsigned threads;
  std::mutex poolMutex;
  std::optional<ThreadPool> pool;
};

} // namespace dv::rt::cuda

#endif // DV_LIB_RUNTIME_CUDA_CLIENT_H
