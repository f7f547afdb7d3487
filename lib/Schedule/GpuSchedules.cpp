// Chooses the loops of a GPU kernel. The aim is enough blocks to occupy a large
// GPU, with neighbouring threads on neighbouring memory.
//
// Where that turns on a dynamic extent, the kernel gets a schedule for each
// range. A product of [?, 512] by [512, 512] has 32 by 32 tiles up to 1,023
// rows, 64 by 64 up to 4,095, and 128 by 128 beyond. Tiles for tensor cores
// have no such ranges, since the launch also knows the size of the chip.

#include "Choice.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace dv;
using plan::kBlockThreads;
using plan::kWarp;
using plan::Loops;

/// Neighbouring elements that a thread takes at once. LLVM merges their loads
/// and stores into one instruction each.
static constexpr int64_t kVectorWidth = 4;

/// The least product of the dynamic extents with which tiles of this side
/// occupy the GPU and are mostly full. Nothing if none does.
static std::optional<int64_t> findThreshold(const GemmSizes &sizes,
                                            int64_t side) {
  constexpr double kEnoughBlocks = 128;
  int64_t shortest = side * 3 / 4;
  if (!sizes.m.mayReach(shortest) || !sizes.n.mayReach(shortest) ||
      sizes.all.known == 0)
    return std::nullopt;
  auto blocks = static_cast<double>(sizes.batches.known);
  double toFill = 1;
  for (const Size *size : {&sizes.m, &sizes.n}) {
    double tiles = static_cast<double>(size->known) / static_cast<double>(side);
    blocks *= size->isStatic() ? std::ceil(tiles) : tiles;
    if (!size->isStatic())
      toFill *= 0.75 / tiles;
  }
  double least = std::ceil(std::max(kEnoughBlocks / blocks, toFill));
  if (sizes.all.isStatic() && least > 1)
    return std::nullopt;
  return static_cast<int64_t>(least);
}

/// Nothing for a product that is too thin for tiles.
static Choices chooseGemm(core::ReductionOpInterface op) {
  constexpr int64_t kShortestSide = 8, kShortestK = 4;
  GemmSizes sizes(op);
  if (!sizes.m.mayReach(kShortestSide) || !sizes.n.mayReach(kShortestSide) ||
      !sizes.k.mayReach(kShortestK))
    return {};
  Choices choices;
  for (plan::GpuTile tile : plan::kGpuTiles) {
    if (!choices.empty()) {
      // The largest needs too many registers in float64, and is slow to compile
      // for a product that may be narrow.
      if (tile.threadSide > kVectorWidth &&
          (getElementTypeOrSelf(op->getResult(0)).isF64() ||
           !sizes.n.isStatic()))
        break;
      std::optional<int64_t> threshold = findThreshold(sizes, tile.blockSide);
      if (!threshold)
        break;
      if (*threshold <= 1)
        choices.clear();
      else
        choices.back().when =
            sizes.all.guardDynamicPart(op->getContext(), *threshold - 1);
    }
    choices.push_back({.loops = Loops::Gemm,
                       .threads = tile.countThreads(),
                       .tile = {tile.blockSide, tile.threadSide, tile.k}});
  }
  return choices;
}

/// Whether a launch might take a tile other than the smallest. Each costs time
/// to compile.
static bool mayPay(plan::MmaTile tile, core::ReductionOpInterface op) {
  constexpr int64_t kFewestBlocks = 8, kFewestChunksForLargest = 64;
  GemmSizes sizes(op);
  bool isShallow =
      sizes.k.known <
      kFewestChunksForLargest * plan::countChunkElements(op->getOperand(0));
  if (isShallow && tile.rows == plan::kMmaTiles.back().rows)
    return false;
  return sizes.m.mayReach(tile.rows / 2 + 1) &&
         sizes.n.mayReach(tile.columns / 2 + 1) &&
         sizes.all.mayReach(kFewestBlocks * tile.rows * tile.columns);
}

static Choices chooseMma(core::ReductionOpInterface op,
                         const MmaOptions &options) {
  Choices choices;
  for (plan::MmaTile tile : plan::kMmaTiles) {
    bool isOffered = options.tile ? tile.rows == options.tile->rows
                                  : choices.empty() || mayPay(tile, op);
    if (isOffered)
      choices.push_back({.loops = Loops::Mma,
                         .threads = plan::kMmaThreads,
                         .tile = {tile.rows, tile.columns, tile.stages},
                         .splits = options.splits,
                         .tf32 = options.tf32});
  }
  return choices;
}

/// A thread for each element, or for each few.
static Choice chooseElementwise(plan::KernelOp kernel) {
  // Vectors take four copies of the code, so the kernel must be bound by
  // memory, and have enough elements to keep the threads busy.
  constexpr int64_t kMaxOps = 40, kFewestElements = 4096;
  Value result = kernel.getResults()[0];
  ArrayRef<int64_t> shape = core::getShape(result);
  if (llvm::hasNItemsOrLess(*kernel.getBody(), kMaxOps) &&
      Size(result, 0, shape.size()).mayReach(kFewestElements)) {
    // With no need for coordinates, a vector may cross the end of a row.
    bool isFlat = plan::suits(Loops::Flat, kernel, /*isForGpu=*/true);
    if (plan::countKnownElements(isFlat ? shape : shape.take_back()) %
            kVectorWidth ==
        0)
      return {isFlat ? Loops::Flat : Loops::Nest, kBlockThreads, 1,
              kVectorWidth};
  }
  return {Loops::Nest, kBlockThreads};
}

/// Whether the elements that make up one result lie close together in memory.
static bool reducesNeighbours(Operation *op) {
  constexpr int64_t kFewColumns = 8;
  ArrayRef<int64_t> after = core::getShape(op->getResult(0)).take_back();
  if (auto reduce = dyn_cast<core::ReduceOp>(op))
    after = core::getShape(reduce.getInput())
                .drop_front(reduce.getAxes().back() + 1);
  return ShapedType::isStaticShape(after) &&
         plan::countKnownElements(after) < kFewColumns;
}

/// Past this length, a reduction is worth a whole block.
static constexpr int64_t kLongReduction = 2048;

/// `outputs` is how many reductions of this length there are.
static Choice chooseLanes(plan::KernelOp kernel, Loops loops,
                          const Size &outputs, int64_t length) {
  // With this many, a thread for each fills a large GPU.
  constexpr int64_t kManyOutputs = 1 << 17, kLargeBlock = 512;
  bool isLong = length > kLongReduction;
  if (loops == Loops::Columns) {
    if (length < kWarp || outputs.known >= kManyOutputs)
      return chooseElementwise(kernel);
    int64_t threads = isLong ? kLargeBlock : kBlockThreads;
    return {loops, threads, threads / kWarp};
  }
  if (isLong) {
    int64_t threads = outputs.mayReach(kWarp) ? kBlockThreads : kLargeBlock;
    return {loops, threads, threads};
  }
  auto lanes =
      std::min<int64_t>(llvm::bit_ceil<uint64_t>(length / kVectorWidth), kWarp);
  if (lanes == 1 && loops == Loops::Reduce)
    return chooseElementwise(kernel);
  return {loops, kBlockThreads, lanes};
}

static Choices chooseLaneGroups(plan::KernelOp kernel, Loops loops) {
  Value result = kernel.getResults()[0];
  size_t rank = core::getShape(result).size();
  size_t outputRank = loops == Loops::Rows ? rank - 1 : rank;
  Size outputs(result, 0, outputRank), longest(result, outputRank, rank);
  for (core::ReductionOpInterface op : plan::getReductions(kernel))
    if (Size length(op); longest.isStatic() && length.mayReach(longest.known))
      longest = length;
  if (longest.isStatic() || longest.known == 0 ||
      longest.known > kLongReduction)
    return {chooseLanes(kernel, loops, outputs, longest.known)};
  Choice brief = chooseLanes(kernel, loops, outputs, kLongReduction);
  Choice lengthy = chooseLanes(kernel, loops, outputs, kLongReduction + 1);
  if (brief.lanes == lengthy.lanes)
    return {brief};
  brief.when = longest.guardDynamicPart(kernel.getContext(),
                                        kLongReduction / longest.known);
  return {brief, lengthy};
}

/// Along the last axis a warp takes 32 elements at a time. Along any other, a
/// thread has a line to itself, and its neighbours have the lines beside it.
static Choice chooseScan(core::ScanOp op) {
  constexpr int64_t kShortLine = 16;
  size_t axis = op.getAxis();
  Size length(op, axis, axis + 1), inner(op, axis + 1, op.getType().getRank());
  bool isAlongRows = inner.isStatic() && inner.known == 1;
  return {Loops::Scan, kBlockThreads,
          isAlongRows && length.mayReach(kShortLine) ? kWarp : 1};
}

/// A thread for each pair of a row.
static Choice chooseSort(core::SortOp op) {
  int64_t length = core::getShape(op.getInput()).back();
  if (ShapedType::isDynamic(length))
    return {Loops::Sort, kBlockThreads};
  return {Loops::Sort, std::clamp<int64_t>(llvm::bit_ceil<uint64_t>(length) / 2,
                                           kWarp, kBlockThreads)};
}

static Choices chooseForAnyChip(plan::KernelOp kernel) {
  auto suits = [&](Loops loops) {
    return plan::suits(loops, kernel, /*isForGpu=*/true);
  };
  if (suits(Loops::Scan))
    return {chooseScan(cast<core::ScanOp>(kernel.getRoot()))};
  if (suits(Loops::Sort))
    return {chooseSort(cast<core::SortOp>(kernel.getRoot()))};
  for (Loops loops : {Loops::Update, Loops::Scatter, Loops::Transpose})
    if (suits(loops))
      return {{loops, kBlockThreads}};
  if (suits(Loops::Rows))
    return chooseLaneGroups(kernel, Loops::Rows);
  if (suits(Loops::Gemm))
    if (Choices tiles = chooseGemm(plan::getReductions(kernel)[0]);
        !tiles.empty())
      return tiles;
  if (suits(Loops::Reduce))
    return chooseLaneGroups(kernel,
                            reducesNeighbours(plan::getReductions(kernel)[0])
                                ? Loops::Reduce
                                : Loops::Columns);
  if (suits(Loops::Nest))
    return {chooseElementwise(kernel)};
  return {};
}

Choices dv::chooseForGpu(plan::KernelOp kernel, const MmaOptions &options) {
  if (plan::suits(Loops::Attention, kernel, /*isForGpu=*/true))
    return {
        {.loops = Loops::Attention,
         .threads = plan::kMmaThreads,
         .tile = {plan::kAttentionQueries, plan::countAttentionKeys(kernel)},
         .tf32 = options.tf32}};
  Choices choices = chooseForAnyChip(kernel);
  if (plan::suits(Loops::Mma, kernel, /*isForGpu=*/true))
    choices.append(chooseMma(plan::getReductions(kernel)[0], options));
  return choices;
}
