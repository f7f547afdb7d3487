// A block's sums on their way from tensor cores to the result.
//
// They pass through shared memory, so that the epilogue is a short loop over
// runs of four neighbours. Where K is split, each block leaves its sums in
// global memory and draws a ticket. The one that draws the last adds all the
// parts in their order, so the result is the same in every run.

#ifndef DV_LIB_CODEGEN_CUDA_SUMTILE_H
#define DV_LIB_CODEGEN_CUDA_SUMTILE_H

#include "Cuda/GemmOperand.h"

namespace dv::codegen {

/// What a block works on.
struct TilePlace {
  /// Which of all the tiles, and which part of K.
  Int number, part;
  /// The tile's first element.
  Int batch, row, column;
};

class SumTile {
public:
  SumTile(GpuEmitter &e, const GemmExtents &extents, plan::MmaTile tile,
          SharedArray shared)
      : e(e), extents(extents), tile(tile), shared(shared) {}

  /// The first row and column of this warp's quarter, in 32 bits.
  std::pair<Int, Int> getWarpCorner() const;

  /// `sums` are this lane's, for each `mma` tile in row-major order.
  void store(mlir::ValueRange sums) const;
  /// Replaces each of those that is NaN or infinite by the plain float32 sum
  /// over the steps from `begin` to `end`.
  void recomputeNonFinite(mlir::ValueRange sums, const TilePlace &place,
                          Int begin, Int end) const;
  /// Joins the parts of K, and computes and stores the kernel's results.
  void finish(const TilePlace &place) const;

private:
  /// The row and column of this lane's sum, or of this thread's run.
  std::pair<Int, Int> locateSum(Int number) const;
  std::pair<Int, Int> locateRun(Int turn) const;
  Int getSlot(std::pair<Int, Int> at) const;
  int64_t countTurns() const;

  mlir::Value joinParts(const TilePlace &place) const;
  mlir::Value drawTicket(const TilePlace &place) const;
  void emitResults(const TilePlace &place, Int firstTurn, int64_t turns) const;

  GpuEmitter &e;
  const GemmExtents &extents;
  plan::MmaTile tile;
  SharedArray shared;
};

} // namespace dv::codegen

#endif // DV_LIB_CODEGEN_CUDA_SUMTILE_H
