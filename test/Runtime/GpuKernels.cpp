// Kernels written by hand for the simulated driver, for the programs in Calls/.
// The first thread of each does all the work. Every tensor is a vector of
// int64 unless a kernel says otherwise.

#include "dv/Runtime/KernelABI.h"

// The simulator looks these up by name.
// NOLINTBEGIN(readability-identifier-naming,misc-use-internal-linkage)
extern "C" {
dv::rt::SimulatedThread dv_simulated_thread;
}

namespace {

class Arguments {
public:
  explicit Arguments(void **parameters) : parameters(parameters) {}

  uint64_t operator[](int word) const {
    return *static_cast<uint64_t *>(parameters[word]);
  }
  /// Element `i` of the array whose address is in `word`.
  template <typename T = int64_t>
  T read(int word, uint64_t i) const {
    return *find<T>(word, i, /*isWrite=*/0);
  }
  template <typename T = int64_t>
  T &write(int word, uint64_t i) const {
    return *find<T>(word, i, /*isWrite=*/1);
  }

private:
  template <typename T>
  T *find(int word, uint64_t i, uint32_t isWrite) const {
    return static_cast<T *>(dv_simulated_thread.access(
        (*this)[word] + i * sizeof(T), sizeof(T), sizeof(T), isWrite));
  }

  void **parameters;
};

/// (x) -> x + 1
void addOne(Arguments words) {
  for (uint64_t i = 0; i < words[3]; ++i)
    words.write(2, i) = words.read(0, i) + 1;
}

/// (x) -> -x
void flipSign(Arguments words) {
  for (uint64_t i = 0; i < words[3]; ++i)
    words.write(2, i) = -words.read(0, i);
}

/// (x, y) -> x + y. A negative element of y is fault 1.
void addChecked(Arguments words) {
  for (uint64_t i = 0; i < words[5]; ++i) {
    if (words.read(2, i) < 0)
      words.write<int32_t>(6, 0) = 1;
    words.write(4, i) = words.read(0, i) + words.read(2, i);
  }
}

/// (x) -> the tile's rows, the splits, the blocks, the sum of the tickets, and
/// then zeros. It stands for a matmul with x's extent in rows and one tile of
/// columns, and touches the last partial sum that such a one would.
template <int64_t Rows, int64_t Columns>
void describeLaunch(Arguments words) {
  uint64_t splits = words[4], tiles = (words[1] + Rows - 1) / Rows;
  int64_t tickets = 0;
  if (splits > 1) {
    words.write<float>(5, tiles * splits * Rows * Columns - 1) = 0;
    for (uint64_t i = 0; i < tiles; ++i)
      tickets += words.read<uint32_t>(6, i);
  }
  int64_t facts[] = {Rows, static_cast<int64_t>(splits),
                     dv_simulated_thread.gridSize, tickets};
  for (uint64_t i = 0; i < words[3]; ++i)
    words.write(2, i) = i < 4 ? facts[i] : 0;
}

} // namespace

/// `SIZES` has a byte of 8 for each parameter.
#define DV_KERNEL(NAME, SIZES, ...)                                            \
  extern "C" const char NAME##_parameters[] = SIZES;                           \
  extern "C" void *NAME(void **parameters) {                                   \
    if (dv_simulated_thread.threadId == 0 && dv_simulated_thread.blockId == 0) \
      __VA_ARGS__(Arguments(parameters));                                      \
    return nullptr;                                                            \
  }

DV_KERNEL(idle, "", [](Arguments) {})
DV_KERNEL(increment, "\10\10\10\10\10", addOne)
DV_KERNEL(negate, "\10\10\10\10\10", flipSign)
DV_KERNEL(add, "\10\10\10\10\10\10\10", addChecked)
DV_KERNEL(small, "\10\10\10\10\10\10\10\10", describeLaunch<32, 32>)
DV_KERNEL(medium, "\10\10\10\10\10\10\10\10", describeLaunch<64, 64>)
DV_KERNEL(large, "\10\10\10\10\10\10\10\10", describeLaunch<128, 64>)
// NOLINTEND(readability-identifier-naming,misc-use-internal-linkage)
