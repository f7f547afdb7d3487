// A CUDA stream, with pools of the memory that its work uses.

#include "Cuda/Stream.h"

#include "HostMemory.h"

using namespace dv::rt;
using namespace dv::rt::cuda;

/// The stream whose Scope this thread is in. Only its work can be using a
/// buffer that this thread releases: a variable changes in a call that runs
/// alone, and every call waits for its stream before it ends.
static thread_local PooledStream *runningStream = nullptr;

PooledBuffer::PooledBuffer(std::shared_ptr<PooledStream> owner, BlockPool &pool,
                           const MemoryBlock &block)
    : owner(std::move(owner)), pool(pool), block(block) {
  data = block.data;
  onDevice = !block.isPinned;
}

PooledBuffer::~PooledBuffer() { PooledStream::release(*this); }

void PooledBuffer::noteCopy() { idleFrom = owner->epoch + 1; }

bool PooledBuffer::isBusy() const { return owner->epoch < idleFrom; }

PooledStream::PooledStream(std::shared_ptr<Gpu> opened)
    : gpu(std::move(opened)), graphs(gpu->driver) {
  gpu->check(gpu->enter()->createStream(&stream, kNonBlockingStream),
             "making a stream");
  gpu->addStream(*this);
}

PooledStream::~PooledStream() {
  // Other streams' graphs may hold this one's weights and variables.
  gpu->dropGraphs();
  gpu->removeStream(*this);
  std::vector<MemoryBlock> blocks;
  drainPools(blocks);
  gpu->free(blocks);
  gpu->enter()->destroyStream(stream);
}

PooledStream::Scope::Scope(PooledStream &stream, Client &client)
    : stream(stream) {
  // A smaller request would else take its oversized blocks, and fail too.
  if (std::exchange(stream.ranOutOfMemory, false))
    stream.gpu->freePooled();
  stream.client = &client;
  runningStream = &stream;
}

PooledStream::Scope::~Scope() {
  // Only a failure leaves work behind.
  if (!stream.isIdle) {
    stream.isSpoiled = true;
    stream.commands.clear();
    ++stream.issuedLists;
    stream.close([](const Driver &) {});
    stream.becomeIdle();
  }
  stream.client = nullptr;
  runningStream = nullptr;
}

MemoryBlock PooledStream::allocateBlock(size_t size, bool isPinned) {
  if (isPinned) {
    void *data = nullptr;
    gpu->check(retry([&](const Driver &driver) {
                 return driver.allocatePinned(&data, size, 0);
               }),
               "pinning host memory");
    return {data, size, isPinned};
  }
  Address address = 0;
  Result result = retry(
      [&](const Driver &driver) { return driver.allocate(&address, size); });
  ranOutOfMemory = result == kOutOfMemory;
  if (ranOutOfMemory)
    fail("the GPU is out of memory: ", size, " more bytes are needed beside ",
         gpu->getDeviceBytes(),
         " in use; send a smaller batch, or use a larger GPU");
  gpu->check(result, "allocating memory");
  gpu->countMemory(static_cast<int64_t>(size));
  return {std::bit_cast<void *>(address), size, isPinned};
}

std::shared_ptr<PooledBuffer> PooledStream::take(BlockPool &pool,
                                                 size_t bytes) {
  // This bounds what a large upload, or a loop of them, ties up.
  constexpr size_t kMostWaitingBytes = 128 << 20;
  if (&pool != &workPool && waitingBytes > kMostWaitingBytes)
    wait();
  size_t size = Pool::roundUp(bytes);
  std::optional<MemoryBlock> block = pool.take(size);
  if (!block) {
    block = allocateBlock(size, /*isPinned=*/&pool == &pinnedPool);
    pool.adopt(*block);
  }
  return makePooled<PooledBuffer>(shared_from_this(), pool, *block);
}

std::shared_ptr<Buffer> PooledStream::allocate(size_t bytes) {
  std::shared_ptr<Buffer> buffer = take(workPool, bytes);
  if (gpu->driver.reuse)
    add(ReuseHint{buffer->data, bytes});
  return buffer;
}

std::shared_ptr<PooledBuffer> PooledStream::allocateAhead(BlockPool &pool,
                                                          size_t bytes) {
  std::shared_ptr<PooledBuffer> buffer = take(pool, bytes);
  isIdle = false;
  if (gpu->driver.reuse)
    gpu->enter()->reuse(std::bit_cast<Address>(buffer->data), bytes, stream);
  return buffer;
}

// In the list, this would make the first request differ from the second.
std::shared_ptr<Buffer> PooledStream::allocateZeros(size_t bytes) {
  std::shared_ptr<Buffer> buffer = allocateAhead(inputPool, bytes);
  gpu->check(gpu->enter()->fill(std::bit_cast<Address>(buffer->data), 0, bytes,
                                stream),
             "clearing memory");
  return buffer;
}

void PooledStream::release(const PooledBuffer &buffer) {
  MemoryBlock block = buffer.block;
  block.lastList = 0;
  if (buffer.isLent) {
    // The driver waits for every stream before it frees a block.
    buffer.pool.forget(block);
    return buffer.owner->gpu->free({&block, 1});
  }
  PooledStream *user = runningStream;
  if (!user || user->isIdle || (block.isPinned && !buffer.isBusy()))
    return buffer.pool.keep(block);
  if (&buffer.pool == &user->workPool) {
    block.lastList = user->issuedLists + 1;
    return buffer.pool.keep(block);
  }
  user->retiring.push_back({buffer.owner, &buffer.pool, block});
  if (block.isPinned)
    user->waitingBytes += block.size;
}

void PooledStream::drainPools(std::vector<MemoryBlock> &drained) {
  for (BlockPool *pool : {&workPool, &inputPool, &outputPool, &pinnedPool})
    pool->drain(issuedLists, drained);
}

void PooledStream::dropGraphs() noexcept {
  close([&](const Driver &) { graphs.clear(); });
}

Result PooledStream::issueList(size_t &position) {
  std::lock_guard lock(issueMutex);
  if (position == 0 && graphs.launch(commands, stream)) {
    ++client->graphLaunches;
    return kSuccess;
  }
  return commands.issue(gpu->driver, stream, position);
}

void PooledStream::flush() {
  Entered entered = gpu->enter();
  size_t position = 0;
  Result result = issueList(position);
  // Loading a kernel takes memory, and the driver may put that off until a
  // launch. The first try has let go of the lock that this takes.
  if (result == kOutOfMemory) {
    gpu->freePooled();
    result = issueList(position);
  }
  if (result != kSuccess) {
    isSpoiled = true;
    CommandList failed = std::exchange(commands, {});
    failed.report(*gpu, result, position);
  }
  commands.clear();
  ++issuedLists;
}

bool PooledStream::isBusy(const Tensor &tensor) const {
  if (!hasDownloads || tensor.getDType() == DType::Variant)
    return hasDownloads;
  const PooledBuffer *buffer = PooledBuffer::of(tensor);
  return buffer && buffer->isBusy();
}

void PooledStream::wait() {
  if (isIdle)
    return;
  flush();
  ++client->waits;
  gpu->check(gpu->enter()->synchronize(stream),
             "running the kernels, and this process cannot use the GPU again");
  becomeIdle();
}

void PooledStream::becomeIdle() noexcept {
  isIdle = true;
  hasDownloads = false;
  ++epoch;
  for (const Retiring &released : retiring)
    released.pool->keep(released.block);
  retiring.clear();
  held.clear();
  waitingBytes = 0;
}
