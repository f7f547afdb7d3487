// Free blocks of device or pinned memory, handed out in a repeatable order.

#include "Cuda/BlockPool.h"

#include <algorithm>
#include <bit>

using namespace dv::rt::cuda;

static bool isNewer(const MemoryBlock &a, const MemoryBlock &b) {
  return a.serial > b.serial;
}

std::optional<MemoryBlock> BlockPool::take(size_t size) {
  std::lock_guard lock(mutex);
  std::vector<MemoryBlock> *oldest = nullptr;
  for (auto at = classes.lower_bound(size);
       at != classes.end() && at->first <= 2 * size; ++at) {
    std::vector<MemoryBlock> &free = at->second.free;
    if (!free.empty() && (!oldest || isNewer(oldest->front(), free.front())))
      oldest = &free;
  }
  if (!oldest)
    return std::nullopt;
  std::ranges::pop_heap(*oldest, isNewer);
  MemoryBlock block = oldest->back();
  oldest->pop_back();
  return block;
}

void BlockPool::adopt(MemoryBlock &block) {
  std::lock_guard lock(mutex);
  SizeClass &sizeClass = classes[block.size];
  sizeClass.free.reserve(std::bit_ceil(++sizeClass.blockCount));
  block.serial = nextSerial++;
}

void BlockPool::keep(const MemoryBlock &block) noexcept {
  std::lock_guard lock(mutex);
  std::vector<MemoryBlock> &free = classes.find(block.size)->second.free;
  free.push_back(block);
  std::ranges::push_heap(free, isNewer);
}

void BlockPool::forget(const MemoryBlock &block) noexcept {
  std::lock_guard lock(mutex);
  --classes.find(block.size)->second.blockCount;
}

void BlockPool::drain(uint64_t issuedLists, std::vector<MemoryBlock> &drained) {
  std::lock_guard lock(mutex);
  for (auto &[size, sizeClass] : classes) {
    std::vector<MemoryBlock> &free = sizeClass.free;
    drained.reserve(drained.size() + free.size());
    auto unused = std::ranges::partition(free, [&](const MemoryBlock &block) {
      return block.lastList > issuedLists;
    });
    drained.insert(drained.end(), unused.begin(), unused.end());
    sizeClass.blockCount -= unused.size();
    free.erase(unused.begin(), unused.end());
    std::ranges::make_heap(free, isNewer);
  }
}
