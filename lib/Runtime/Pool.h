// Reuse of freed memory between kernels and between requests.

#ifndef DV_LIB_RUNTIME_POOL_H
#define DV_LIB_RUNTIME_POOL_H

#include <array>
#include <bit>
#include <cstddef>
#include <mutex>
#include <vector>

namespace dv::rt {

/// Free blocks by size class. The last one freed is the first reused, because
/// it is the likeliest to be in a cache.
class Pool {
public:
  struct Block {
    void *data;
    size_t size;
  };

  explicit Pool(size_t maxHeldBytes) : maxHeldBytes(maxHeldBytes) {}

  /// The size of a class. Four to each power of two waste at most a quarter.
  static size_t roundUp(size_t bytes) {
    size_t step = getStep(bytes);
    return bytes == 0 ? step : (bytes + step - 1) / step * step;
  }

  /// A free block of the class `size`, or null.
  void *take(size_t size) {
    std::lock_guard lock(mutex);
    std::vector<Block> &blocks = getClass(size);
    if (blocks.empty())
      return nullptr;
    void *data = blocks.back().data;
    blocks.pop_back();
    heldBytes -= size;
    return data;
  }

  /// Returns false if the pool is full and the caller must free the block.
  bool keep(void *data, size_t size) noexcept {
    std::lock_guard lock(mutex);
    if (size > maxHeldBytes - heldBytes)
      return false;
    try {
      getClass(size).push_back({data, size});
    } catch (const std::bad_alloc &) {
      return false;
    }
    heldBytes += size;
    return true;
  }

  /// Hands every block to the caller.
  std::vector<Block> drain() {
    std::lock_guard lock(mutex);
    std::vector<Block> all;
    for (const std::vector<Block> &blocks : classes)
      all.insert(all.end(), blocks.begin(), blocks.end());
    classes = {};
    heldBytes = 0;
    return all;
  }

private:
  static constexpr size_t kClassesPerPower = 4, kLeastStep = 64;

  static size_t getStep(size_t bytes) {
    return std::max(std::bit_floor(bytes) / kClassesPerPower, kLeastStep);
  }
  std::vector<Block> &getClass(size_t size) {
    int stepBits = std::countr_zero(getStep(size));
    return classes[stepBits * kClassesPerPower + (size >> stepBits)];
  }

  size_t maxHeldBytes;

  std::mutex mutex;
  std::array<std::vector<Block>, 64 * kClassesPerPower> classes;
  size_t heldBytes = 0;
};

} // namespace dv::rt

#endif // DV_LIB_RUNTIME_POOL_H
