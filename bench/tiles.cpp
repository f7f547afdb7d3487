// dv-tiles: replays recorded timings through the runtime's choice of tile and
// split, and fails if that choice is too far from the best one.
//
// The table is tab-separated and has a row for each timing, with the columns
// of `kHeader`. Only the rows whose kernel is "mma" count.

#include "Cuda/Tiling.h"
#include "dv/Runtime/Error.h"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <fstream>
#include <map>
#include <vector>

using namespace dv::rt;

namespace {

constexpr std::string_view kHeader =
    "precision\tbatch\trows\tcolumns\tdepth\twindow\tstride\tresidual\tkernel\t"
    "tile\tsplits\tus\terror";

struct Layer {
  auto operator<=>(const Layer &) const = default;

  std::string precision;
  int64_t batch, rows, columns, depth, window, stride, residual;
};

/// Microseconds, by tile and splits.
using Timings = std::map<std::pair<std::string, int64_t>, double>;

/// Of chosen times over best times.
struct Ratios {
  void add(double ratio) {
    ++count;
    sumOfLogs += std::log(ratio);
    worst = std::max(worst, ratio);
  }
  double getMean() const { return std::exp(sumOfLogs / count); }
  void print(const std::string &name) const {
    std::printf("| %s | %d | %.3f | %.3f |\n", name.c_str(), count, getMean(),
                worst);
  }

  int count = 0;
  double sumOfLogs = 0, worst = 0;
};

} // namespace

static std::map<Layer, Timings> readTable(const char *path) {
  std::ifstream file(path);
  std::string line;
  if (!std::getline(file, line) || line != kHeader)
    fail("'", path, "' must start with the line: ", kHeader);
  std::map<Layer, Timings> table;
  while (std::getline(file, line)) {
    std::istringstream cells(line);
    Layer layer{};
    std::string kernel, tile;
    cells >> layer.precision >> layer.batch >> layer.rows >> layer.columns >>
        layer.depth >> layer.window >> layer.stride >> layer.residual >> kernel;
    if (cells && kernel != "mma")
      continue;
    int64_t splits = 0;
    double microseconds = 0;
    cells >> tile >> splits >> microseconds;
    if (!cells || layer.window < 1 || !(microseconds > 0))
      fail("cannot read the line: ", line);
    table[layer][{tile, splits}] = microseconds;
  }
  if (table.empty())
    fail("'", path, "' has no timings of the kernel mma");
  return table;
}

static cuda::ProductExtents getExtents(const Layer &layer) {
  // The channels of each position in a window fill whole chunks.
  constexpr int64_t kChunkBytes = 16;
  int64_t positions = layer.window * layer.window;
  int64_t width = layer.precision == "f16" ? 2 : 4;
  int64_t bytes = layer.depth / positions * width;
  int64_t chunks = (bytes + kChunkBytes - 1) / kChunkBytes;
  return {1, layer.rows, layer.columns, positions * chunks * kChunkBytes};
}

static double compareWithBest(const Layer &layer, const Timings &timings) {
  // The table is an H100's.
  constexpr int64_t kMultiprocessors = 132;
  constexpr cuda::Tile kTiles[] = {{32, 32}, {64, 64}, {128, 64}};
  auto [position, splits] =
      chooseTiling(getExtents(layer), kTiles, kMultiprocessors);
  std::string tile = join(kTiles[position].rows, "x", kTiles[position].columns);
  auto chosen = timings.find({tile, splits});
  if (chosen == timings.end())
    fail("the table has no time for ", tile, " in ", splits, " parts on ",
         layer.rows, "x", layer.columns, "x", layer.depth);
  double best = chosen->second;
  for (const auto &[choice, microseconds] : timings)
    best = std::min(best, microseconds);
  return chosen->second / best;
}

int main(int argc, char **argv) try {
  constexpr double kMostMean = 1.05, kMostWorst = 1.5;
  if (argc != 2)
    fail("usage: dv-tiles LAYERS.tsv");
  Ratios all;
  std::map<std::string, Ratios> byPrecision;
  for (const auto &[layer, timings] : readTable(argv[1])) {
    double ratio = compareWithBest(layer, timings);
    all.add(ratio);
    byPrecision[layer.precision].add(ratio);
  }
  std::puts(
      "| Precision | Layers | Chosen over best, geometric mean | Worst |\n"
      "|---|---|---|---|");
  for (const auto &[precision, ratios] : byPrecision)
    ratios.print(precision);
  all.print("all");
  if (all.getMean() > kMostMean || all.worst > kMostWorst)
    fail("the mean must be at most ", kMostMean, " and the worst at most ",
         kMostWorst);
  return 0;
} catch (const std::exception &error) {
  std::fprintf(stderr, "dv-tiles: %s\n", error.what());
  return 1;
}
