// The buffers that a context keeps for the results of its launches.
//
// The compiler gives results whose lifetimes do not overlap the same slot. A
// slot grows to the largest size asked of it, so a request with extents that
// were seen before finds every result at the same address. The plan is not
// relied on for safety: a buffer that anything still holds is replaced.

#ifndef DV_LIB_RUNTIME_EXECUTION_ARENA_H
#define DV_LIB_RUNTIME_EXECUTION_ARENA_H

#include "Device.h"

namespace dv::rt {

class Arena {
public:
  explicit Arena(size_t slotCount) : slots(slotCount) {}

  std::shared_ptr<Buffer> take(int32_t number, size_t bytes, Queue &queue) {
    Slot &slot = slots[number];
    if (slot.buffer.use_count() == 1 && slot.capacity >= bytes)
      return slot.buffer;
    drop(slot);
    slot = {queue.allocate(bytes), bytes};
    slot.buffer->slot = number;
    heldBytes += bytes;
    return slot.buffer;
  }

  bool holds(const Buffer &buffer) const {
    return buffer.slot >= 0 && buffer.slot < std::ssize(slots) &&
           slots[buffer.slot].buffer.get() == &buffer;
  }
  /// For a buffer that outlives the call, so that its keeper has it alone.
  void disown(const Buffer &buffer) {
    if (holds(buffer))
      drop(slots[buffer.slot]);
  }
  void clear() {
    for (Slot &slot : slots)
      drop(slot);
  }
  size_t getHeldBytes() const { return heldBytes; }

private:
  struct Slot {
    std::shared_ptr<Buffer> buffer;
    size_t capacity = 0;
  };

  void drop(Slot &slot) {
    heldBytes -= slot.capacity;
    slot = {};
  }

  std::vector<Slot> slots;
  size_t heldBytes = 0;
};

} // namespace dv::rt

#endif // DV_LIB_RUNTIME_EXECUTION_ARENA_H
