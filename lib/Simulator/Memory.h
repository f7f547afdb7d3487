// A simulated GPU's memory.
//
// Device addresses are made up, so the host faults if it follows one. Each
// access is checked against the live blocks, and each read against the bytes
// that have been written.

#ifndef DV_LIB_SIMULATOR_MEMORY_H
#define DV_LIB_SIMULATOR_MEMORY_H

#include "dv/Runtime/CudaDriver.h"

#include <cstdint>
#include <cstdlib>
#include <map>
#include <memory>
#include <string>
#include <vector>

namespace dv::rt::cuda::sim {

class Memory {
public:
  /// 0 if there is no room.
  Address allocate(size_t size);
  bool free(Address address);
  /// Forgets a block's contents, and lets only its first `size` bytes be used.
  void reuse(Address address, size_t size);

  void *allocatePinned(size_t size, bool isMapped);
  bool freePinned(void *block);
  /// The made-up address of a pinned byte, or else 0.
  Address findPinned(const void *start) const;
  bool isPinned(const void *start, size_t size) const;
  /// The device's address for a pinned block; 0 if it is not mapped.
  Address getMapped(void *block) const;

  /// Whether a range lies in one block, whatever the block holds.
  bool isAllocated(Address address, size_t size) const;
  /// Where the block that holds `address` starts and ends; an empty range if it
  /// is the host's memory.
  std::pair<Address, Address> getDeviceRange(Address address) const;
  /// The host bytes behind a range, or null after reporting a fault.
  char *resolve(Address address, size_t size, bool isWrite);

  size_t getDeviceBytes() const { return deviceBytes; }
  size_t countPinned() const { return pinned.size(); }

  /// Keeps the first fault. As on hardware, one spoils the context.
  void report(const std::string &problem) {
    if (fault.empty())
      fault = problem;
  }
  std::string fault;

private:
  struct Free {
    void operator()(char *bytes) const { std::free(bytes); }
  };
  struct Block {
    /// A flag for each byte that has been written follows the bytes.
    std::unique_ptr<char, Free> bytes;
    size_t capacity = 0, size = 0;
    bool isPinned = false, isMapped = false;
  };

  Address add(size_t size);
  /// The live block that `address` is in or after, or null.
  const Block *find(Address address) const;
  Block *findStart(Address address);

  /// A block's number is the high half of its address, and is never reused.
  std::vector<Block> blocks;
  std::map<const char *, Address> pinned;
  size_t deviceBytes = 0;
};

} // namespace dv::rt::cuda::sim

#endif // DV_LIB_SIMULATOR_MEMORY_H
