// A block's sums on their way from tensor cores to the result.

#include "Cuda/SumTile.h"

#include "Cuda/TensorCores.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;
using namespace dv;
using namespace dv::codegen;

/// It spreads the rows that a warp writes together over the banks.
static constexpr int64_t kRowPadding = 8;

std::pair<Int, Int> SumTile::getWarpCorner() const {
  Int warp = e.narrow(e.getThread()) / kWarp;
  return {warp / 2 * tile.getWarpRows(), warp % 2 * tile.getWarpColumns()};
}

std::pair<Int, Int> SumTile::locateSum(Int number) const {
  auto [firstRow, firstColumn] = getWarpCorner();
  Int lane = e.getThread() % kWarp;
  Int mma = number / kMmaSums, i = number % kMmaSums;
  int64_t across = tile.getWarpColumns() / kMmaColumns;
  return {e.widen(firstRow) + lane / 4 + (mma / across * kMmaRows + i / 2 * 8),
          e.widen(firstColumn) + lane % 4 * 2 +
              (mma % across * kMmaColumns + i % 2)};
}

std::pair<Int, Int> SumTile::locateRun(Int turn) const {
  int64_t across = tile.columns / kVectorWidth;
  return {e.getThread() / across + turn * (e.grid.threads / across),
          e.getThread() % across * kVectorWidth};
}

Int SumTile::getSlot(std::pair<Int, Int> at) const {
  return at.first * (tile.columns + kRowPadding) + at.second;
}

int64_t SumTile::countTurns() const {
  return tile.rows * tile.columns / kVectorWidth / e.grid.threads;
}

void SumTile::store(ValueRange sums) const {
  for (int64_t i = 0; i < std::ssize(sums); ++i)
    shared.set(getSlot(locateSum(e.constant(i))), sums[i]);
}

void SumTile::recomputeNonFinite(ValueRange sums, const TilePlace &place,
                                 Int begin, Int end) const {
  // A number times zero is NaN unless the number is finite.
  Type f32 = e.builder.getF32Type();
  auto anyNonFinite = [&](ValueRange numbers) {
    Value probe = e.zero(f32);
    for (Value number : numbers)
      probe = e.create<LLVM::FMAOp>(number, e.zero(f32), probe);
    return e.create<arith::CmpFOp>(arith::CmpFPredicate::UNO, probe, probe);
  };
  GemmOperand lhs(e, extents, Side::Lhs), rhs(e, extents, Side::Rhs);
  auto recompute = [&](Int number) {
    std::pair<Int, Int> at = locateSum(number);
    auto addStep = [&](Int step, ValueRange before) {
      return Values{e.create<LLVM::FMAOp>(
          lhs.load(place.batch, place.row + at.first, step, f32)[0],
          rhs.load(place.batch, place.column + at.second, step, f32)[0],
          before[0])};
    };
    e.when(anyNonFinite(shared.get(getSlot(at))), [&] {
      shared.set(getSlot(at), e.loop(begin, end, e.zero(f32), addStep)[0]);
    });
  };
  e.when(anyNonFinite(sums), [&] {
    e.loop(e.constant(0), e.constant(std::ssize(sums)), recompute);
  });
}

/// Whether this block is the last of its tile's. One thread's fences serve for
/// all, since barriers order the others' accesses around them.
Value SumTile::drawTicket(const TilePlace &place) const {
  // The slot after the sums, which the stages have room for.
  Int flag = getSlot({e.constant(tile.rows), e.constant(0)});
  Type f32 = e.builder.getF32Type();
  e.barrier();
  e.when(e.isEqual(e.getThread(), e.constant(0)), [&] {
    using LLVM::AtomicOrdering;
    Int last = e.narrow(e.getSplit().count - 1);
    Value counter =
        e.advance(e.getSplit().tickets, e.builder.getI32Type(), place.number);
    LLVM::FenceOp::create(e.builder, e.loc, AtomicOrdering::acq_rel, "device");
    // The last ticket sets the counter back to zero.
    Value ticket = LLVM::AtomicRMWOp::create(
        e.builder, e.loc, LLVM::AtomicBinOp::uinc_wrap, counter, last.value,
        AtomicOrdering::monotonic, "device");
    LLVM::FenceOp::create(e.builder, e.loc, AtomicOrdering::acq_rel, "device");
    shared.set(flag,
               e.create<arith::UIToFPOp>(f32, e.isEqual({e, ticket}, last)));
  });
  e.barrier();
  return e.create<arith::CmpFOp>(arith::CmpFPredicate::ONE, shared.get(flag),
                                 e.zero(f32));
}

/// Whether this block now has the whole sums.
Value SumTile::joinParts(const TilePlace &place) const {
  const GpuEmitter::Split &split = e.getSplit();
  Type f32 = e.builder.getF32Type();
  auto getOffset = [&](Int part, Int turn) {
    Int run = ((place.number * split.count + part) * countTurns() + turn) *
                  e.grid.threads +
              e.getThread();
    return run * kVectorWidth;
  };
  e.loop(e.constant(0), e.constant(countTurns()), [&](Int turn) {
    for (int64_t i = 0; i < kVectorWidth; ++i)
      e.store(shared.get(getSlot(locateRun(turn)) + i), split.partials,
              getOffset(place.part, turn) + i);
  });
  Value isLast = drawTicket(place);
  // All of a thread's runs at once, so that their loads overlap.
  auto addPart = [&](Int part, ValueRange before) {
    Values after;
    for (int64_t turn = 0; turn < countTurns(); ++turn)
      for (int64_t i = 0; i < kVectorWidth; ++i)
        after.push_back(e.create<arith::AddFOp>(
            before[after.size()],
            e.load(f32, split.partials,
                   getOffset(part, e.constant(turn)) + i)));
    return after;
  };
  e.when(isLast, [&] {
    Values totals =
        e.loop(e.constant(0), split.count,
               Values(countTurns() * kVectorWidth, e.zero(f32)), addPart);
    for (int64_t i = 0; i < std::ssize(totals); ++i)
      shared.set(getSlot(locateRun(e.constant(i / kVectorWidth))) +
                     i % kVectorWidth,
                 totals[i]);
  });
  return isLast;
}

/// All the results are computed before any is stored, so that the epilogue's
/// loads overlap. A run outside the result is computed as the last one inside.
void SumTile::emitResults(const TilePlace &place, Int firstTurn,
                          int64_t turns) const {
  struct Vector {
    Value isInside;
    SmallVector<std::pair<Values, Int>> elements;
  };
  SmallVector<Vector> vectors;
  int64_t width = findVectorWidth(extents.columns);
  for (int64_t turn = 0; turn < turns; ++turn) {
    std::pair<Int, Int> at = locateRun(firstTurn + turn);
    for (int64_t first = 0; first < kVectorWidth; first += width) {
      Int row = place.row + at.first, column = place.column + at.second + first;
      Int lastVector = extents.columns / width - 1;
      Int realRow = place.batch * extents.rows + min(row, extents.rows - 1),
          realColumn = min(column / width, lastVector) * width;
      Vector &vector = vectors.emplace_back();
      vector.isInside = e.both(e.isBelow(row, extents.rows),
                               e.isBelow(column, extents.columns));
      for (int64_t i = 0; i < width; ++i) {
        Position position =
            e.locate(e.getResultShape(), realRow, realColumn + i);
        e.give(e.getReduction(),
               e.emitFinal(shared.get(getSlot(at) + (first + i))));
        vector.elements.emplace_back(e.computeResults(position),
                                     position.offset);
      }
    }
  }
  for (const Vector &vector : vectors)
    e.when(vector.isInside, [&] {
      for (const auto &[results, offset] : vector.elements)
        e.storeResults(results, offset);
    });
}

/// How many runs the epilogue's code may be repeated for.
static int64_t countRunsAtOnce(plan::KernelOp kernel) {
  constexpr int64_t kShortEpilogue = 16, kRuns = 4;
  bool isShort =
      llvm::hasNItemsOrLess(*kernel.getBody(), kShortEpilogue) &&
      llvm::none_of(kernel.getOps<core::MapOp>(), [](core::MapOp map) {
        return core::isTranscendental(map.getFn());
      });
  return isShort ? kRuns : 1;
}

void SumTile::finish(const TilePlace &place) const {
  Value isWhole = e.isEqual(e.getSplit().count, e.constant(1));
  Value hasSums = e.branch(
      isWhole, [&] { return Values{isWhole}; },
      [&] { return Values{joinParts(place)}; })[0];
  int64_t turns = std::min(countRunsAtOnce(e.getKernel()), countTurns());
  e.when(hasSums, [&] {
    e.loop(
        e.constant(0), e.constant(countTurns()),
        [&](Int turn) { emitResults(place, turn, turns); }, e.constant(turns));
  });
}
