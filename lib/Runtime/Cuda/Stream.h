// A CUDA stream, with pools of the memory that its work uses.
//
// Kernels and small copies are not issued at once. They join a command list,
// which goes to the driver when the host has to wait or the list grows long,
// and as one CUDA graph if it has been seen before.
//
// Large uploads, and copies from and to the caller's memory, are issued at once
// and so overtake the list. No graph then holds an address that dv does not
// own. Their targets come from pools of their own, where no listed command can
// still need a free block.
//
// When a released block may be used again:
// - one from the work pool at once, since work in one stream is ordered;
// - a pinned one when no copy needs it, since the host would write it;
// - any other after the next wait. That includes a block of another stream,
//   such as a variable's, because that stream may be running another model.

#ifndef DV_LIB_RUNTIME_CUDA_STREAM_H
#define DV_LIB_RUNTIME_CUDA_STREAM_H

#include "Cuda/BlockPool.h"
#include "Cuda/Client.h"
#include "Cuda/GraphCache.h"

namespace dv::rt::cuda {

/// A block that goes back to its pool.
class PooledBuffer final : public Buffer {
public:
  PooledBuffer(std::shared_ptr<PooledStream> owner, BlockPool &pool,
               const MemoryBlock &block);
  ~PooledBuffer() override;
  void lend() override { isLent = true; }

  /// Null if `tensor` is in other memory.
  static PooledBuffer *of(const Tensor &tensor) {
    return dynamic_cast<PooledBuffer *>(tensor.getBuffer().get());
  }

  /// For pinned memory: a copy from it or to it has been added to the stream.
  void noteCopy();
  bool isBusy() const;

  const std::shared_ptr<PooledStream> owner;
  BlockPool &pool;
  const MemoryBlock block;
  std::atomic<bool> isLent = false;

private:
  uint64_t idleFrom = 0;
};

/// One thread uses it at a time, within a Scope, but any may release its
/// buffers. They keep it alive, so it must be made by std::make_shared.
class PooledStream : public std::enable_shared_from_this<PooledStream> {
public:
  explicit PooledStream(std::shared_ptr<Gpu> opened);
  PooledStream(const PooledStream &) = delete;
  PooledStream &operator=(const PooledStream &) = delete;
  ~PooledStream();

  /// The use of a stream by this thread, for one model. It leaves the stream
  /// idle.
  class Scope {
  public:
    Scope(PooledStream &stream, Client &client);
    Scope(const Scope &) = delete;
    Scope &operator=(const Scope &) = delete;
    ~Scope();

  private:
    PooledStream &stream;
  };

  /// Makes a call, and again with the pools emptied if it lacked memory.
  template <typename Call, typename Status = Result>
  Status retry(Call call, Status outOfMemory = kOutOfMemory) {
    Entered entered = gpu->enter();
    if (Status status = call(gpu->driver); status != outOfMemory)
      return status;
    wait();
    gpu->freePooled();
    return call(gpu->driver);
  }

  template <typename Command>
  void add(const Command &command, std::span<const uint64_t> arguments = {}) {
    // In a long loop the GPU then works while the host makes the next list.
    constexpr size_t kLongestList = 1024;
    if (commands.countWork() >= kLongestList)
      flush();
    isIdle = false;
    commands.add(command, arguments);
  }

  std::shared_ptr<Buffer> allocate(size_t bytes);
  std::shared_ptr<Buffer> allocateZeros(size_t bytes);

  // Transfers.cpp has these. The host may read a download after `wait`.

  std::shared_ptr<Buffer> upload(const Tensor &tensor);
  std::shared_ptr<Buffer> download(const Tensor &tensor);
  void copy(const Tensor &from, const Tensor &to);
  /// Copy from the caller's device memory, and to memory that it may keep.
  std::shared_ptr<Buffer> copyIn(const Tensor &tensor);
  std::shared_ptr<Buffer> copyOut(const Tensor &tensor);

  /// Whether the stream may still read or write `tensor` or a tensor inside it.
  bool isBusy(const Tensor &tensor) const;
  void wait();
  /// How often `wait` has had to wait.
  uint64_t getEpoch() const { return epoch; }
  /// Whether work that was added has not been done, and never will be.
  bool hasDroppedWork() const { return isSpoiled; }
  /// Calls `cleanUp` once the issued work has ended, however it ends.
  template <typename CleanUp>
  void close(CleanUp cleanUp) noexcept {
    Entered entered = gpu->enter();
    std::lock_guard lock(issueMutex);
    gpu->driver.synchronize(stream);
    cleanUp(gpu->driver);
  }

  // Any thread may call these, and must call both before it frees the blocks.

  /// Takes the free blocks that only issued work can still be using.
  void drainPools(std::vector<MemoryBlock> &drained);
  /// Waits for the issued work first.
  void dropGraphs() noexcept;

  const std::shared_ptr<Gpu> gpu;

private:
  friend class PooledBuffer;

  /// A released block that waits for the stream.
  struct Retiring {
    /// Keeps the pool alive.
    std::shared_ptr<PooledStream> owner;
    BlockPool *pool;
    MemoryBlock block;
  };

  std::shared_ptr<PooledBuffer> take(BlockPool &pool, size_t bytes);
  MemoryBlock allocateBlock(size_t size, bool isPinned);
  /// A block that commands may write ahead of the list.
  std::shared_ptr<PooledBuffer> allocateAhead(BlockPool &pool, size_t bytes);
  static void release(const PooledBuffer &buffer);

  /// Issues a copy ahead of the list.
  void issueNow(const Copy &copy);
  void stage(const Tensor &tensor, const Buffer &target);
  /// Keeps a copy's source alive and unchanged until the next wait.
  void hold(const Tensor &tensor);

  void flush();
  /// Issues the list from `position` on, which it advances.
  Result issueList(size_t &position);
  void becomeIdle() noexcept;

  Stream stream = nullptr;
  Client *client = nullptr;
  bool isIdle = true, hasDownloads = false, isSpoiled = false;
  bool ranOutOfMemory = false;
  std::atomic<uint64_t> epoch = 0;

  CommandList commands;
  std::atomic<uint64_t> issuedLists = 0;
  /// Guards `graphs`, and keeps other threads from waiting for the stream
  /// during a capture, which would void it.
  std::mutex issueMutex;
  GraphCache graphs;

  /// Outputs have their own pool, so that those which a caller keeps do not
  /// change the addresses of the next request.
  BlockPool workPool, inputPool, outputPool, pinnedPool;
  std::vector<Retiring> retiring;
  std::vector<std::shared_ptr<Buffer>> held;
  /// The host memory in those two.
  size_t waitingBytes = 0;
};

} // namespace dv::rt::cuda

#endif // DV_LIB_RUNTIME_CUDA_STREAM_H
