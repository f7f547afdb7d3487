// The simulated driver's calls that allocate, copy and fill memory.
//
// A copy runs only when its stream is waited for. It then checks that the host
// has left the pinned bytes alone since the copy was queued.

#include "Transfers.h"

#include "Gpu.h"

#include <bit>
#include <cstring>

using namespace dv::rt::cuda;
using namespace dv::rt::cuda::sim;

/// Runs `body` as a call that allocates or frees.
template <typename Body>
static Result outsideCapture(Body body) {
  return inContext([&](CUctx_st &context) {
    Result result = checkNoCapture(context);
    return result == kSuccess ? body(context) : result;
  });
}

static Result addWork(Stream stream, Node node) {
  return inContext([&](CUctx_st &context) {
    return enqueue(context, stream, std::move(node));
  });
}

Result sim::allocate(Address *address, size_t size) {
  return outsideCapture([&](CUctx_st &context) {
    if (size == 0)
      return kInvalidValue;
    if (size > getHardware().memoryBytes - context.memory.getDeviceBytes())
      return kOutOfMemory;
    *address = context.memory.allocate(size);
    return *address ? kSuccess : kOutOfMemory;
  });
}

// Neither of these waits, so queued work that uses the block then faults.

Result sim::free(Address address) {
  return outsideCapture([&](CUctx_st &context) {
    return context.memory.free(address) ? kSuccess : kInvalidValue;
  });
}

Result sim::freePinned(void *block) {
  return outsideCapture([&](CUctx_st &context) {
    return context.memory.freePinned(block) ? kSuccess : kInvalidValue;
  });
}

Result sim::allocatePinned(void **block, size_t size, unsigned flags) {
  return outsideCapture([&](CUctx_st &context) {
    if (size == 0 || (flags & ~kMappedToDevice) != 0)
      return kInvalidValue;
    *block = context.memory.allocatePinned(size, flags == kMappedToDevice);
    return *block ? kSuccess : kOutOfMemory;
  });
}

Result sim::getMapped(Address *address, void *block, unsigned flags) {
  return inContext([&](CUctx_st &context) {
    *address = context.memory.getMapped(block);
    return *address && flags == 0 ? kSuccess : kInvalidValue;
  });
}

Result sim::getPointerAttribute(void *value, PointerAttribute attribute,
                                Address pointer) {
  return inContext([&](CUctx_st &context) {
    Address pinned = context.memory.findPinned(std::bit_cast<void *>(pointer));
    Address address = pinned ? pinned : pointer;
    if (!context.memory.isAllocated(address, 1))
      return kInvalidValue;
    switch (attribute) {
    case kMemoryType:
      *static_cast<unsigned *>(value) = pinned ? kHostMemory : kDeviceMemory;
      return kSuccess;
    case kBufferId:
      *static_cast<unsigned long long *>(value) =
          context.memory.getDeviceRange(address).first;
      return kSuccess;
    }
    return kInvalidValue;
  });
}

/// What stands in a pinned block from the start of a download to its arrival.
static constexpr char kInFlight = '\xff';

Result sim::copyToDevice(Address to, const void *from, size_t size,
                         Stream stream) {
  auto start = [=](Memory &memory) {
    std::string_view source(static_cast<const char *>(from), size);
    // A download that is ahead in the stream may still change the bytes.
    bool isSettled = source.find_first_not_of(kInFlight) != source.npos;
    size_t before = std::hash<std::string_view>()(source);
    return [=, &memory] {
      if (!memory.isPinned(from, size) ||
          (isSettled && std::hash<std::string_view>()(source) != before))
        memory.report("host memory changed while a copy from it was queued");
      else if (char *bytes = memory.resolve(to, size, /*isWrite=*/true))
        source.copy(bytes, size);
    };
  };
  auto isValid = [=](const Memory &memory) {
    return memory.isAllocated(to, size) && memory.isPinned(from, size);
  };
  return addWork(stream, {start, isValid});
}

Result sim::copyToHost(void *to, Address from, size_t size, Stream stream) {
  auto start = [=](Memory &memory) {
    std::memset(to, kInFlight, size);
    return [=, &memory] {
      std::string_view target(static_cast<const char *>(to), size);
      if (!memory.isPinned(to, size) ||
          target.find_first_not_of(kInFlight) != target.npos)
        memory.report("host memory changed while a copy to it was queued");
      else if (const char *bytes =
                   memory.resolve(from, size, /*isWrite=*/false))
        std::memcpy(to, bytes, size);
    };
  };
  auto isValid = [=](const Memory &memory) {
    return memory.isAllocated(from, size) && memory.isPinned(to, size);
  };
  return addWork(stream, {start, isValid});
}

Result sim::copyOnDevice(Address to, Address from, size_t size, Stream stream) {
  Node node = Node::doing([=](Memory &memory) {
    const char *source = memory.resolve(from, size, /*isWrite=*/false);
    if (char *target = memory.resolve(to, size, /*isWrite=*/true);
        source && target)
      std::memmove(target, source, size);
  });
  node.isValid = [=](const Memory &memory) {
    return memory.isAllocated(to, size) && memory.isAllocated(from, size);
  };
  return addWork(stream, std::move(node));
}

Result sim::fill(Address start, unsigned char value, size_t size,
                 Stream stream) {
  Node node = Node::doing([=](Memory &memory) {
    if (char *bytes = memory.resolve(start, size, /*isWrite=*/true))
      std::memset(bytes, value, size);
  });
  node.isValid = [=](const Memory &memory) {
    return memory.isAllocated(start, size);
  };
  return addWork(stream, std::move(node));
}

void sim::reuse(Address block, size_t size, Stream stream) {
  addWork(stream,
          Node::doing([=](Memory &memory) { memory.reuse(block, size); }));
}
