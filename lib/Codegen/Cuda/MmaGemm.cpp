// CUDA kernels for products and convolutions on tensor cores.
//
// A block computes a tile of the result, or with K split, a part of that tile's
// sums. Its four warps take a quarter each. The operands pass through a ring of
// stages in shared memory, so that copies run ahead of the arithmetic:
//
//   start to copy the first stages - 1 K tiles
//   for each K tile:  wait for its copy;  barrier
//                     start to copy into the stage that was last read
//                     four times:  ldmatrix;  mma
//
// SumTile.cpp has what follows.

#include "Cuda/AsyncTile.h"
#include "Cuda/SumTile.h"
#include "Cuda/TensorCores.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace dv;
using namespace dv::codegen;

static void forbidUnrolling(Operation *loop) {
  MLIRContext *context = loop->getContext();
  auto never = LLVM::LoopUnrollAttr::get(
      context, /*disable=*/BoolAttr::get(context, true), {}, {}, {}, {}, {},
      {});
  loop->setAttr("loop_annotation", LLVM::LoopAnnotationAttr::get(
                                       context, {}, {}, {}, never, {}, {}, {},
                                       {}, {}, {}, {}, {}, {}, {}, {}));
}

namespace {

class MmaGemm {
public:
  MmaGemm(GpuEmitter &e, plan::MmaTile tile)
      : e(e), extents(e), tile(tile),
        type(getElementTypeOrSelf(e.getReduction()->getOperand(0))),
        cores(e, type, Infinities::BecomeNaN),
        stageBytes((tile.rows + tile.columns) * rt::kTileDepthBytes),
        stages(e.allocateShared(e.builder.getF32Type(),
                                tile.stages * stageBytes / 4)),
        sums(e, extents, tile, stages) {}

  void emit() {
    Ints counts = {e.getSplit().count, extents.batches,
                   ceilDiv(extents.rows, tile.rows),
                   ceilDiv(extents.columns, tile.columns)};
    Int tileCount = e.product(ArrayRef(counts).drop_front());
    e.forBlockItems(e.product(counts), [&](Int item) {
      Ints at = e.delinearize(item, counts);
      emitBlock({.number = item % tileCount,
                 .part = at[0],
                 .batch = at[1],
                 .row = at[2] * tile.rows,
                 .column = at[3] * tile.columns});
    });
  }

private:
  void emitBlock(const TilePlace &place) {
    int64_t depth = rt::kTileDepthBytes * 8 / type.getIntOrFloatBitWidth();
    Int all = ceilDiv(extents.k, depth), parts = e.getSplit().count;
    Int begin = all * place.part / parts, end = all * (place.part + 1) / parts;
    Values totals = sum(place, e.narrow(begin), e.narrow(end));
    // The sums go where the stages were.
    e.barrier();
    sums.store(totals);
    if (cores.takesThreeProducts())
      sums.recomputeNonFinite(totals, place, begin * depth, end * depth);
    e.barrier();
    sums.finish(place);
    e.barrier();
  }

  Value getStage(Int offset) {
    return e.advance(stages.getBase(), e.builder.getI8Type(), offset);
  }

  Values sum(const TilePlace &place, Int begin, Int end) {
    AsyncTile lhs(e, extents, Side::Lhs, place.batch, place.row, tile.rows),
        rhs(e, extents, Side::Rhs, place.batch, place.column, tile.columns);
    // Every turn commits a group, even an empty one, so that they can be
    // counted.
    auto fetch = [&](Int number, Int stage) {
      e.when(e.isBelow(number, end), [&] {
        lhs.fetch(number, getStage(stage));
        rhs.fetch(number, getStage(stage + tile.rows * rt::kTileDepthBytes));
      });
      NVVM::CpAsyncCommitGroupOp::create(e.builder, e.loc);
    };
    int64_t ahead = tile.stages - 1;
    e.loop(begin.like(0), begin.like(ahead),
           [&](Int i) { fetch(begin + i, i * stageBytes); });

    size_t count = tile.rows * tile.columns / e.grid.threads;
    Values carried(count, e.zero(e.builder.getF32Type()));
    carried.append({begin.like(0).value, begin.like(ahead * stageBytes).value});
    auto addKTile = [&](Int number, ValueRange before) {
      Int full(e, before[count]), free(e, before[count + 1]);
      NVVM::CpAsyncWaitGroupOp::create(e.builder, e.loc, ahead - 1);
      e.barrier();
      fetch(number + ahead, free);
      Values after = addSteps(full, before.take_front(count));
      Value isLast = e.isEqual(full, full.like(ahead * stageBytes));
      after.append(
          {e.select(isLast, full.like(0).value, (full + stageBytes).value),
           full.value});
      return after;
    };
    Values totals = e.loop(begin, end, carried, addKTile);
    totals.resize(count);
    return totals;
  }

  /// Adds the products of the K tile in `stage`.
  Values addSteps(Int stage, ValueRange totals) {
    // The sums of three products need registers until they join their totals.
    // ptxas starts all the steps that it sees at once, and then has to spill.
    constexpr size_t kManySums = 32;
    Values after(totals);
    if (cores.takesThreeProducts() && totals.size() >= kManySums) {
      after = e.loop(
          stage.like(0), stage.like(kChunksPerRow), totals,
          [&](Int chunk, ValueRange before) {
            return addStep(stage, chunk, before);
          },
          stage.like(2));
      forbidUnrolling(after[0].getDefiningOp());
      return after;
    }
    for (int64_t chunk = 0; chunk < kChunksPerRow; chunk += 2)
      after = addStep(stage, stage.like(chunk), after);
    return after;
  }

  /// Adds the products of two chunks, from `chunk` on, of every row.
  Values addStep(Int stage, Int chunk, ValueRange totals) {
    Int lane = e.narrow(e.getThread()) % kWarp;
    auto [firstRow, firstColumn] = sums.getWarpCorner();
    // One `ldmatrix` brings 16 rows of A, or two fragments of B. The lanes'
    // addresses put the four matrices in the order that `mma` wants.
    auto loadAll = [&](Int row, Int ownChunk, int64_t height) {
      Int offset = stage + getChunkOffset(row, ownChunk);
      SmallVector<Fragment> fragments;
      for (int64_t i = 0; i < height; i += kMmaRows)
        fragments.push_back(
            cores.loadMatrices(getStage(offset + i * rt::kTileDepthBytes)));
      return fragments;
    };
    SmallVector<Fragment> as =
        loadAll(firstRow + lane % 16, lane / 16 + chunk, tile.getWarpRows());
    SmallVector<Fragment> bs =
        loadAll(firstColumn + tile.rows + lane / 16 * 8 + lane % 8,
                lane / 8 % 2 + chunk, tile.getWarpColumns());
    Values after;
    for (const Fragment &a : as)
      for (const Fragment &pair : bs)
        for (const Fragment &b : {pair.slice(0, 2), pair.slice(2, 2)})
          after.append(
              cores.multiplyAdd(a, b, totals.slice(after.size(), kMmaSums)));
    return after;
  }

  GpuEmitter &e;
  GemmExtents extents;
  plan::MmaTile tile;
  Type type;
  TensorCores cores;
  int64_t stageBytes;
  SharedArray stages;
  SumTile sums;
};

} // namespace

void codegen::emitMmaGemm(GpuEmitter &e) {
  ArrayRef<int64_t> sizes = e.getSchedule().getTile();
  plan::MmaTile tile{sizes[0], sizes[1], sizes[2]};
  e.grid.rows = tile.rows;
  e.grid.columns = tile.columns;
  MmaGemm(e, tile).emit();
}
