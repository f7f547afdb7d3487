// Chooses the tile and the split of K for a matmul or a convolution on tensor
// cores, from its real extents.

#ifndef DV_LIB_RUNTIME_CUDA_TILING_H
#define DV_LIB_RUNTIME_CUDA_TILING_H

#include <cstddef>
#include <cstdint>
#include <span>

namespace dv::rt::cuda {

/// A ProductShape with its numbers filled in.
struct ProductExtents {
  int64_t batches, rows, columns, depthBytes;
};

/// The part of the result that one block computes.
struct Tile {
  int64_t rows, columns;
  /// Into how many parts K must be split; 0 for any number.
  int64_t splits = 0;
};

struct Tiling {
  /// A position among the tiles on offer.
  size_t tile;
  int64_t splits;
};

/// How many tiles cover the result.
int64_t countTiles(const ProductExtents &extents, const Tile &tile);

/// `tiles` is not empty, and starts with the smallest.
Tiling chooseTiling(const ProductExtents &extents, std::span<const Tile> tiles,
                    int64_t multiprocessors);

} // namespace dv::rt::cuda

#endif // DV_LIB_RUNTIME_CUDA_TILING_H
