// What the runtime and generated code agree on.
//
// A kernel's arguments are 64-bit words: for each input its address and then
// its extents; each index operand; for each result its address and then its
// extents. After them comes the address of a 32-bit status, to which a kernel
// writes a nonzero code if it meets a bad index or divisor. On CUDA each word
// is one parameter, and each tensor starts at a multiple of 16 bytes.
//
// A product on tensor cores has three more words, before the status: into how
// many parts it splits K, the address of the partial sums, and that of the
// tickets. With one part it uses neither address. Otherwise it needs a tile of
// floats for each part of each tile, and a 32-bit ticket for each tile. The
// tickets must be zero, and it leaves them so.

#ifndef DV_RUNTIME_KERNELABI_H
#define DV_RUNTIME_KERNELABI_H

#include <cstdint>
#include <string>

namespace dv::rt {

/// Does part number `task` of a kernel's work, split into `tasks` equal parts.
using CpuKernel = void (*)(const uint64_t *arguments, int32_t *status,
                           int64_t task, int64_t tasks);

/// The most tasks of a launch for each thread.
constexpr int64_t kTasksPerThread = 8;

/// This processor's instruction sets among those that kernels may use, as LLVM
/// names them: "+avx,+avx2".
std::string getHostFeatures();

constexpr uint32_t kWarpSize = 32;

/// How much of each row a product on tensor cores takes at a time.
constexpr int64_t kTileDepthBytes = 128;

/// What a kernel compiled for `cuda-sim` has in place of hardware. The driver
/// fills in the global of this type that `kSimulatorSymbol` names.
struct SimulatedThread {
  /// Shared memory starts at this address, in every block.
  static constexpr uint64_t kSharedBase = 0x5300'0000'0000'0000;

  // NOLINTNEXTLINE(performance-enum-size): generated code stores a word.
  enum class Wait : uint32_t { None, Barrier, Shuffle, Ballot, Matrix };

  /// The last parameter of `access`. From CopyAsync on, its address is that of
  /// the thread's own operands, as 64-bit words, and it returns nothing.
  // NOLINTNEXTLINE(performance-enum-size): generated code passes a word.
  enum class Request : uint32_t {
    Read,
    Write,
    Atomic,
    CopyAsync, ///< To shared memory, from device memory, and the bytes to read.
    CommitCopies,
    WaitForCopies, ///< How many groups may still be in flight.
    Fence,
    // The thread then waits for its warp, and finds four words of results.
    LoadMatrices, ///< The address of a row.
    MultiplyTf32, ///< Four words of A, two of B, and four sums.
    MultiplyF16,
    MultiplyBf16,
  };

  /// Checks an access to device memory and returns the host address for it.
  void *(*access)(uint64_t address, uint64_t bytes, uint64_t alignment,
                  uint32_t request);
  /// Memory for a thread's state, which lasts until its block ends.
  void *(*allocateFrame)(uint64_t bytes);
  uint32_t threadId, blockId, blockSize, gridSize;

  /// Why the thread has stopped, and at which of its kernel's instructions.
  Wait wait;
  uint32_t site;
  /// A warp instruction's operands. The driver leaves its result in `value`.
  uint32_t mask, value, lane;
};

constexpr const char *kSimulatorSymbol = "dv_simulated_thread";

/// Runs one thread until it waits or ends, given the parameters as
/// cuLaunchKernel takes them. Returns its frame.
using SimulatedKernel = void *(*)(void **parameters);

/// After a kernel's name, it names the sizes of its parameters, which end at a
/// 0.
constexpr const char *kParametersSuffix = "_parameters";

/// Runs a waiting thread on.
using SimulatedResume = void (*)(void *frame);
constexpr const char *kResumeSymbol = "dv_simulated_resume";

} // namespace dv::rt

#endif // DV_RUNTIME_KERNELABI_H
