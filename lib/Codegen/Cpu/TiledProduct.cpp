// The micro-kernel for matrix products and convolutions.
//
// A tile of sums, a few rows by one panel, stays in registers. Each step loads
// one row of the panel and adds it, scaled by one input per row. A convolution
// is the same with each row's pointer found anew for each tap, so it needs no
// copy of its input. The tile then goes through the stack to the epilogue.

#include "Cpu/Loops.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace dv;
using namespace dv::codegen;

namespace {

class TiledProduct {
public:
  TiledProduct(KernelEmitter &e, const CpuTarget &target)
      : e(e), op(e.getReduction()), conv(dyn_cast<core::ConvOp>(op)),
        input(op->getOperand(0)),
        panels(op->getOperand(1).getDefiningOp<core::UnpanelOp>().getInput()),
        type(getElementTypeOrSelf(input)),
        bytes(type.getIntOrFloatBitWidth() / 8),
        width(cast<ShapedType>(panels.getType()).getShape().back()),
        shape(e.getShape(op->getResult(0))), inputShape(e.getShape(input)) {
    // Beyond eight rows, the rows' pointers would not fit in registers.
    int64_t vectors = llvm::divideCeilSigned(width * bytes, target.vectorBytes);
    height = std::clamp<int64_t>(
        (target.vectorRegisters - vectors - 1) / vectors, 1, 8);
    columns = shape.pop_back_val();
    rows = conv ? e.product(shape) : shape.back();
    depth = e.product(e.getSteps());
    panelCount = ceilDiv(columns, width);
    tile = e.allocate(type, height * width);
  }

  void emit(Task task) {
    Int batches = conv ? e.constant(1) : e.product(ArrayRef(shape).drop_back());
    Int tiles = ceilDiv(rows, height), perBatch = tiles * panelCount,
        items = batches * perBatch;
    Int blockTiles = getTilesPerBlock();
    // In order of batch, block of rows, panel, and tile within the block.
    e.loop(task.begin(items), task.end(items), [&](Int item) {
      Int batch = item / perBatch, rest = item % perBatch;
      Int firstTile = rest / (blockTiles * panelCount) * blockTiles;
      Int count = min(tiles - firstTile, blockTiles);
      rest = rest - firstTile * panelCount;
      emitTile(batch, (firstTile + rest % count) * height, rest / count,
               rest % count, count);
    });
  }

private:
  /// If all the weights fit in the second-level cache, each tile of input meets
  /// every panel in turn. Otherwise a block of input stays there instead.
  Int getTilesPerBlock() {
    constexpr int64_t kCacheShare = 256 << 10;
    Value weightsFit =
        e.isBelow(depth * columns * bytes, e.constant(kCacheShare + 1));
    Int perBlock =
        e.constant(kCacheShare) / max(inputShape.back() * (bytes * height), 1);
    return {e,
            e.select(weightsFit, e.constant(1).value, max(perBlock, 1).value)};
  }

  void emitTile(Int batch, Int firstRow, Int panel, Int turn, Int turns) {
    Int count = min(rows - firstRow, height);
    Int panelSize = depth * width;
    Value weights = e.advance(e.getBuffer(panels), type,
                              (batch * panelCount + panel) * panelSize);
    // The tiles that use this panel take turns to fetch the next from memory.
    Int share = (e.constant(width) + turns - 1) / turns;
    Prefetch prefetch{
        e.advance(weights, type, panelSize + turn * share * depth), share};
    auto accumulate = [&](int64_t tileRows) {
      emitSums(batch, firstRow, tileRows, weights, prefetch);
      return Values();
    };
    // A lone row, as in a batch of one, should not pay for a whole tile.
    if (rows.getConstant() == 1)
      accumulate(1);
    else
      e.branch(
          e.isEqual(count, e.constant(1)), [&] { return accumulate(1); },
          [&] { return accumulate(height); });

    Int first = panel * width;
    Int last = (columns % width).getConstant() == 0
                   ? first + width
                   : min(first + width, columns);
    e.loop(e.constant(0), count, [&](Int row) {
      emitRow(e, batch * rows + firstRow + row, first, last, [&](Int column) {
        return e.load(type, tile, row * width + (column - first));
      });
    });
  }

  struct Prefetch {
    Value base;
    /// Elements to advance for each step.
    Int stride;
  };

  /// Fills the first `count` rows of the tile. Rows past the end repeat the
  /// last.
  void emitSums(Int batch, Int firstRow, int64_t count, Value weights,
                Prefetch prefetch) {
    Ints rowNumbers;
    for (int64_t i = 0; i < count; ++i)
      rowNumbers.push_back(min(firstRow + i, rows - 1));
    Values sums(count, e.zero(VectorType::get(width, type)));
    if (conv) {
      sums = emitTaps(rowNumbers, weights, sums, prefetch);
    } else {
      auto sources = llvm::map_to_vector(rowNumbers, [&](Int row) {
        return e.advance(e.getBuffer(input), type,
                         (batch * rows + row) * depth);
      });
      sums = emitRun(sources, weights, e.constant(0), depth, sums, prefetch);
    }
    for (int64_t i = 0; i < count; ++i)
      e.store(sums[i], tile, e.constant(i * width));
  }

  Values emitTaps(ArrayRef<Int> rowNumbers, Value weights,
                  const Values &initial, Prefetch prefetch) {
    Ints taps = e.getSteps();
    Int run = taps.pop_back_val();
    // With no padding or dilation, a row of taps reads one stretch of memory.
    if (!taps.empty() && conv.getDilations().back() == 1 &&
        !core::mayPad(op, taps.size()))
      run = run * std::exchange(taps.back(), e.constant(1));
    auto results = llvm::map_to_vector(
        rowNumbers, [&](Int row) { return e.delinearize(row, shape); });
    return e.loopNest(taps, initial, [&](ArrayRef<Int> tap, ValueRange sums) {
      Values sources;
      for (const Ints &result : results) {
        Int pixel = e.linearize(e.getPixel(result, tap),
                                ArrayRef(inputShape).drop_back());
        Value source =
            e.advance(e.getBuffer(input), type, pixel * inputShape.back());
        Value isInside = e.emitIsInside(result, tap);
        sources.push_back(
            isInside ? e.select(isInside, source, getZeros(*run.getConstant()))
                     : source);
      }
      return emitRun(sources, weights, e.linearize(tap, taps) * run, run, sums,
                     prefetch);
    });
  }

  /// The innermost loop: `length` steps, from step number `first` of the panel.
  Values emitRun(ValueRange sources, Value weights, Int first, Int length,
                 ValueRange initial, Prefetch prefetch) {
    auto vector = VectorType::get(width, type);
    return e.loop(
        e.constant(0), length, initial, [&](Int step, ValueRange sums) {
          Value row = e.load(vector, weights, (first + step) * width);
          LLVM::Prefetch::create(
              e.builder, e.loc,
              e.advance(prefetch.base, type, (first + step) * prefetch.stride),
              /*rw=*/0, /*hint=*/2, /*cache=*/1);
          Values next;
          for (auto [source, sum] : llvm::zip(sources, sums))
            next.push_back(
                e.create<vector::FMAOp>(e.create<vector::BroadcastOp>(
                                            vector, e.load(type, source, step)),
                                        row, sum));
          return next;
        });
  }

  /// What a row reads in the padding.
  Value getZeros(int64_t count) {
    if (!zeros) {
      OpBuilder::InsertionGuard guard(e.builder);
      auto function = e.builder.getBlock()
                          ->getParent()
                          ->getParentOfType<LLVM::LLVMFuncOp>();
      e.builder.setInsertionPoint(function);
      zeros = LLVM::GlobalOp::create(
          e.builder, e.loc, LLVM::LLVMArrayType::get(type, count),
          /*isConstant=*/true, LLVM::Linkage::Private,
          (function.getName() + "_zeros").str(),
          e.builder.getZeroAttr(RankedTensorType::get(count, type)));
    }
    return LLVM::AddressOfOp::create(e.builder, e.loc, zeros);
  }

  KernelEmitter &e;
  Operation *op;
  core::ConvOp conv;
  Value input, panels;
  Type type;
  int64_t bytes, width, height;
  /// The result's shape without its columns, and the input's.
  Ints shape, inputShape;
  /// Of one matrix in the batch.
  Int rows, columns, depth, panelCount;
  Value tile;
  LLVM::GlobalOp zeros;
};

} // namespace

void codegen::emitTiledProduct(KernelEmitter &e, Task task,
                               const CpuTarget &target) {
  TiledProduct(e, target).emit(task);
}
