// Kernels written by hand to the kernel ABI, for the programs in Calls/. Every
// tensor is a vector of int64, which takes two words: an address and an extent.

#include <bit>
#include <cstdint>

static int64_t *getVector(const uint64_t *arguments, int word) {
  return std::bit_cast<int64_t *>(arguments[word]);
}

/// Calls `body` with this task's part of the positions below `count`.
template <typename Body>
static void forTask(uint64_t count, int64_t task, int64_t tasks, Body body) {
  for (uint64_t i = count * task / tasks; i < count * (task + 1) / tasks; ++i)
    body(i);
}

extern "C" {

/// (x) -> x + 1
void increment(const uint64_t *arguments, int32_t *, int64_t task,
               int64_t tasks) {
  forTask(arguments[3], task, tasks, [&](uint64_t i) {
    getVector(arguments, 2)[i] = getVector(arguments, 0)[i] + 1;
  });
}

/// (x) -> -x
void negate(const uint64_t *arguments, int32_t *, int64_t task, int64_t tasks) {
  forTask(arguments[3], task, tasks, [&](uint64_t i) {
    getVector(arguments, 2)[i] = -getVector(arguments, 0)[i];
  });
}

/// (x) -> the address of x in every element
void locate(const uint64_t *arguments, int32_t *, int64_t task, int64_t tasks) {
  forTask(arguments[3], task, tasks, [&](uint64_t i) {
    getVector(arguments, 2)[i] = static_cast<int64_t>(arguments[0]);
  });
}

/// (x) -> (2 * x, x as int8)
void twoResults(const uint64_t *arguments, int32_t *, int64_t task,
                int64_t tasks) {
  forTask(arguments[5], task, tasks, [&](uint64_t i) {
    int64_t x = getVector(arguments, 0)[i];
    getVector(arguments, 2)[i] = 2 * x;
    std::bit_cast<int8_t *>(arguments[4])[i] = static_cast<int8_t>(x);
  });
}

/// (destination, positions) -> the destination with 1 added at each position.
/// A bad position is fault 1, and counts as position 0.
void count(const uint64_t *arguments, int32_t *status, int64_t task, int64_t) {
  for (uint64_t i = 0; task == 0 && i < arguments[3]; ++i) {
    uint64_t position = getVector(arguments, 2)[i];
    if (position >= arguments[5]) {
      *status = 1;
      position = 0;
    }
    ++getVector(arguments, 4)[position];
  }
}

/// (gate) -> nothing of use. Sets gate[0], and returns once gate[1] is set.
void waitAtGate(const uint64_t *arguments, int32_t *, int64_t, int64_t) {
  int64_t *gate = getVector(arguments, 0);
  __atomic_store_n(&gate[0], 1, __ATOMIC_SEQ_CST);
  while (__atomic_load_n(&gate[1], __ATOMIC_SEQ_CST) == 0) {
  }
}

} // extern "C"
