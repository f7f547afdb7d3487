// What a kernel's structure allows a schedule to do.

#ifndef DV_DIALECT_SCHEDULES_H
#define DV_DIALECT_SCHEDULES_H

#include "dv/Dialect/Plan.h"

namespace dv::plan {

/// Of NVIDIA's GPUs: the threads in a warp, and in a block unless a schedule
/// has a reason for another number.
constexpr int64_t kWarp = 32, kBlockThreads = 256;

/// The tiles of a `gemm` on a GPU, from the smallest.
struct GpuTile {
  int64_t blockSide, threadSide, k;

  int64_t countThreads() const {
    return (blockSide / threadSide) * (blockSide / threadSide);
  }
};
constexpr std::array<GpuTile, 3> kGpuTiles = {
    {{32, 4, 16}, {64, 4, 16}, {128, 8, 8}}};

/// The tiles of an `mma`, from the smallest. Each has two by two warps.
struct MmaTile {
  int64_t rows, columns, stages;

  int64_t getWarpRows() const { return rows / 2; }
  int64_t getWarpColumns() const { return columns / 2; }
};
constexpr std::array<MmaTile, 3> kMmaTiles = {
    {{32, 32, 4}, {64, 64, 3}, {128, 64, 3}}};
constexpr int64_t kMmaThreads = 4 * kWarp, kMaxSplits = 64;

/// The tile with a name such as "64x64".
std::optional<MmaTile> findMmaTile(llvm::StringRef name);

/// Of a block of an `attention`.
constexpr int64_t kAttentionQueries = 64;
/// The most keys at a time that fit in the shared memory of every chip.
int64_t countAttentionKeys(KernelOp kernel);

/// What `cp.async` copies at once, and how many of a tensor's elements that is.
constexpr int64_t kChunkBytes = 16;
int64_t countChunkElements(mlir::Value tensor);

/// Whether a contraction's operands are both float32, float16 or bfloat16, and
/// its result is as they are or float32.
bool hasTensorCoreTypes(mlir::Operation *op);
/// Whether it has one group, and a static K that 32 bits can count.
bool hasTensorCoreDepth(mlir::Operation *op);
/// Whether weights are in panels one column wide.
bool isStoredByColumns(mlir::Value weights);

/// How many neighbouring rows of a contraction's weights the CPU's micro-kernel
/// takes at once: as many as there are inputs in a lane of sums. It is 0 if
/// there is no micro-kernel for the types.
int64_t findInterleave(mlir::Operation *op);

/// The product of the static extents.
int64_t countKnownElements(llvm::ArrayRef<int64_t> shape);

llvm::SmallVector<core::ReductionOpInterface> getReductions(KernelOp kernel);

/// Whether the kernel needs offsets alone, and never coordinates.
bool isFlat(KernelOp kernel);

/// A transposition that would make a warp read or write with a long stride, and
/// whose elements go straight to the result. Null if there is none.
core::TransposeOp findStridedTranspose(KernelOp kernel);

/// How many lines of a small window's input fit in a `band` on the stack. It is
/// 0 unless they are static and more than a step of the window needs.
int64_t countBandLines(core::WindowOpInterface window);

/// Whether loops of this kind compute the kernel, on a GPU or on a CPU.
bool suits(Loops loops, KernelOp kernel, bool isForGpu);

/// Checks each schedule against the kernel, so that code generation can trust
/// them.
mlir::LogicalResult verifySchedules(KernelOp kernel);

} // namespace dv::plan

#endif // DV_DIALECT_SCHEDULES_H
