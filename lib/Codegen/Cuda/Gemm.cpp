// CUDA kernels for matrix products and convolutions, without tensor cores.
//
// A block computes a square of the result. For each K tile it brings both
// operands to shared memory while it fetches the next into registers, and each
// thread keeps a small square of sums:
//
//   next = fetch(0)
//   for each K tile:  shared = next;  barrier;  next = fetch(k + 1)
//                     for k in the tile:  sums += outer(lhs[k], rhs[k]);
//                     barrier

#include "Cuda/GemmOperand.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;
using namespace dv;
using namespace dv::codegen;

namespace {

using Tile = plan::GpuTile;

/// One operand's way from global to shared memory.
class OperandTile {
public:
  OperandTile(GpuEmitter &e, const GemmExtents &extents, Tile tile, Type type,
              Side side)
      : e(e), operand(e, extents, side), tile(tile), type(type),
        stride(tile.blockSide + kVectorWidth),
        shared(e.allocateShared(type, tile.k * stride)),
        vector(findVectorWidth(operand.isContiguousAlongK ? extents.steps.back()
                                                          : operand.places)) {}

  int64_t countValues() const {
    return tile.blockSide * tile.k / tile.countThreads();
  }

  /// This thread's part of the tile that starts at `firstStep`. Zeros stand in
  /// for what is outside the operand.
  Values fetch(Int batch, Int first, Int firstStep) const {
    Values values;
    for (int64_t i = 0; i < countValues(); i += vector) {
      auto [place, step] = locate(i);
      llvm::append_range(values, operand.load(batch, first + place,
                                              firstStep + step, type, vector));
    }
    return values;
  }

  void publish(ValueRange values) const {
    for (int64_t i = 0; i < countValues(); ++i) {
      auto [place, step] = locate(i);
      shared.set(step * stride + place, values[i]);
    }
  }

  /// Where a thread's row or column number `i` is in the square. Its vectors
  /// are far apart, so that a warp's vectors lie side by side.
  Int getPlace(Int i) const {
    int64_t across = tile.blockSide / tile.threadSide;
    Int position =
        operand.isLhs ? e.getThread() / across : e.getThread() % across;
    return (i / kVectorWidth * across + position) * kVectorWidth +
           i % kVectorWidth;
  }

  Values read(Int step) const {
    Values values;
    for (int64_t i = 0; i < tile.threadSide; ++i)
      values.push_back(shared.get(step * stride + getPlace(e.constant(i))));
    return values;
  }

private:
  /// The place and the step of this thread's value number `i`.
  std::pair<Int, Int> locate(int64_t i) const {
    bool isAlongK = operand.isContiguousAlongK;
    int64_t vectors = (isAlongK ? tile.k : tile.blockSide) / vector;
    Int number = e.getThread() + i / vector * tile.countThreads();
    Int fast = number % vectors * vector + i % vector, slow = number / vectors;
    return isAlongK ? std::pair(slow, fast) : std::pair(fast, slow);
  }

  GpuEmitter &e;
  GemmOperand operand;
  Tile tile;
  Type type;
  /// The padding keeps vectors aligned, and spreads a column over the banks.
  int64_t stride;
  SharedArray shared;
  /// How many neighbours in memory are read at once.
  int64_t vector;
};

class GpuGemm {
public:
  GpuGemm(GpuEmitter &e, const GemmExtents &extents, Tile tile, Type type)
      : e(e), extents(extents), tile(tile), type(type),
        lhs(e, extents, tile, type, Side::Lhs),
        rhs(e, extents, tile, type, Side::Rhs) {}

  void emit() {
    Ints tiles = {extents.batches, ceilDiv(extents.rows, tile.blockSide),
                  ceilDiv(extents.columns, tile.blockSide)};
    e.forBlockItems(e.product(tiles), [&](Int item) {
      Ints at = e.delinearize(item, tiles);
      Int batch = at[0], firstRow = at[1] * tile.blockSide,
          firstColumn = at[2] * tile.blockSide;
      finish(batch, firstRow, firstColumn, sum(batch, firstRow, firstColumn));
    });
  }

private:
  Values sum(Int batch, Int firstRow, Int firstColumn) {
    size_t count = tile.threadSide * tile.threadSide;
    auto appendFetched = [&](Values values, Int step) {
      llvm::append_range(values, lhs.fetch(batch, firstRow, step));
      llvm::append_range(values, rhs.fetch(batch, firstColumn, step));
      return values;
    };
    auto addKTile = [&](Int firstStep, ValueRange carried) {
      lhs.publish(carried.drop_front(count));
      rhs.publish(carried.take_back(rhs.countValues()));
      e.barrier();
      Values next = appendFetched({}, firstStep + tile.k);
      Values sums = e.loop(
          e.constant(0), e.constant(tile.k), carried.take_front(count),
          [&](Int step, ValueRange before) { return addStep(step, before); });
      e.barrier();
      llvm::append_range(sums, next);
      return sums;
    };
    Values sums =
        e.loop(e.constant(0), extents.k,
               appendFetched(Values(count, e.zero(type)), e.constant(0)),
               addKTile, e.constant(tile.k));
    sums.resize(count);
    return sums;
  }

  Values addStep(Int step, ValueRange before) {
    Values after, columns = rhs.read(step);
    for (Value a : lhs.read(step))
      for (Value b : columns)
        after.push_back(e.create<LLVM::FMAOp>(a, b, before[after.size()]));
    return after;
  }

  /// Registers cannot be indexed, so the loop moves each vector of sums to the
  /// front. That keeps the epilogue's code to one vector.
  void finish(Int batch, Int firstRow, Int firstColumn, ValueRange sums) {
    int64_t vectorsPerRow = tile.threadSide / kVectorWidth,
            vector = findVectorWidth(extents.columns);
    e.loop(e.constant(0), e.constant(tile.threadSide * vectorsPerRow), sums,
           [&](Int iteration, ValueRange rest) {
             Int row = firstRow + lhs.getPlace(iteration / vectorsPerRow),
                 column = firstColumn + rhs.getPlace(iteration % vectorsPerRow *
                                                     kVectorWidth);
             for (int64_t i = 0; i < kVectorWidth; i += vector)
               e.when(e.both(e.isBelow(row, extents.rows),
                             e.isBelow(column + i, extents.columns)),
                      [&] {
                        Values reduced = llvm::map_to_vector(
                            rest.slice(i, vector),
                            [&](Value x) { return e.emitFinal(x); });
                        e.emitVector(batch * extents.rows + row, column + i,
                                     vector, reduced);
                      });
             Values next(rest);
             std::rotate(next.begin(), next.begin() + kVectorWidth, next.end());
             return next;
           });
  }

  GpuEmitter &e;
  const GemmExtents &extents;
  Tile tile;
  Type type;
  OperandTile lhs, rhs;
};

} // namespace

void codegen::emitGemm(GpuEmitter &e) {
  ArrayRef<int64_t> sizes = e.getSchedule().getTile();
  Tile tile{sizes[0], sizes[1], sizes[2]};
  GemmExtents extents(e);
  e.grid.rows = e.grid.columns = tile.blockSide;
  // Each matrix of a batch starts a new tile.
  if (std::optional<int64_t> height = extents.rows.getConstant())
    e.grid.rows = *height / llvm::divideCeilSigned(*height, tile.blockSide);
  GpuGemm(e, extents, tile, e.emitInitial().getType()).emit();
}
