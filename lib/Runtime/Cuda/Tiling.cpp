// Chooses the tile and the split of K for a matmul or a convolution on tensor
// cores, from its real extents.
//
// A larger tile loads less for each multiplication, but makes fewer blocks. So
// the rule takes the largest tile that still fills the chip, and then splits K
// to fill what is left. Its numbers are fitted to timings of the layers of
// ResNet-50 and BERT on an H100, which `bench/run tiles` replays.

#include "Cuda/Tiling.h"

#include "dv/Runtime/KernelABI.h"

#include <algorithm>

using namespace dv::rt;
using namespace dv::rt::cuda;

static int64_t countPieces(int64_t whole, int64_t piece) {
  return whole / piece + (whole % piece == 0 ? 0 : 1);
}

int64_t cuda::countTiles(const ProductExtents &extents, const Tile &tile) {
  return extents.batches * countPieces(extents.rows, tile.rows) *
         countPieces(extents.columns, tile.columns);
}

static bool fillsChip(const ProductExtents &extents, const Tile &tile,
                      int64_t multiprocessors) {
  constexpr int64_t kMediumArea = int64_t{64} * 64;
  int64_t kTiles = countPieces(extents.depthBytes, kTileDepthBytes);
  double blocksEach = static_cast<double>(countTiles(extents, tile)) /
                      static_cast<double>(multiprocessors);
  // A large tile's longer prologue and epilogue need a long K to pay for them.
  if (tile.rows * tile.columns > kMediumArea)
    return blocksEach >= 2 && kTiles >= 8;
  // A long K will be split, which makes more blocks.
  double likelySplits = std::max(1.0, static_cast<double>(kTiles) / 16);
  return blocksEach * likelySplits >= 0.5;
}

static int64_t chooseSplits(const ProductExtents &extents, const Tile &tile,
                            int64_t multiprocessors) {
  // One block adds up all the parts, and each part has a pipeline to fill.
  constexpr int64_t kMostSplits = 16, kFewestKTiles = 6, kMostBlocksEach = 3;
  int64_t tiles = std::max<int64_t>(countTiles(extents, tile), 1);
  int64_t limit = std::min(
      {kMostSplits, kMostBlocksEach * multiprocessors / tiles,
       countPieces(extents.depthBytes, kTileDepthBytes) / kFewestKTiles});
  int64_t splits = 1;
  while (2 * splits <= limit)
    splits *= 2;
  return splits;
}

Tiling cuda::chooseTiling(const ProductExtents &extents,
                          std::span<const Tile> tiles,
                          int64_t multiprocessors) {
  size_t chosen = tiles.size() - 1;
  while (chosen > 0 && !fillsChip(extents, tiles[chosen], multiprocessors))
    --chosen;
  const Tile &tile = tiles[chosen];
  if (tile.splits != 0)
    return {chosen, tile.splits};
  return {chosen, chooseSplits(extents, tile, multiprocessors)};
}
