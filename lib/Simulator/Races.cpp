// Detects data races in a simulated launch.

#include "Races.h"

#include <algorithm>
#include <span>

using namespace dv::rt::cuda;
using sim::SharedMemory;
using sim::Writers;

bool Writers::isVisible(const Access &write, const Moment &now) const {
  if (write.phase == 0 || write.phase >= now.firstPhaseOfBlock)
    return !write.isByAnother(now);
  // Another block wrote it, so this one must have acquired it in an earlier
  // phase.
  return write.phase < acquiredIn.size() &&
         acquiredIn[write.phase] >= now.firstPhaseOfBlock &&
         acquiredIn[write.phase] < now.phase;
}

bool Writers::note(const Memory &memory, Address address, uint64_t bytes,
                   bool isWrite, const Moment &now) {
  auto block = std::ranges::find_if(blocks, [&](const Block &known) {
    return address - known.start < known.writes.size();
  });
  if (block == blocks.end()) {
    // A block is tracked from its first write, unless it is the host's memory.
    if (!isWrite)
      return false;
    auto [start, end] = memory.getDeviceRange(address);
    if (start == end)
      return false;
    block = blocks.insert(block, {start, std::vector<Access>(end - start)});
  }
  bool races = false;
  for (Access &write :
       std::span(block->writes).subspan(address - block->start, bytes)) {
    races |= !isVisible(write, now);
    if (isWrite)
      write = {now.phase, now.thread};
  }
  return races;
}

static bool isOwn(const sim::Access &access, const sim::Moment &now) {
  return access.phase == now.phase && access.thread == now.thread;
}

void Writers::noteFence(const Moment &now) {
  lastFence = {now.phase, now.thread};
  if (!isOwn(lastAtomic, now))
    return;
  acquiredIn.resize(now.phase);
  for (uint32_t phase : released[lastAtomicAddress])
    acquiredIn[phase] = now.phase;
}

void Writers::noteAtomic(Address address, const Moment &now) {
  lastAtomic = {now.phase, now.thread};
  lastAtomicAddress = address;
  if (!isOwn(lastFence, now))
    return;
  firstUnreleased = std::max(firstUnreleased, now.firstPhaseOfBlock);
  for (; firstUnreleased < now.phase; ++firstUnreleased)
    released[address].push_back(firstUnreleased);
}

char *SharedMemory::resolve(uint64_t offset, uint64_t bytes, bool isWrite,
                            const Moment &now, const char *&problem) {
  constexpr uint32_t kSeveral = UINT32_MAX;
  if (bytes > size || offset > size - bytes) {
    problem = "an access outside the launch's shared memory";
    return nullptr;
  }
  for (uint64_t i = offset / 4; i <= (offset + bytes - 1) / 4; ++i) {
    auto &[write, read, isInFlight] = words[i];
    if (isInFlight)
      problem = "an access to shared memory before its cp.async was waited for";
    else if (write.isByAnother(now) || (isWrite && read.isByAnother(now)))
      problem = "two threads use a word of shared memory with no barrier "
                "between them";
    else if (!isWrite && write.phase < now.firstPhaseOfBlock)
      problem = "a read of shared memory that was never written";
    Access &access = isWrite ? write : read;
    access = {now.phase, access.isByAnother(now) ? kSeveral : now.thread};
  }
  return problem ? nullptr : reinterpret_cast<char *>(chunks.data()) + offset;
}

void SharedMemory::beginCopy(uint64_t offset, const Moment &now) {
  for (Word &word : std::span(words).subspan(offset / 4, kChunkBytes / 4))
    word = {{now.phase, now.thread}, word.read, /*isInFlight=*/true};
}

void SharedMemory::endCopy(uint64_t offset, const Moment &now) {
  for (Word &word : std::span(words).subspan(offset / 4, kChunkBytes / 4))
    word = {{now.phase, now.thread}, word.read, /*isInFlight=*/false};
}
