// One operand's way from global to shared memory, by `cp.async`.
//
// Both operands lie along K, so a row of a K tile is 128 bytes: eight chunks of
// 16. Eight neighbouring threads copy a row. Chunk c of row r is stored at
// place c ^ (r % 8), so that the eight rows that `ldmatrix` reads together fall
// in different banks.

#ifndef DV_LIB_CODEGEN_CUDA_ASYNCTILE_H
#define DV_LIB_CODEGEN_CUDA_ASYNCTILE_H

#include "Cuda/GemmOperand.h"

namespace dv::codegen {

constexpr int64_t kChunksPerRow = rt::kTileDepthBytes / plan::kChunkBytes;

/// The offset of a chunk from the start of its tile in shared memory.
inline Int getChunkOffset(Int row, Int chunk) {
  return row * rt::kTileDepthBytes +
         (chunk ^ row % kChunksPerRow) * plan::kChunkBytes;
}

class AsyncTile {
public:
  /// For `height` places from `first`. Emits all that does not depend on K.
  AsyncTile(GpuEmitter &e, const GemmExtents &extents, Side side, Int batch,
            Int first, int64_t height);

  /// Starts to copy the K tile with this 32-bit number. The chunks past the end
  /// of K, and those in a convolution's padding, become zeros.
  void fetch(Int number, mlir::Value shared) const;

private:
  /// A row that this thread copies a chunk of.
  struct Row {
    mlir::Value start;
    /// The spatial coordinates of a window's first pixel.
    Ints corner;
  };

  Row findWindow(Int place) const;
  Int narrowAlong(size_t axis, Int coordinate) const;
  void copy(mlir::Value to, mlir::Value from, mlir::Value isInside) const;

  GpuEmitter &e;
  const GemmExtents &extents;
  /// Null unless the rows are its windows.
  core::ConvOp conv;
  mlir::Value stored;
  int64_t elementsPerChunk, chunkCount;
  llvm::SmallVector<Row> rows;
};

} // namespace dv::codegen

#endif // DV_LIB_CODEGEN_CUDA_ASYNCTILE_H
