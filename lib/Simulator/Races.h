// Who has touched each piece of memory in a simulated launch, and when.
//
// No order of threads is relied on. Between two barriers, a word of shared
// memory that one thread writes may not be touched by another, nor may device
// memory that it has written. No barrier opens that to another block: only a
// fence and an atomic in the writer's block, and an atomic at the same address
// and a fence in the reader's.

#ifndef DV_LIB_SIMULATOR_RACES_H
#define DV_LIB_SIMULATOR_RACES_H

#include "Memory.h"

namespace dv::rt::cuda::sim {

/// Which thread is running, and since when.
struct Moment {
  uint32_t thread = 0;
  /// These count barriers and blocks.
  uint32_t phase = 0, firstPhaseOfBlock = 0;
};

struct Touch {
  bool isByAnother(const Moment &now) const {
    return phase == now.phase && thread != now.thread;
  }
  uint32_t phase = 0, thread = 0;
};

/// Who last wrote each byte of the device blocks that a launch writes.
class Writers {
public:
  /// For an access that is within a block. Returns whether it is a race.
  bool note(const Memory &memory, Address address, uint64_t bytes, bool isWrite,
            const Moment &now);
  void noteFence(const Moment &now);
  void noteAtomic(Address address, const Moment &now);

private:
  struct Block {
    Address start;
    std::vector<Touch> writes;
  };

  bool isVisible(const Touch &write, const Moment &now) const;

  std::vector<Block> blocks;
  Touch lastFence, lastAtomic;
  Address lastAtomicAddress = 0;
  /// The phases before this have been released, or never will be.
  uint32_t firstUnreleased = 0;
  /// The phases whose writes each atomic's address has released.
  std::map<Address, std::vector<uint32_t>> released;
  /// For each released phase, the phase that last acquired it.
  std::vector<uint32_t> acquiredIn;
};

class SharedMemory {
public:
  explicit SharedMemory(size_t size)
      : size(size), chunks(size / sizeof(Chunk) + 1), words((size + 3) / 4) {}

  /// The bytes, or null and a `problem`.
  char *resolve(uint64_t offset, uint64_t bytes, bool isWrite,
                const Moment &now, const char *&problem);
  /// From the start of a `cp.async` to its thread's wait, nothing may touch its
  /// chunk. The wait then counts as the write.
  void beginCopy(uint64_t offset, const Moment &now);
  void endCopy(uint64_t offset, const Moment &now);

  static constexpr uint64_t kChunkBytes = 16;

private:
  struct Word {
    Touch write, read;
    bool isInFlight = false;
  };
  struct alignas(kChunkBytes) Chunk {
    char bytes[kChunkBytes];
  };

  size_t size;
  std::vector<Chunk> chunks;
  std::vector<Word> words;
};

} // namespace dv::rt::cuda::sim

#endif // DV_LIB_SIMULATOR_RACES_H
