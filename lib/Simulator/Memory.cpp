// A simulated GPU's memory.

#include "Memory.h"

#include "dv/Runtime/Error.h"

#include <cstring>

using namespace dv::rt::cuda;
using sim::Memory;

/// Not a valid address on any host.
static constexpr Address kBase = 0x4400'0000'0000'0000;
/// Blocks start 4 GiB apart, so an overrun never reaches the next one.
static constexpr size_t kLargestBlock = size_t{3} << 30;

static size_t getOffset(Address address) { return address & UINT32_MAX; }

Address Memory::add(size_t size) {
  if (size > kLargestBlock)
    return 0;
  // Twice the size, for the flags. With calloc, untouched pages cost nothing.
  Block block{{static_cast<char *>(std::calloc(2, size)), {}}, size, size};
  if (!block.bytes)
    return 0;
  blocks.push_back(std::move(block));
  return kBase + ((blocks.size() - 1) << 32);
}

const Memory::Block *Memory::find(Address address) const {
  Address number = (address - kBase) >> 32;
  return number < blocks.size() && blocks[number].bytes ? &blocks[number]
                                                        : nullptr;
}

Memory::Block *Memory::findStart(Address address) {
  return getOffset(address) == 0 ? const_cast<Block *>(find(address)) : nullptr;
}

Address Memory::allocate(size_t size) {
  Address address = add(size);
  if (address)
    deviceBytes += size;
  return address;
}

bool Memory::free(Address address) {
  Block *block = findStart(address);
  if (!block || block->isPinned)
    return false;
  deviceBytes -= block->capacity;
  *block = {};
  return true;
}

void Memory::reuse(Address address, size_t size) {
  Block *block = findStart(address);
  if (!block || size > block->capacity)
    return report("a block was reused for more than it holds");
  std::memset(block->bytes.get() + block->capacity, 0, size);
  block->size = size;
}

void *Memory::allocatePinned(size_t size, bool isMapped) {
  Address address = add(size);
  if (!address)
    return nullptr;
  Block &block = blocks.back();
  block.isPinned = true;
  block.isMapped = isMapped;
  // The host's writes cannot be seen, so all count as written. They start as
  // NaN, which shows a read before a copy arrives.
  std::memset(block.bytes.get(), 0xff, 2 * size);
  pinned[block.bytes.get()] = address;
  return block.bytes.get();
}

bool Memory::freePinned(void *block) {
  auto node = pinned.extract(static_cast<char *>(block));
  if (node)
    *findStart(node.mapped()) = {};
  return !node.empty();
}

Address Memory::findPinned(const void *start) const {
  const auto *bytes = static_cast<const char *>(start);
  auto after = pinned.upper_bound(bytes);
  if (after == pinned.begin())
    return 0;
  auto [base, address] = *std::prev(after);
  size_t offset =
      reinterpret_cast<uintptr_t>(bytes) - reinterpret_cast<uintptr_t>(base);
  return offset < find(address)->capacity ? address + offset : 0;
}

bool Memory::isPinned(const void *start, size_t size) const {
  Address address = findPinned(start);
  return address && isAllocated(address, size);
}

Address Memory::getMapped(void *block) const {
  auto found = pinned.find(static_cast<char *>(block));
  return found != pinned.end() && find(found->second)->isMapped ? found->second
                                                                : 0;
}

bool Memory::isAllocated(Address address, size_t size) const {
  const Block *block = find(address);
  return block && size <= block->capacity &&
         getOffset(address) <= block->capacity - size;
}

std::pair<Address, Address> Memory::getDeviceRange(Address address) const {
  const Block *block = find(address);
  Address start = address - getOffset(address);
  return {start, start + (block && !block->isPinned ? block->size : 0)};
}

char *Memory::resolve(Address address, size_t size, bool isWrite) {
  const Block *block = find(address);
  if (!block || size > block->size || getOffset(address) > block->size - size) {
    report(join(isWrite ? "a write" : "a read", " of ", size,
                " bytes outside every device allocation"));
    return nullptr;
  }
  char *bytes = block->bytes.get() + getOffset(address),
       *written = bytes + block->capacity;
  if (isWrite) {
    std::memset(written, 1, size);
  } else if (std::memchr(written, 0, size)) {
    report("a read of device memory that was never written");
    return nullptr;
  }
  return bytes;
}
