// A stream's copies: between the host and the GPU, and from and to the device
// memory of the caller.

#include "Cuda/Stream.h"

#include "HostMemory.h"

#include <algorithm>
#include <cstring>

using namespace dv::rt;
using namespace dv::rt::cuda;
using Direction = Copy::Direction;

/// Whether the driver has pinned all of a tensor on the host.
static bool isPinnedByCaller(const Gpu &gpu, const Tensor &tensor) {
  Entered driver = gpu.enter();
  auto first = std::bit_cast<Address>(tensor.getBytes());
  Address last = first + tensor.getByteSize() - 1;
  unsigned memoryType = 0;
  unsigned long long firstBlock = 0, lastBlock = 0;
  // The driver refuses an address that it does not know.
  return driver->getPointerAttribute(&memoryType, kMemoryType, first) ==
             kSuccess &&
         memoryType == kHostMemory &&
         driver->getPointerAttribute(&firstBlock, kBufferId, first) ==
             kSuccess &&
         driver->getPointerAttribute(&lastBlock, kBufferId, last) == kSuccess &&
         firstBlock == lastBlock;
}

void PooledStream::issueNow(const Copy &copy) {
  if (copy.bytes == 0)
    return;
  isIdle = false;
  Entered entered = gpu->enter();
  Copy::report(*gpu, copy.issue(gpu->driver, stream));
}

void PooledStream::hold(const Tensor &tensor) {
  held.push_back(tensor.getBuffer());
  if (!tensor.getBuffer()->onDevice)
    waitingBytes += tensor.getByteSize();
}

std::shared_ptr<Buffer> PooledStream::upload(const Tensor &tensor) {
  // A larger copy takes long enough that it should start at once.
  constexpr size_t kLargestListed = 256 << 10;
  size_t bytes = tensor.getByteSize();
  if (bytes == 0)
    return allocate(0);
  ++client->uploads;
  PooledBuffer *pooled = PooledBuffer::of(tensor);
  // An earlier download may not have arrived, but it is ahead in the list.
  bool isOnItsWay = pooled && pooled->owner.get() == this && pooled->isBusy();
  if (isOnItsWay || bytes <= kLargestListed) {
    std::shared_ptr<Buffer> target = allocate(bytes);
    std::shared_ptr<PooledBuffer> staging;
    // The allocation may have waited, after which the host may write the block.
    if (!isOnItsWay || !pooled->isBusy()) {
      staging = take(pinnedPool, bytes);
      std::memcpy(staging->data, tensor.getBytes(), bytes);
      pooled = staging.get();
    }
    pooled->noteCopy();
    add(Copy{Direction::ToDevice, target->data, pooled->data, bytes});
    return target;
  }
  std::shared_ptr<Buffer> target = allocateAhead(inputPool, bytes);
  if (!pooled && isPinnedByCaller(*gpu, tensor)) {
    hold(tensor);
    issueNow({Direction::ToDevice, target->data, tensor.getBytes(), bytes});
  } else {
    stage(tensor, *target);
  }
  return target;
}

// One thread fills pinned memory several times more slowly than the bus empties
// it. So several fill a piece each, and send it while the others go on.
void PooledStream::stage(const Tensor &tensor, const Buffer &target) {
  constexpr size_t kPieceBytes = 1 << 20, kStagingBytes = 16 * kPieceBytes;
  size_t bytes = tensor.getByteSize();
  for (size_t start = 0; start < bytes; start += kStagingBytes) {
    size_t size = std::min(kStagingBytes, bytes - start);
    std::shared_ptr<PooledBuffer> staging = take(pinnedPool, size);
    staging->noteCopy();
    isIdle = false;
    std::atomic<Result> failure = kSuccess;
    auto sendPiece = [&](int64_t number) {
      size_t offset = number * kPieceBytes;
      size_t length = std::min(kPieceBytes, size - offset);
      char *piece = static_cast<char *>(staging->data) + offset;
      std::memcpy(piece, tensor.getBytes() + start + offset, length);
      Address to = std::bit_cast<Address>(target.data) + start + offset;
      Result result = gpu->enter()->copyToDevice(to, piece, length, stream);
      if (result != kSuccess)
        failure = result;
    };
    auto pieces = static_cast<int64_t>((size - 1) / kPieceBytes + 1);
    if (pieces == 1)
      sendPiece(0);
    else
      client->getThreads().run(pieces, std::ref(sendPiece));
    Copy::report(*gpu, failure);
  }
}

std::shared_ptr<Buffer> PooledStream::download(const Tensor &tensor) {
  if (tensor.size() == 0)
    return allocateOnHost(0);
  std::shared_ptr<PooledBuffer> buffer = take(pinnedPool, tensor.getByteSize());
  buffer->noteCopy();
  hasDownloads = true;
  ++client->downloads;
  add(Copy{Direction::ToHost, buffer->data, getDeviceData(tensor),
           tensor.getByteSize()});
  return buffer;
}

void PooledStream::copy(const Tensor &from, const Tensor &to) {
  if (from.size() != 0)
    add(Copy{Direction::OnDevice, getDeviceData(to), getDeviceData(from),
             from.getByteSize()});
}

// Kernels could read the caller's memory, but its address would differ from one
// request to the next, and no graph would serve twice.
std::shared_ptr<Buffer> PooledStream::copyIn(const Tensor &tensor) {
  const PooledBuffer *pooled = PooledBuffer::of(tensor);
  if (!pooled || pooled->isLent)
    gpu->check(gpu->enter()->synchronize(getDefaultStream()),
               "waiting for the work that makes an input");
  std::shared_ptr<Buffer> target =
      allocateAhead(inputPool, tensor.getByteSize());
  hold(tensor);
  issueNow({Direction::OnDevice, target->data, getDeviceData(tensor),
            tensor.getByteSize()});
  return target;
}

std::shared_ptr<Buffer> PooledStream::copyOut(const Tensor &tensor) {
  flush();
  std::shared_ptr<Buffer> target =
      allocateAhead(outputPool, tensor.getByteSize());
  issueNow({Direction::OnDevice, target->data, getDeviceData(tensor),
            tensor.getByteSize()});
  return target;
}
