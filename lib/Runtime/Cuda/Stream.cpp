// A CUDA stream, with pools of the memory that its work uses.

#include "Cuda/Stream.h"

#include "HostMemory.h"

#include <algorithm>
#include <cstring>

using namespace dv::rt;
using namespace dv::rt::cuda;

/// These bound the pinned memory that a large upload takes.
static constexpr size_t kStagingBytes = 16 << 20, kMaxRetiringBytes = 128 << 20;

class PooledStream::DeviceBuffer final : public Buffer {
public:
  DeviceBuffer(std::shared_ptr<PooledStream> owner, Pool::Block block)
      : owner(std::move(owner)), size(block.size) {
    data = block.data;
    onDevice = true;
  }
  ~DeviceBuffer() override { owner->devicePool.keep(data, size); }

private:
  std::shared_ptr<PooledStream> owner;
  size_t size;
};

class PooledStream::PinnedBuffer final : public Buffer {
public:
  PinnedBuffer(std::shared_ptr<PooledStream> owner, Pool::Block block)
      : owner(std::move(owner)), size(block.size) {
    data = block.data;
  }
  ~PinnedBuffer() override { owner->release(*this); }

  void noteCopy() { idleFrom = owner->epoch + 1; }
  bool isBusy() const { return owner->epoch < idleFrom; }

  const std::shared_ptr<PooledStream> owner;
  const size_t size;

private:
  uint64_t idleFrom = 0;
};

PooledStream::PooledStream(std::shared_ptr<Gpu> opened)
    : gpu(std::move(opened)) {
  gpu->check(gpu->enter()->createStream(&stream, kNonBlockingStream),
             "making a stream");
  gpu->addStream(*this);
}

PooledStream::~PooledStream() {
  gpu->removeStream(*this);
  close([&](const Driver &driver) {
    for (Pool::Block block : retiring)
      driver.freePinned(block.data);
    freePooled();
    driver.destroyStream(stream);
  });
}

void PooledStream::freePooled() {
  std::vector<Pool::Block> deviceBlocks = devicePool.drain(),
                           pinnedBlocks = pinnedPool.drain();
  // Work that was queued before a block came back may still use it.
  close([&](const Driver &driver) {
    for (Pool::Block block : deviceBlocks) {
      driver.free(std::bit_cast<Address>(block.data));
      gpu->countMemory(-static_cast<int64_t>(block.size));
    }
    for (Pool::Block block : pinnedBlocks)
      driver.freePinned(block.data);
  });
}

std::shared_ptr<Buffer> PooledStream::allocate(size_t bytes) {
  size_t size = Pool::roundUp(bytes);
  auto address = std::bit_cast<Address>(devicePool.take(size));
  if (!address) {
    Result result = retry(
        [&](const Driver &driver) { return driver.allocate(&address, size); });
    if (result == kOutOfMemory)
      fail("the GPU is out of memory: ", bytes,
           " more bytes are needed beside ", gpu->getDeviceBytes(),
           " in use; send a smaller batch, or use a larger GPU");
    gpu->check(result, "allocating memory");
    gpu->countMemory(static_cast<int64_t>(size));
  }
  auto buffer = makePooled<DeviceBuffer>(
      shared_from_this(), Pool::Block{std::bit_cast<void *>(address), size});
  reuse(*buffer, bytes);
  return buffer;
}

std::shared_ptr<Buffer> PooledStream::allocateZeros(size_t bytes) {
  std::shared_ptr<Buffer> buffer = allocate(bytes);
  gpu->check(
      gpu->enter()->fill(std::bit_cast<Address>(buffer->data), 0, bytes, use()),
      "clearing memory");
  return buffer;
}

void PooledStream::reuse(const Buffer &buffer, size_t bytes) {
  if (gpu->driver.reuse)
    gpu->enter()->reuse(std::bit_cast<Address>(buffer.data), bytes, use());
}

std::shared_ptr<PooledStream::PinnedBuffer>
PooledStream::allocatePinned(size_t bytes) {
  if (retiringBytes > kMaxRetiringBytes)
    wait();
  size_t size = Pool::roundUp(bytes);
  void *data = pinnedPool.take(size);
  if (!data)
    gpu->check(retry([&](const Driver &driver) {
                 return driver.allocatePinned(&data, size, 0);
               }),
               "pinning host memory");
  return makePooled<PinnedBuffer>(shared_from_this(), Pool::Block{data, size});
}

void PooledStream::release(const PinnedBuffer &buffer) {
  std::lock_guard lock(retiringMutex);
  if (!buffer.isBusy()) {
    pinnedPool.keep(buffer.data, buffer.size);
    return;
  }
  retiring.push_back({buffer.data, buffer.size});
  retiringBytes += buffer.size;
}

std::shared_ptr<Buffer> PooledStream::upload(const Tensor &tensor) {
  size_t bytes = tensor.getByteSize();
  std::shared_ptr<Buffer> copy = allocate(bytes);
  auto send = [&](PinnedBuffer &source, size_t offset, size_t size) {
    source.noteCopy();
    gpu->check(
        gpu->enter()->copyToDevice(std::bit_cast<Address>(copy->data) + offset,
                                   source.data, size, use()),
        "copying to the GPU");
  };
  if (bytes == 0)
    return copy;
  ++gpu->uploads;
  // An earlier download may not have arrived, but it is ahead in the stream.
  if (auto *pinned = dynamic_cast<PinnedBuffer *>(tensor.getBuffer().get());
      pinned && pinned->owner.get() == this && pinned->isBusy()) {
    send(*pinned, 0, bytes);
    return copy;
  }
  for (size_t offset = 0; offset < bytes; offset += kStagingBytes) {
    size_t size = std::min(kStagingBytes, bytes - offset);
    std::shared_ptr<PinnedBuffer> staging = allocatePinned(size);
    std::memcpy(staging->data, tensor.getBytes() + offset, size);
    send(*staging, offset, size);
  }
  return copy;
}

std::shared_ptr<Buffer> PooledStream::download(const Tensor &tensor) {
  if (tensor.size() == 0)
    return allocateOnHost(0);
  std::shared_ptr<PinnedBuffer> buffer = allocatePinned(tensor.getByteSize());
  buffer->noteCopy();
  hasDownloads = true;
  ++gpu->downloads;
  gpu->check(gpu->enter()->copyToHost(buffer->data, getAddress(tensor),
                                      tensor.getByteSize(), use()),
             "copying from the GPU");
  return buffer;
}

void PooledStream::copy(const Tensor &from, const Tensor &to) {
  if (from.size() == 0)
    return;
  gpu->check(gpu->enter()->copyOnDevice(getAddress(to), getAddress(from),
                                        from.getByteSize(), use()),
             "copying on the GPU");
}

bool PooledStream::isPinned(const Tensor &tensor) {
  return dynamic_cast<PinnedBuffer *>(tensor.getBuffer().get()) != nullptr;
}

bool PooledStream::isBusy(const Tensor &tensor) const {
  if (!hasDownloads || tensor.getDType() == DType::Variant)
    return hasDownloads;
  const auto *pinned = dynamic_cast<PinnedBuffer *>(tensor.getBuffer().get());
  return pinned && pinned->isBusy();
}

void PooledStream::wait() {
  if (isIdle)
    return;
  ++gpu->waits;
  gpu->check(gpu->enter()->synchronize(stream),
             "running the kernels, and this process cannot use the GPU again");
  isIdle = true;
  hasDownloads = false;
  std::lock_guard lock(retiringMutex);
  ++epoch;
  for (Pool::Block block : retiring)
    pinnedPool.keep(block.data, block.size);
  retiring.clear();
  retiringBytes = 0;
}
