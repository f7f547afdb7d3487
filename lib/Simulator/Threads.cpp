// Runs a simulated kernel's threads, and checks how they work together.
//
// Each thread is a coroutine that runs until a barrier or a warp instruction.
// So no order of threads is relied on: between two barriers, a word of shared
// memory that one thread writes may not be touched by another. Nor may device
// memory that it has written, and no barrier opens that to another block.

#include "Threads.h"

#include <algorithm>
#include <memory_resource>
#include <span>
#include <utility>

using namespace dv::rt;
using namespace dv::rt::cuda;
using Wait = SimulatedThread::Wait;

namespace {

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
  bool note(const sim::Memory &memory, Address address, uint64_t bytes,
            bool isWrite, const Moment &now) {
    auto block = std::ranges::find_if(blocks, [&](const Block &known) {
      return address - known.start < known.writes.size();
    });
    if (block == blocks.end()) {
      auto [start, end] = isWrite ? memory.getDeviceRange(address)
                                  : std::pair(address, address);
      if (start == end)
        return false;
      block = blocks.insert(block, {start, std::vector<Touch>(end - start)});
    }
    bool races = false;
    for (Touch &write :
         std::span(block->writes).subspan(address - block->start, bytes)) {
      races |= write.isByAnother(now) ||
               (write.phase != 0 && write.phase < now.firstPhaseOfBlock);
      if (isWrite)
        write = {now.phase, now.thread};
    }
    return races;
  }

private:
  struct Block {
    Address start;
    std::vector<Touch> writes;
  };
  std::vector<Block> blocks;
};

class SharedMemory {
public:
  explicit SharedMemory(size_t size)
      : size(size), chunks(size / sizeof(Chunk) + 1), words((size + 3) / 4) {}

  /// The bytes, or null and a `problem`.
  char *resolve(uint64_t offset, uint64_t bytes, bool isWrite,
                const Moment &now, const char *&problem) {
    if (bytes > size || offset > size - bytes) {
      problem = "an access outside the launch's shared memory";
      return nullptr;
    }
    for (uint64_t i = offset / 4; i <= (offset + bytes - 1) / 4; ++i) {
      auto &[write, read] = words[i];
      if (write.isByAnother(now) || (isWrite && read.isByAnother(now)))
        problem = "two threads use a word of shared memory with no barrier "
                  "between them";
      else if (!isWrite && write.phase < now.firstPhaseOfBlock)
        problem = "a read of shared memory that was never written";
      Touch &touch = isWrite ? write : read;
      touch = {now.phase, touch.isByAnother(now) ? kSeveral : now.thread};
    }
    return problem ? nullptr : reinterpret_cast<char *>(chunks.data()) + offset;
  }

private:
  static constexpr uint32_t kSeveral = UINT32_MAX;

  struct Word {
    Touch write, read;
  };
  struct alignas(16) Chunk {
    char bytes[16];
  };

  size_t size;
  std::vector<Chunk> chunks;
  std::vector<Word> words;
};

class Scheduler {
public:
  Scheduler(sim::Launch &launch, sim::Memory &memory)
      : launch(launch), memory(memory), current(*launch.function.thread),
        shared(launch.sharedBytes), threads(launch.threads) {
    for (uint64_t &argument : launch.arguments)
      parameters.push_back(&argument);
    current = {access, allocateFrame, 0, 0, launch.threads, launch.blocks};
    running = this;
  }
  Scheduler(const Scheduler &) = delete;
  Scheduler &operator=(const Scheduler &) = delete;
  ~Scheduler() { running = nullptr; }

  void runBlock(uint32_t block) {
    current.blockId = block;
    now.firstPhaseOfBlock = ++now.phase;
    frames.release();
    std::ranges::fill(threads, Thread());
    do {
      for (size_t first = 0; first < threads.size(); first += kWarpSize)
        runWarp(std::span(threads).subspan(
            first, std::min<size_t>(kWarpSize, threads.size() - first)));
      if (!areTogether(threads))
        memory.report("not every thread of a block reaches the same barrier");
      ++now.phase;
    } while (threads[0].wait == Wait::Barrier && memory.fault.empty());
  }

private:
  struct Thread {
    void *frame = nullptr;
    Wait wait = Wait::None;
    uint32_t site = 0, mask = 0, value = 0, lane = 0;
  };

  static bool areTogether(std::span<const Thread> group) {
    return std::ranges::all_of(group, [&](const Thread &thread) {
      return thread.wait == group[0].wait && thread.site == group[0].site;
    });
  }

  /// Until each lane has ended or waits at a barrier.
  void runWarp(std::span<Thread> warp) {
    while (memory.fault.empty()) {
      for (Thread &thread : warp)
        step(thread);
      if (std::ranges::none_of(warp, [](const Thread &thread) {
            return thread.wait > Wait::Barrier;
          }))
        return;
      // A partial mask is legal on hardware, but is not modelled.
      if (!areTogether(warp) ||
          std::cmp_not_equal(
              std::ranges::count(warp, UINT32_MAX, &Thread::mask), kWarpSize))
        return memory.report(
            "not every lane of a warp takes part in a shuffle or a ballot");
      exchange(warp);
    }
  }

  static void exchange(std::span<Thread> warp) {
    uint32_t values[kWarpSize], ballot = 0;
    for (uint32_t lane = 0; lane < kWarpSize; ++lane) {
      values[lane] = warp[lane].value;
      ballot |= uint32_t{values[lane] != 0} << lane;
    }
    for (Thread &thread : warp)
      thread.value = thread.wait == Wait::Ballot
                         ? ballot
                         : values[thread.lane % kWarpSize];
  }

  void step(Thread &thread) {
    now.thread = current.threadId = &thread - threads.data();
    current.wait = Wait::None;
    current.site = 0;
    current.value = thread.value;
    if (thread.wait == Wait::None)
      thread.frame = launch.function.start(parameters.data());
    else
      launch.function.resume(thread.frame);
    thread = {thread.frame, current.wait,  current.site,
              current.mask, current.value, current.lane};
  }

  static void *access(uint64_t address, uint64_t bytes, uint64_t alignment,
                      uint32_t isWrite) {
    // After a fault the thread runs on to its next stop over these bytes.
    alignas(64) static char nowhere[256];
    Scheduler &self = *running;
    const char *problem = (address & (alignment - 1)) != 0
                              ? "a misaligned access to memory"
                              : nullptr;
    uint64_t offset = address - SimulatedThread::kSharedBase;
    char *found = nullptr;
    if (!problem && offset <= UINT32_MAX)
      found = self.shared.resolve(offset, bytes, isWrite, self.now, problem);
    else if (!problem)
      found = self.memory.resolve(address, bytes, isWrite);
    if (found && offset > UINT32_MAX &&
        self.writers.note(self.memory, address, bytes, isWrite, self.now))
      problem = "two threads use a byte of device memory with no barrier "
                "between them";
    if (problem)
      self.memory.report(problem);
    return found ? found : nowhere;
  }

  static void *allocateFrame(uint64_t bytes) {
    return running->frames.allocate(bytes, 64);
  }

  /// The driver's lock lets only one kernel run at a time.
  static inline Scheduler *running = nullptr;

  sim::Launch &launch;
  sim::Memory &memory;
  SimulatedThread &current;
  Moment now;
  SharedMemory shared;
  Writers writers;
  std::vector<Thread> threads;
  std::vector<void *> parameters;
  std::pmr::monotonic_buffer_resource frames{1 << 16};
};

} // namespace

void sim::run(Launch launch, Memory &memory) {
  Scheduler scheduler(launch, memory);
  for (uint32_t block = 0; block < launch.blocks && memory.fault.empty();
       ++block)
    scheduler.runBlock(block);
}
