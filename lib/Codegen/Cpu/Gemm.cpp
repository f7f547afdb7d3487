// The loops around the micro-kernel, for matrix products and convolutions.
//
// A group of panels stays in the second-level cache while tiles of rows pass
// over it, and each tile stays in the first while it meets the group's panels.
// A convolution finds a pointer for each row and tap, so it needs no copy of
// its input. The sums go through the stack to the epilogue.
//
//   for each batch, block of rows, group of panels, and tile of rows in the
//   block:
//     for each panel in the group:  sums = micro-kernel(rows, panel)
//     for each row and column:      result = epilogue(sums)

#include "Cpu/Loops.h"
#include "Cpu/MicroKernel.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace dv;
using namespace dv::codegen;

/// These suit any second-level cache from 512 KB up, which also has to hold the
/// next group. A block of rows meets every group before the next block starts.
static constexpr int64_t kGroupBytes = 128 << 10, kBlockBytes = 1 << 20;
static constexpr int64_t kMaxGroupColumns = 256;

namespace {

class CpuGemm {
public:
  CpuGemm(KernelEmitter &e, StringRef features)
      : e(e), op(e.getReduction()), conv(dyn_cast<core::ConvOp>(op)),
        input(op->getOperand(0)), panels(core::getPanels(op).getInput()),
        width(core::getPanels(op).getWidth()),
        micro(op, e.getSchedule(), e.getSchedule().getTile()[1], features),
        height(micro.getHeight()), shape(e.getShape(op->getResult(0))),
        inputShape(e.getShape(input)), taps(e.getSteps()) {
    columns = shape.pop_back_val();
    rows = conv ? e.product(shape) : shape.back();
    k = e.product(taps);
    length = taps.pop_back_val();
    // With no padding or dilation, a row of taps reads one stretch of memory.
    if (!taps.empty() && conv.getDilations().back() == 1 &&
        !core::mayPad(conv, taps.size()))
      length = length * std::exchange(taps.back(), e.constant(1));
    panelCount = ceilDiv(columns, width);
    int64_t bytes = micro.weightType.getIntOrFloatBitWidth() / 8;
    groupPanels = divideEvenly(
        panelCount, min(e.constant(kGroupBytes) / max(k * (width * bytes), 1),
                        kMaxGroupColumns / width));
    sources = e.allocate(e.builder.getI64Type(),
                         *e.product(taps).getConstant() * height);
    sums = e.allocate(micro.sumType, height * kStride);
  }

  void emit(Task task) {
    Int batches = conv ? e.constant(1) : e.product(ArrayRef(shape).drop_back());
    Int tiles = ceilDiv(rows, height),
        groups = ceilDiv(panelCount, groupPanels), perBatch = tiles * groups,
        items = batches * perBatch;
    int64_t bytes = micro.inputType.getIntOrFloatBitWidth() / 8;
    Int blockTiles =
        divideEvenly(tiles, e.constant(kBlockBytes) /
                                max(inputShape.back() * (bytes * height), 1));
    // In order of batch, block of rows, group, and tile within the block.
    e.loop(task.begin(items), task.end(items), [&](Int item) {
      Int batch = conv ? e.constant(0) : item / perBatch,
          rest = item - batch * perBatch;
      if (groups.getConstant() == 1)
        return emitTile(batch, rest * height, e.constant(0), e.constant(0),
                        e.constant(0));
      Int firstTile = rest / (blockTiles * groups) * blockTiles;
      Int count = min(tiles - firstTile, blockTiles);
      rest = rest - firstTile * groups;
      // The tiles that use a group take turns to fetch the next from memory.
      // A lone tile has no time to spare for that.
      Int order = rest % count, prefetches = min(count - 1, 1),
          prefetchStride = e.constant(width) / count * prefetches;
      prefetchStride = max(prefetchStride, prefetches);
      emitTile(batch, (firstTile + order) * height, rest / count * groupPanels,
               (groupPanels * width * prefetches +
                min(order * prefetchStride, width - 1)) *
                   k,
               prefetchStride);
    });
  }

  /// Of a convolution, the rows from `begin` to `end` alone.
  void emitRows(Int begin, Int end) {
    Int zero = e.constant(0);
    rows = end;
    auto emitGroup = [&](Int firstPanel) {
      e.loop(
          begin, end,
          [&](Int row) { emitTile(zero, row, firstPanel, zero, zero); },
          e.constant(height));
    };
    e.loop(zero, panelCount, emitGroup, groupPanels);
  }

private:
  /// A little more than a group, so that the rows of sums fall in different
  /// sets of the cache.
  static constexpr int64_t kStride = kMaxGroupColumns + 16;

  /// The size of the fewest equal parts that are within `limit`, or else 1.
  static Int divideEvenly(Int total, Int limit) {
    return max(ceilDiv(total, max(ceilDiv(total, max(limit, 1)), 1)), 1);
  }

  void emitTile(Int batch, Int firstRow, Int firstPanel, Int ahead,
                Int prefetchStride) {
    Int count = min(rows - firstRow, height);
    e.loop(e.constant(0), count,
           [&](Int row) { findSources(batch, firstRow + row, row); });
    Int ownPanels = min(panelCount - firstPanel, groupPanels);
    e.loop(e.constant(0), ownPanels, [&](Int i) {
      Value panel =
          e.advance(e.getBuffer(panels), micro.weightType,
                    (batch * panelCount + firstPanel + i) * k * width);
      // A prefetch past the weights could walk the page table in every step.
      Value hasNext = e.isBelow(firstPanel + i + groupPanels, panelCount);
      auto ifNext = [&](Int x) {
        return Int(e, e.select(hasNext, x.value, e.constant(0).value));
      };
      Value upcoming = e.advance(panel, micro.weightType, ifNext(ahead));
      Int stride = ifNext(prefetchStride);
      if (streamsRows())
        std::tie(upcoming, stride) = findNextRows(batch * rows + firstRow, i);
      prefetchEpilogue(batch * rows + firstRow, count,
                       (firstPanel + i) * width);
      micro.call(e, {count, sources, e.product(taps), length, panel,
                     e.advance(sums, micro.sumType, i * width),
                     e.constant(kStride), upcoming, stride});
    });
    Int first = firstPanel * width, span = groupPanels * width;
    Int last = (columns % span).getConstant() == 0 ? first + span
                                                   : min(first + span, columns);
    e.loop(e.constant(0), count, [&](Int row) {
      emitRow(e, batch * rows + firstRow + row, first, last, [&](Int column) {
        return e.load(micro.sumType, sums, row * kStride + (column - first));
      });
    });
  }

  /// Whether the weights stay in the cache, while rows pass by in their order.
  bool streamsRows() {
    auto isOne = [](int64_t value) { return value == 1; };
    return ceilDiv(panelCount, groupPanels).getConstant() == 1 &&
           (!conv || (llvm::all_of(conv.getStrides(), isOne) &&
                      k.getConstant() == inputShape.back().getConstant()));
  }

  /// The part of the next tile's rows that the panel with this number fetches,
  /// and its stride.
  std::pair<Value, Int> findNextRows(Int firstRow, Int panel) {
    int64_t perInput = micro.inputType.getIntOrFloatBitWidth() /
                       micro.weightType.getIntOrFloatBitWidth();
    Int last = max(e.product(ArrayRef(inputShape).drop_back()) - height, 0),
        ownRows = ceilDiv(e.constant(height), panelCount);
    Int row = min(firstRow + height, last) + min(panel * ownRows, height - 1);
    return {e.advance(e.getBuffer(input), micro.inputType, row * k),
            ownRows * perInput};
  }

  /// The epilogue would miss the cache on a whole tile at once, with nothing to
  /// do meanwhile. So the results and such inputs as a residual are asked for
  /// before their sums are made.
  void prefetchEpilogue(Int firstRow, Int count, Int firstColumn) {
    constexpr int64_t kLineBits = 512;
    SmallVector<std::pair<Value, Type>> buffers;
    for (auto [number, result] : llvm::enumerate(e.getOutputs()))
      buffers.emplace_back(e.getResultBuffer(number),
                           getElementTypeOrSelf(result));
    for (Value tensor : e.getKernel().getBody()->getArguments())
      if (!tensor.getType().isIndex() &&
          llvm::any_of(tensor.getUsers(), llvm::IsaPred<core::MapOp>) &&
          core::getShape(tensor) == core::getShape(e.getOutputs()[0]))
        buffers.emplace_back(e.getBuffer(tensor), getElementTypeOrSelf(tensor));
    e.loop(e.constant(0), count, [&](Int row) {
      for (auto [buffer, element] : buffers) {
        Type type = getScalarType(element);
        int64_t perLine =
            kLineBits / std::max(type.getIntOrFloatBitWidth(), 8U);
        for (int64_t i = 0; i < width; i += perLine)
          e.prefetch(buffer, type,
                     (firstRow + row) * columns + firstColumn + i);
      }
    });
  }

  void findSources(Int batch, Int row, Int slot) {
    Type type = micro.inputType;
    if (!conv)
      return e.storePointer(
          e.advance(e.getBuffer(input), type, (batch * rows + row) * k),
          sources, slot);
    Ints result = e.delinearize(row, shape);
    e.loopNest(taps, {}, [&](ArrayRef<Int> tap, ValueRange) {
      Int pixel = e.linearize(e.getPixel(result, tap),
                              ArrayRef(inputShape).drop_back());
      Value source =
          e.advance(e.getBuffer(input), type, pixel * inputShape.back());
      if (Value isInside = e.emitIsInside(result, tap))
        source = e.select(isInside, source, addZeros(*length.getConstant()));
      e.storePointer(source, sources, e.linearize(tap, taps) * height + slot);
      return Values();
    });
  }

  /// What a row reads in the padding.
  Value addZeros(int64_t count) {
    Type type = micro.inputType;
    auto function =
        e.builder.getBlock()->getParent()->getParentOfType<LLVM::LLVMFuncOp>();
    OpBuilder outside(function);
    auto zeros = LLVM::GlobalOp::create(
        outside, e.loc, LLVM::LLVMArrayType::get(type, count),
        /*isConstant=*/true, LLVM::Linkage::Private,
        (function.getName() + "_zeros").str(),
        e.builder.getZeroAttr(RankedTensorType::get(count, type)));
    return LLVM::AddressOfOp::create(e.builder, e.loc, zeros);
  }

  KernelEmitter &e;
  Operation *op;
  core::ConvOp conv;
  Value input, panels;
  int64_t width;
  MicroKernel micro;
  int64_t height;
  /// The result's shape without its columns, and the input's.
  Ints shape, inputShape;
  /// The window's places, at each of which `length` inputs lie together.
  Ints taps;
  Int length;
  /// Of one matrix in the batch.
  Int rows, columns, k, panelCount, groupPanels;
  Value sources, sums;
};

} // namespace

void codegen::emitGemmRows(KernelEmitter &e, Int begin, Int end,
                           StringRef features) {
  CpuGemm(e, features).emitRows(begin, end);
}

void codegen::emitGemm(KernelEmitter &e, Task task, StringRef features) {
  CpuGemm(e, features).emit(task);
}
