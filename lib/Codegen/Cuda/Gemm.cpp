// CUDA kernels for matrix products and convolutions.
//
// A block computes a square of the result. For each K tile it brings both
// operands to shared memory while it fetches the next into registers, and each
// thread keeps a small square of sums:
//
//   next = fetch(0)
//   for each K tile:  shared = next;  barrier;  next = fetch(k + 1)
//                     for k in the tile:  sums += outer(lhs[k], rhs[k]);
//                     barrier
//
// A convolution is the product of its windows, which are never stored, with its
// filter.

#include "Cuda/GpuEmitter.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace dv;
using namespace dv::codegen;

namespace {

using Tile = plan::GpuTile;

/// The product as matrices: [batches, rows, K] by [batches, K, columns].
struct Extents {
  explicit Extents(GpuEmitter &e)
      : outer(e.getShape(e.getReduction()->getResult(0))), steps(e.getSteps()) {
    columns = outer.pop_back_val();
    bool isConv = isa<core::ConvOp>(e.getReduction());
    rows = isConv ? e.product(outer) : outer.pop_back_val();
    batches = isConv ? e.constant(1) : e.product(outer);
    k = e.product(steps);
  }

  /// A convolution's pixels, or a product's batch axes.
  Ints outer, steps;
  Int batches, rows, columns, k;
};

enum class Operand : uint8_t { Lhs, Rhs };

/// One operand's way from global to shared memory.
class OperandTile {
public:
  OperandTile(GpuEmitter &e, const Extents &extents, Tile tile, Type type,
              Operand side)
      : e(e), extents(extents), tile(tile), type(type),
        isLhs(side == Operand::Lhs),
        operand(e.getReduction()->getOperand(isLhs ? 0 : 1)),
        isConv(isa<core::ConvOp>(e.getReduction())),
        width(isLhs ? extents.rows : extents.columns),
        stride(tile.blockSide + kVectorWidth),
        shared(e.allocateShared(type, tile.k * stride)) {
    auto transpose = operand.getDefiningOp<core::TransposeOp>();
    bool isTransposed = !isConv && transpose && core::movesLastAxis(transpose);
    size_t rank = core::getShape(operand).size();
    contiguousAxis = isTransposed ? rank - 2 : rank - 1;
    size_t axisOfK = isLhs ? rank - 1 : rank - 2;
    isContiguousAlongK = contiguousAxis == axisOfK;
    vector = findVectorWidth(isContiguousAlongK ? extents.steps.back() : width);
  }

  int64_t countValues() const {
    return tile.blockSide * tile.k / tile.countThreads();
  }

  /// This thread's part of the tile that starts at `firstStep`. Zeros stand in
  /// for what is outside the operand.
  Values fetch(Int batch, Int first, Int firstStep) const {
    Values values;
    for (int64_t i = 0; i < countValues(); i += vector) {
      auto [place, step] = locate(i);
      llvm::append_range(values,
                         fetchVector(batch, first + place, firstStep + step));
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
    Int position = isLhs ? e.getThread() / across : e.getThread() % across;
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
    int64_t vectors = (isContiguousAlongK ? tile.k : tile.blockSide) / vector;
    Int number = e.getThread() + i / vector * tile.countThreads();
    Int fast = number % vectors * vector + i % vector, slow = number / vectors;
    return isContiguousAlongK ? std::pair(slow, fast) : std::pair(fast, slow);
  }

  Values fetchVector(Int batch, Int place, Int step) const {
    Value isInside =
        e.both(e.isBelow(place, width), e.isBelow(step, extents.k));
    // A K of 0 has no steps, but its code still divides.
    Ints steps =
        llvm::map_to_vector(extents.steps, [](Int x) { return max(x, 1); });
    Ints at = e.delinearize(isConv && isLhs ? place : batch, extents.outer),
         tap = e.delinearize(step, steps);
    if (isConv && isLhs) {
      isInside = e.both(isInside, e.emitIsInside(at, tap));
      at = e.getPixel(at, tap);
      at.push_back(tap.back());
    } else if (isConv) {
      at = tap;
      at.push_back(place);
    } else {
      at.append({isLhs ? place : step, isLhs ? step : place});
    }
    Int &fast = at[contiguousAxis];
    auto load = [&] {
      Values values;
      for (int64_t i = 0; i < vector; ++i, fast = fast + 1) {
        Position position{at, isConv && !isLhs ? step * width + fast : Int()};
        values.push_back(emitCast(e, e.emitElement(operand, position),
                                  getElementTypeOrSelf(operand), type));
      }
      return values;
    };
    return e.branch(isInside, load,
                    [&] { return Values(vector, e.zero(type)); });
  }

  GpuEmitter &e;
  const Extents &extents;
  Tile tile;
  Type type;
  bool isLhs;
  Value operand;
  bool isConv;
  Int width;
  /// The padding keeps vectors aligned, and spreads a column over the banks.
  int64_t stride;
  SharedArray shared;
  /// Along which axis neighbours in memory lie, and how many are read at once.
  size_t contiguousAxis;
  bool isContiguousAlongK;
  int64_t vector;
};

class GpuGemm {
public:
  GpuGemm(GpuEmitter &e, const Extents &extents, Tile tile, Type type)
      : e(e), extents(extents), tile(tile), type(type),
        lhs(e, extents, tile, type, Operand::Lhs),
        rhs(e, extents, tile, type, Operand::Rhs) {}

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
  const Extents &extents;
  Tile tile;
  Type type;
  OperandTile lhs, rhs;
};

} // namespace

void codegen::emitGemm(GpuEmitter &e) {
  ArrayRef<int64_t> sizes = e.getSchedule().getTile();
  Tile tile{sizes[0], sizes[1], sizes[2]};
  Extents extents(e);
  e.grid.rows = e.grid.columns = tile.blockSide;
  // Each matrix of a batch starts a new tile.
  if (std::optional<int64_t> height = extents.rows.getConstant())
    e.grid.rows = *height / llvm::divideCeilSigned(*height, tile.blockSide);
  GpuGemm(e, extents, tile, e.emitInitial().getType()).emit();
}
