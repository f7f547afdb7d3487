// Runs a simulated kernel's threads, and checks how they work together.
//
// Each thread is a coroutine that runs until a barrier or a warp instruction.
// Races.h says what they may do in between.

#include "Threads.h"

#include "Matrices.h"
#include "Races.h"

#include <algorithm>
#include <cstring>
#include <memory_resource>
#include <span>
#include <utility>

using namespace dv::rt;
using namespace dv::rt::cuda;
using Request = SimulatedThread::Request;
using Wait = SimulatedThread::Wait;

namespace {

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
  static constexpr uint64_t kChunkBytes = sim::SharedMemory::kChunkBytes;

  /// A `cp.async` in flight.
  struct Copy {
    uint64_t offset, group;
  };

  struct Thread {
    void *frame = nullptr;
    Wait wait = Wait::None;
    uint32_t site = 0, mask = 0, value = 0, lane = 0;
    /// Of its matrix instruction.
    Request request = Request::Read;
    uint64_t *operands = nullptr;
    std::vector<Copy> copies;
    uint64_t committedGroups = 0;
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
            "not every lane of a warp takes part in a shuffle, a ballot or a "
            "matrix instruction");
      if (warp[0].wait == Wait::Matrix)
        runMatrixInstruction(warp);
      else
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

  void runMatrixInstruction(std::span<Thread> warp) {
    sim::WarpOperands lanes;
    std::ranges::transform(warp, lanes.begin(), &Thread::operands);
    if (warp[0].request != Request::LoadMatrices)
      return sim::multiplyMatrices(warp[0].request, lanes);
    std::array<const void *, kWarpSize> rows;
    for (uint32_t lane = 0; lane < kWarpSize; ++lane) {
      now.thread = &warp[lane] - threads.data();
      rows[lane] = resolveChunk(lanes[lane][0], /*isWrite=*/false);
    }
    sim::loadMatrices(rows, lanes);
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
    thread.wait = current.wait;
    thread.site = current.site;
    thread.mask = current.mask;
    thread.value = current.value;
    thread.lane = current.lane;
  }

  char *resolve(uint64_t address, uint64_t bytes, uint64_t alignment,
                Request request) {
    const char *problem = (address & (alignment - 1)) != 0
                              ? "a misaligned access to memory"
                              : nullptr;
    bool isWrite = request == Request::Write;
    uint64_t offset = address - SimulatedThread::kSharedBase;
    bool isShared = offset <= UINT32_MAX;
    char *found = nullptr;
    if (!problem && isShared)
      found = shared.resolve(offset, bytes, isWrite, now, problem);
    else if (!problem)
      found = memory.resolve(address, bytes, isWrite);
    if (request == Request::Atomic)
      writers.noteAtomic(address, now);
    else if (found && !isShared &&
             writers.note(memory, address, bytes, isWrite, now))
      problem = "two threads use a byte of device memory with no barrier "
                "between them";
    if (problem)
      memory.report(problem);
    return found ? found : nowhere;
  }

  char *resolveChunk(uint64_t address, bool isWrite) {
    if (address - SimulatedThread::kSharedBase <= UINT32_MAX)
      return resolve(address, kChunkBytes, kChunkBytes,
                     isWrite ? Request::Write : Request::Read);
    memory.report("cp.async and ldmatrix need an address in shared memory");
    return nowhere;
  }

  void copyAsync(Thread &thread, uint64_t to, uint64_t from, uint64_t bytes) {
    if (bytes > kChunkBytes)
      return memory.report("cp.async reads more than its chunk");
    char *chunk = resolveChunk(to, /*isWrite=*/true);
    if (chunk == nowhere)
      return;
    std::memset(chunk, 0, kChunkBytes);
    if (bytes != 0)
      std::memcpy(chunk, resolve(from, bytes, kChunkBytes, Request::Read),
                  bytes);
    uint64_t offset = to - SimulatedThread::kSharedBase;
    shared.beginCopy(offset, now);
    thread.copies.push_back({offset, thread.committedGroups});
  }

  void waitForCopies(Thread &thread, uint64_t groupsLeft) {
    std::erase_if(thread.copies, [&](const Copy &copy) {
      bool hasArrived = copy.group + groupsLeft < thread.committedGroups;
      if (hasArrived)
        shared.endCopy(copy.offset, now);
      return hasArrived;
    });
  }

  void serve(Request request, uint64_t *operands) {
    Thread &thread = threads[now.thread];
    switch (request) {
    case Request::CopyAsync:
      return copyAsync(thread, operands[0], operands[1], operands[2]);
    case Request::CommitCopies: ++thread.committedGroups; return;
    case Request::WaitForCopies: return waitForCopies(thread, operands[0]);
    case Request::Fence: return writers.noteFence(now);
    default: thread.request = request; thread.operands = operands;
    }
  }

  static void *access(uint64_t address, uint64_t bytes, uint64_t alignment,
                      uint32_t number) {
    auto request = static_cast<Request>(number);
    if (request < Request::CopyAsync)
      return running->resolve(address, bytes, alignment, request);
    running->serve(request, std::bit_cast<uint64_t *>(address));
    return nullptr;
  }

  static void *allocateFrame(uint64_t bytes) {
    return running->frames.allocate(bytes, 64);
  }

  /// The driver's lock lets only one kernel run at a time.
  static inline Scheduler *running = nullptr;
  /// After a fault the thread runs on to its next stop over these bytes.
  alignas(64) static inline char nowhere[256];

  sim::Launch &launch;
  sim::Memory &memory;
  SimulatedThread &current;
  sim::Moment now;
  sim::SharedMemory shared;
  sim::Writers writers;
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
