// CUDA kernels for matrix products and convolutions.
//
// A block computes a square of the result. It brings a slab of each operand to
// shared memory while it fetches the next into registers, and each thread keeps
// a small square of sums. A convolution is the product of its windows, which
// are never stored, with its filter.

#include "Cuda/GpuEmitter.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace dv;
using namespace dv::codegen;

namespace {

struct Tile {
  /// The sides of a block's square and of a thread's, and a slab's depth.
  int64_t side, own, depth;

  int64_t getThreads() const { return side / own * (side / own); }
  /// The padding keeps runs aligned, and spreads a column over the banks.
  int64_t getStride() const { return side + kRun; }
};

/// The product as matrices: [batches, rows, depth] by [batches, depth,
/// columns].
struct Extents {
  explicit Extents(GpuEmitter &e)
      : outer(e.getShape(e.getReduction()->getResult(0))), steps(e.getSteps()) {
    columns = outer.pop_back_val();
    bool isConv = isa<core::ConvOp>(e.getReduction());
    rows = isConv ? e.product(outer) : outer.pop_back_val();
    batches = isConv ? e.constant(1) : e.product(outer);
    depth = e.product(steps);
  }

  /// A convolution's pixels, or a product's batch axes.
  Ints outer, steps;
  Int batches, rows, columns, depth;
};

/// One operand's way from global to shared memory.
class Slab {
public:
  Slab(GpuEmitter &e, const Extents &extents, Tile tile, Type type, bool isLeft)
      : e(e), extents(extents), tile(tile), type(type), isLeft(isLeft),
        operand(e.getReduction()->getOperand(isLeft ? 0 : 1)),
        isConv(isa<core::ConvOp>(e.getReduction())),
        width(isLeft ? extents.rows : extents.columns),
        shared(e.share(type, tile.depth * tile.getStride())) {
    auto transpose = operand.getDefiningOp<core::TransposeOp>();
    runsAlongDepth =
        isLeft != (!isConv && transpose && core::movesLastAxis(transpose));
    run = chooseRun(runsAlongDepth ? extents.steps.back() : width);
  }

  int64_t countValues() const {
    return tile.side * tile.depth / tile.getThreads();
  }

  /// This thread's share of the slab that starts at `firstStep`. Zeros stand in
  /// for what is outside the operand.
  Values fetch(Int batch, Int first, Int firstStep) const {
    Values values;
    for (int64_t i = 0; i < countValues(); i += run) {
      auto [place, step] = locate(i);
      llvm::append_range(values,
                         fetchRun(batch, first + place, firstStep + step));
    }
    return values;
  }

  void publish(ValueRange values) const {
    for (int64_t i = 0; i < countValues(); ++i) {
      auto [place, step] = locate(i);
      shared.set(step * tile.getStride() + place, values[i]);
    }
  }

  /// Where a thread's row or column number `i` is in the square. Its runs are
  /// far apart, so that a warp's runs lie side by side.
  Int getPlace(Int i) const {
    int64_t across = tile.side / tile.own;
    Int position = isLeft ? e.getThread() / across : e.getThread() % across;
    return (i / kRun * across + position) * kRun + i % kRun;
  }

  Values read(Int step) const {
    Values values;
    for (int64_t i = 0; i < tile.own; ++i)
      values.push_back(
          shared.get(step * tile.getStride() + getPlace(e.constant(i))));
    return values;
  }

private:
  /// The place and the step of this thread's value number `i`.
  std::pair<Int, Int> locate(int64_t i) const {
    int64_t runs = (runsAlongDepth ? tile.depth : tile.side) / run;
    Int number = e.getThread() + i / run * tile.getThreads();
    Int fast = number % runs * run + i % run, slow = number / runs;
    return runsAlongDepth ? std::pair(slow, fast) : std::pair(fast, slow);
  }

  Values fetchRun(Int batch, Int place, Int step) const {
    Value isInside =
        e.both(e.isBelow(place, width), e.isBelow(step, extents.depth));
    // A depth of 0 has no steps, but its code still divides.
    Ints steps =
        llvm::map_to_vector(extents.steps, [](Int x) { return max(x, 1); });
    Ints at = e.delinearize(isConv && isLeft ? place : batch, extents.outer),
         tap = e.delinearize(step, steps);
    if (isConv && isLeft) {
      isInside = e.both(isInside, e.emitIsInside(at, tap));
      at = e.getPixel(at, tap);
      at.push_back(tap.back());
    } else if (isConv) {
      (at = tap).push_back(place);
    } else {
      at.append({isLeft ? place : step, isLeft ? step : place});
    }
    Int &fast = at[at.size() - (runsAlongDepth == isLeft ? 1 : 2)];
    auto load = [&] {
      Values values;
      for (int64_t i = 0; i < run; ++i, fast = fast + 1) {
        Position position{at, isConv && !isLeft ? step * width + fast : Int()};
        values.push_back(emitCast(e, e.emitElement(operand, position),
                                  getElementTypeOrSelf(operand), type));
      }
      return values;
    };
    return e.branch(isInside, load, [&] { return Values(run, e.zero(type)); });
  }

  GpuEmitter &e;
  const Extents &extents;
  Tile tile;
  Type type;
  bool isLeft;
  Value operand;
  bool isConv;
  Int width;
  SharedArray shared;
  /// Along which axis neighbours in memory lie, and how many are read at once.
  bool runsAlongDepth;
  int64_t run;
};

class GpuGemm {
public:
  GpuGemm(GpuEmitter &e, const Extents &extents, Tile tile, Type type)
      : e(e), extents(extents), tile(tile), type(type),
        left(e, extents, tile, type, true),
        right(e, extents, tile, type, false) {}

  void emit() {
    Ints tiles = {extents.batches, ceilDiv(extents.rows, tile.side),
                  ceilDiv(extents.columns, tile.side)};
    e.forBlockItems(e.product(tiles), [&](Int item) {
      Ints at = e.delinearize(item, tiles);
      Int batch = at[0], firstRow = at[1] * tile.side,
          firstColumn = at[2] * tile.side;
      finish(batch, firstRow, firstColumn, sum(batch, firstRow, firstColumn));
    });
  }

private:
  Values sum(Int batch, Int firstRow, Int firstColumn) {
    size_t count = tile.own * tile.own;
    auto appendFetched = [&](Values values, Int step) {
      llvm::append_range(values, left.fetch(batch, firstRow, step));
      llvm::append_range(values, right.fetch(batch, firstColumn, step));
      return values;
    };
    auto addSlab = [&](Int firstStep, ValueRange carried) {
      left.publish(carried.drop_front(count));
      right.publish(carried.take_back(right.countValues()));
      e.barrier();
      Values next = appendFetched({}, firstStep + tile.depth);
      Values sums = e.loop(
          e.constant(0), e.constant(tile.depth), carried.take_front(count),
          [&](Int step, ValueRange before) { return addStep(step, before); });
      e.barrier();
      llvm::append_range(sums, next);
      return sums;
    };
    Values sums =
        e.loop(e.constant(0), extents.depth,
               appendFetched(Values(count, e.zero(type)), e.constant(0)),
               addSlab, e.constant(tile.depth));
    sums.resize(count);
    return sums;
  }

  Values addStep(Int step, ValueRange before) {
    Values after, columns = right.read(step);
    for (Value a : left.read(step))
      for (Value b : columns)
        after.push_back(e.create<LLVM::FMAOp>(a, b, before[after.size()]));
    return after;
  }

  /// Registers cannot be indexed, so the loop moves each run of sums to the
  /// front. That keeps the epilogue's code to one run.
  void finish(Int batch, Int firstRow, Int firstColumn, ValueRange sums) {
    int64_t runsPerRow = tile.own / kRun, run = chooseRun(extents.columns);
    e.loop(e.constant(0), e.constant(tile.own * runsPerRow), sums,
           [&](Int turn, ValueRange rest) {
             Int row = firstRow + left.getPlace(turn / runsPerRow),
                 column =
                     firstColumn + right.getPlace(turn % runsPerRow * kRun);
             for (int64_t i = 0; i < kRun; i += run)
               e.when(e.both(e.isBelow(row, extents.rows),
                             e.isBelow(column + i, extents.columns)),
                      [&] {
                        Values reduced = llvm::map_to_vector(
                            rest.slice(i, run),
                            [&](Value x) { return e.emitFinal(x); });
                        e.emitRun(batch * extents.rows + row, column + i, run,
                                  reduced);
                      });
             Values next(rest);
             std::rotate(next.begin(), next.begin() + kRun, next.end());
             return next;
           });
  }

  GpuEmitter &e;
  const Extents &extents;
  Tile tile;
  Type type;
  Slab left, right;
};

} // namespace

/// A dynamic extent is most often a batch.
static int64_t estimateAll(ArrayRef<Int> extents) {
  constexpr int64_t kTypicalBatch = 8, kLarge = 1 << 24;
  int64_t total = 1;
  for (Int extent : extents)
    total = std::min(total * std::min(estimate(extent, kTypicalBatch), kLarge),
                     kLarge);
  return total;
}

/// The largest tile of which there are still enough to occupy a large GPU.
static Tile chooseTile(int64_t batches, int64_t rows, int64_t columns,
                       Type type) {
  constexpr int64_t kEnoughBlocks = 128;
  for (Tile tile : {Tile{128, 8, 8}, Tile{64, 4, 16}})
    if (std::min(rows, columns) >= tile.side * 3 / 4 &&
        (tile.own == kRun || type.isF32()) &&
        batches * llvm::divideCeilSigned(rows, tile.side) *
                llvm::divideCeilSigned(columns, tile.side) >=
            kEnoughBlocks)
      return tile;
  return {32, 4, 16};
}

bool codegen::emitTiledProduct(GpuEmitter &e) {
  constexpr int64_t kShortestSide = 8, kShortestDepth = 4;
  Operation *op = e.getReduction();
  auto conv = dyn_cast_if_present<core::ConvOp>(op);
  if (!isa_and_present<core::DotOp>(op) && !(conv && conv.getGroups() == 1))
    return false;
  Type type = e.emitInitial().getType();
  Extents extents(e);
  int64_t rows = conv ? estimateAll(extents.outer) : estimateAll(extents.rows),
          columns = estimateAll(extents.columns);
  if (!type.isFloat() || std::min(rows, columns) < kShortestSide ||
      estimateAll(extents.steps) < kShortestDepth)
    return false;
  Tile tile =
      chooseTile(conv ? 1 : estimateAll(extents.outer), rows, columns, type);
  e.grid.threads = tile.getThreads();
  e.grid.rows = e.grid.columns = tile.side;
  // Each matrix of a batch starts a new tile.
  if (std::optional<int64_t> height = extents.rows.getConstant())
    e.grid.rows = *height / llvm::divideCeilSigned(*height, tile.side);
  GpuGemm(e, extents, tile, type).emit();
  return true;
}
