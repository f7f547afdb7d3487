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

/// The product of the static extents.
int64_t countKnownElements(llvm::ArrayRef<int64_t> shape);

llvm::SmallVector<core::ReductionOpInterface> getReductions(KernelOp kernel);

/// Whether the kernel needs offsets alone, and never coordinates.
bool isFlat(KernelOp kernel);

/// A transposition that would make a warp read or write with a long stride, and
/// whose elements go straight to the result. Null if there is none.
core::TransposeOp findStridedTranspose(KernelOp kernel);

/// Whether loops of this kind compute the kernel, on a GPU or on a CPU.
bool suits(Loops loops, KernelOp kernel, bool isForGpu);

/// Checks each schedule against the kernel, so that code generation can trust
/// them.
mlir::LogicalResult verifySchedules(KernelOp kernel);

} // namespace dv::plan

#endif // DV_DIALECT_SCHEDULES_H
