// Host memory that is reused.

#include "HostMemory.h"

#include "dv/Runtime/Budget.h"

#include <algorithm>
#include <cstdlib>
#include <sys/mman.h>

using namespace dv::rt;

namespace {

struct HostPools {
  static constexpr size_t kLargestSmallBlock = 64 << 10;

  /// Small blocks are many, so threads take them from different pools and do
  /// not wait for each other.
  struct alignas(64) Small {
    Pool pool{size_t{64} << 20};
  };
  std::array<Small, 16> small;
  std::atomic<size_t> threadCount = 0;
  Pool large{size_t{1} << 30};
};

class HeapBuffer final : public Buffer {
public:
  explicit HeapBuffer(size_t bytes)
      : charge(bytes), size(Pool::roundUp(bytes)), pool(getHostPool(size)) {
    try {
      data = takeHostBlock(pool, size);
    } catch (const std::bad_alloc &) {
      fail("out of memory for a tensor of ", bytes, " bytes");
    }
  }
  ~HeapBuffer() override { returnHostBlock(pool, data, size); }

private:
  Budget::Charge charge;
  size_t size;
  Pool &pool;
};

/// Its elements follow it in one block, which halves the visits to the pool.
struct SmallBuffer final : Buffer {
  /// For it and its control block. The elements then start a cache line.
  static constexpr size_t kHeaderBytes = 128;

  /// Hands std::allocate_shared a block that is already taken.
  template <typename T>
  struct Allocator {
    // NOLINTNEXTLINE(readability-identifier-naming)
    using value_type = T;

    Allocator(Pool &pool, Pool::Block block) : pool(&pool), block(block) {}
    template <typename Other>
    Allocator(const Allocator<Other> &other)
        : pool(other.pool), block(other.block) {}

    T *allocate(size_t) {
      static_assert(sizeof(T) <= kHeaderBytes);
      return static_cast<T *>(block.data);
    }
    void deallocate(T *, size_t) {
      returnHostBlock(*pool, block.data, block.size);
    }

    Pool *pool;
    Pool::Block block;
  };

  SmallBuffer(void *block, size_t bytes) : charge(bytes) {
    data = static_cast<char *>(block) + kHeaderBytes;
  }

  Budget::Charge charge;
};

} // namespace

Pool &dv::rt::getHostPool(size_t size) {
  // Never destroyed, since a static tensor may outlive them.
  static auto *pools = new HostPools;
  if (size > HostPools::kLargestSmallBlock)
    return pools->large;
  thread_local size_t own = pools->threadCount++ % pools->small.size();
  return pools->small[own].pool;
}

void *dv::rt::takeHostBlock(Pool &pool, size_t size) {
  constexpr size_t kCacheLine = 64, kHugePage = 2 << 20;
  void *block = pool.take(size);
  if (block)
    return block;
  // Large tensors get huge pages, which saves most misses of the TLB.
  bool isHuge = size >= kHugePage;
  if (posix_memalign(&block, isHuge ? kHugePage : kCacheLine, size) != 0)
    throw std::bad_alloc();
  if (isHuge)
    madvise(block, size, MADV_HUGEPAGE);
  return block;
}

void dv::rt::returnHostBlock(Pool &pool, void *block, size_t size) noexcept {
  if (!pool.keep(block, size))
    std::free(block);
}

std::shared_ptr<Buffer> dv::rt::allocateOnHost(size_t bytes) {
  if (bytes > HostPools::kLargestSmallBlock - SmallBuffer::kHeaderBytes)
    return makePooled<HeapBuffer>(bytes);
  // An empty tensor's address must still be inside the block.
  size_t size =
      Pool::roundUp(SmallBuffer::kHeaderBytes + std::max<size_t>(bytes, 1));
  Pool &pool = getHostPool(size);
  void *block = takeHostBlock(pool, size);
  return std::allocate_shared<SmallBuffer>(
      SmallBuffer::Allocator<SmallBuffer>(pool, {block, size}), block, bytes);
}

std::shared_ptr<Buffer> dv::rt::copyOnHost(const Tensor &tensor) {
  if (getWidth(tensor.getDType()) == 0)
    return tensor.clone().getBuffer();
  std::shared_ptr<Buffer> copy = allocateOnHost(tensor.getByteSize());
  std::copy_n(tensor.getBytes(), tensor.getByteSize(),
              static_cast<char *>(copy->data));
  return copy;
}
