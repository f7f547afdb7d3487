// Detects data races in a simulated launch.
//
// Threads run one at a time, but no order of them is relied on. A phase is the
// time between two barriers of a block. Within one, memory that a thread writes
// may not be accessed by another. Barriers order nothing between blocks. That
// takes a release and an acquire:
//
//   the writer's block    write, barrier, fence, atomic(p)
//   the reader's block    atomic(p), fence, barrier, read

#ifndef DV_LIB_SIMULATOR_RACES_H
#define DV_LIB_SIMULATOR_RACES_H

#include "Memory.h"

namespace dv::rt::cuda::sim {

/// Which thread is running, and since when.
struct Moment {
  uint32_t thread = 0;
  /// Phases are numbered from 1 through all the blocks of the launch.
  uint32_t phase = 0, firstPhaseOfBlock = 0;
};

/// Phase 0 stands for no access.
struct Access {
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
    std::vector<Access> writes;
  };

  bool isVisible(const Access &write, const Moment &now) const;

  std::vector<Block> blocks;
  Access lastFence, lastAtomic;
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
    Access write, read;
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
