// One GPU's primary context, which every stream shares.

#ifndef DV_LIB_RUNTIME_CUDA_GPU_H
#define DV_LIB_RUNTIME_CUDA_GPU_H

#include "Cuda/BlockPool.h"
#include "dv/Runtime/CudaDriver.h"
#include "dv/Runtime/Instance.h"

#include <atomic>
#include <mutex>

namespace dv::rt::cuda {

/// Makes a context current on this thread, and then puts back the one that the
/// application had.
class Entered {
public:
  Entered(const Driver &driver, ContextHandle context)
      : driver(driver), isPushed(driver.pushContext(context) == kSuccess) {}
  Entered(const Entered &) = delete;
  Entered &operator=(const Entered &) = delete;
  ~Entered() {
    if (ContextHandle popped = nullptr; isPushed)
      driver.popContext(&popped);
  }

  const Driver *operator->() const { return &driver; }

private:
  const Driver &driver;
  bool isPushed;
};

class PooledStream;

/// Any number of threads may use it.
class Gpu {
public:
  /// Fails with a plain message if the driver or the GPU will not do.
  Gpu(const Driver &driver, int ordinal);
  Gpu(const Gpu &) = delete;
  Gpu &operator=(const Gpu &) = delete;
  ~Gpu() { driver.releaseContext(device); }

  void check(Result result, std::string_view doing) const;
  Entered enter() const { return {driver, context}; }
  int getAttribute(DeviceAttribute attribute) const;

  void addStream(PooledStream &stream);
  void removeStream(PooledStream &stream);
  /// Gives the free blocks of every stream back to the driver, but for those
  /// that another thread's unissued commands use. It drops the graphs too.
  void freePooled();
  /// Waits for every stream's issued work, and destroys its graphs.
  void dropGraphs() noexcept;
  /// No graph may hold these.
  void free(std::span<const MemoryBlock> blocks) noexcept;

  /// `bytes` is negative for memory that was freed.
  void countMemory(int64_t bytes);
  int64_t getDeviceBytes() const { return deviceBytes; }
  size_t getPeakBytes() const { return peakBytes; }

  const Driver &driver;
  const int ordinal;
  /// cuBLASLt has been found to be missing, or not to work on this chip.
  std::atomic<bool> isBlasUnusable = false;

private:
  int device = 0;
  ContextHandle context = nullptr;
  std::atomic<int64_t> deviceBytes = 0, peakBytes = 0;
  std::mutex streamsMutex;
  std::vector<PooledStream *> streams;
};

/// The driver for a CUDA target. Fails if there is none.
const Driver &getDriver(Target target);

/// Fails unless `tensor` is on the device.
void *getDeviceData(const Tensor &tensor);

} // namespace dv::rt::cuda

#endif // DV_LIB_RUNTIME_CUDA_GPU_H
