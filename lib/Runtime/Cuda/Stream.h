// A CUDA stream, with pools of the memory that its work uses.
//
// Work in one stream is ordered, so a freed device block can be reused at once.
// A pinned block cannot, because the host would write it while a copy waits.
//
// Only weights and variables pass from one stream to another. A variable's
// block is freed only by a call that writes state, and no other stream works
// until that call's has ended.

#ifndef DV_LIB_RUNTIME_CUDA_STREAM_H
#define DV_LIB_RUNTIME_CUDA_STREAM_H

#include "Cuda/Gpu.h"
#include "Pool.h"

namespace dv::rt::cuda {

/// One thread uses it at a time, but any may release its buffers. They keep it
/// alive, so it must be made by std::make_shared.
class PooledStream : public std::enable_shared_from_this<PooledStream> {
public:
  explicit PooledStream(std::shared_ptr<Gpu> opened);
  PooledStream(const PooledStream &) = delete;
  PooledStream &operator=(const PooledStream &) = delete;
  ~PooledStream();

  /// Makes a call, and again with the pools emptied if it lacked memory.
  /// Loading a kernel takes memory too, and the driver may put that off until a
  /// launch.
  template <typename Call, typename Status = Result>
  Status retry(Call call, Status outOfMemory = kOutOfMemory) {
    Entered entered = gpu->enter();
    if (Status status = call(gpu->driver); status != outOfMemory)
      return status;
    wait();
    gpu->freePooled();
    return call(gpu->driver);
  }
  /// The stream, for work that the caller is about to add.
  Stream use() {
    isIdle = false;
    return stream;
  }

  std::shared_ptr<Buffer> allocate(size_t bytes);
  /// Tells a driver that checks memory that the buffer has no contents.
  void reuse(const Buffer &buffer, size_t bytes);
  /// These return at once. The host may read a download after `wait`.
  std::shared_ptr<Buffer> upload(const Tensor &tensor);
  std::shared_ptr<Buffer> download(const Tensor &tensor);
  void copy(const Tensor &from, const Tensor &to);
  std::shared_ptr<Buffer> allocateZeros(size_t bytes);
  static bool isPinned(const Tensor &tensor);

  /// Whether the stream may still read or write `tensor` or a tensor inside it.
  bool isBusy(const Tensor &tensor) const;
  void wait();
  /// How often `wait` has had to wait.
  uint64_t getEpoch() const { return epoch; }
  /// Calls `cleanUp` once the stream has ended, whatever state it is in.
  template <typename CleanUp>
  void close(CleanUp cleanUp) noexcept {
    Entered entered = gpu->enter();
    gpu->driver.synchronize(stream);
    cleanUp(gpu->driver);
  }

  /// Gives the pools' blocks back to the driver. Any thread may call this.
  void freePooled();

  const std::shared_ptr<Gpu> gpu;

private:
  class DeviceBuffer;
  class PinnedBuffer;

  std::shared_ptr<PinnedBuffer> allocatePinned(size_t bytes);
  void release(const PinnedBuffer &buffer);

  Stream stream = nullptr;
  bool isIdle = true, hasDownloads = false;
  std::atomic<uint64_t> epoch = 0;

  /// Only `freePooled` gives a block back, since that has to wait for the GPU.
  Pool devicePool{SIZE_MAX}, pinnedPool{SIZE_MAX};
  /// The pinned blocks that were released while a copy still needed them.
  std::vector<Pool::Block> retiring;
  std::atomic<size_t> retiringBytes = 0;
  std::mutex retiringMutex;
};

} // namespace dv::rt::cuda

#endif // DV_LIB_RUNTIME_CUDA_STREAM_H
