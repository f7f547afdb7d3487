// Free blocks of device or pinned memory, handed out in a repeatable order.
//
// A CUDA graph holds addresses, so it serves again only if a request gets the
// blocks that it got before. The pool therefore gives the oldest block that
// fits, whatever the order in which blocks came back. A block that is added
// later, for another shape or another model, changes no earlier choice.

#ifndef DV_LIB_RUNTIME_CUDA_BLOCKPOOL_H
#define DV_LIB_RUNTIME_CUDA_BLOCKPOOL_H

#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <vector>

namespace dv::rt::cuda {

struct MemoryBlock {
  void *data;
  size_t size;
  bool isPinned;
  /// Counts the pool's blocks, from the oldest.
  uint64_t serial = 0;
  /// The last of its stream's command lists that may use it; 0 for none.
  uint64_t lastList = 0;
};

/// Any number of threads may use it.
class BlockPool {
public:
  /// A free block of `size` bytes, or of up to twice that.
  std::optional<MemoryBlock> take(size_t size);
  /// Makes a new block one of the pool's, and leaves it in use.
  void adopt(MemoryBlock &block);
  void keep(const MemoryBlock &block) noexcept;
  /// For a block in use that will not come back.
  void forget(const MemoryBlock &block) noexcept;
  /// Hands over the free blocks that no list after `issuedLists` uses.
  void drain(uint64_t issuedLists, std::vector<MemoryBlock> &drained);

private:
  struct SizeClass {
    /// A heap with the oldest on top, and with room for those in use.
    std::vector<MemoryBlock> free;
    size_t blockCount = 0;
  };

  std::mutex mutex;
  std::map<size_t, SizeClass> classes;
  uint64_t nextSerial = 0;
};

} // namespace dv::rt::cuda

#endif // DV_LIB_RUNTIME_CUDA_BLOCKPOOL_H
