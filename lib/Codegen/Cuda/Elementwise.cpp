// CUDA kernels in which each thread computes its elements alone.

#include "Cuda/GpuEmitter.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace dv;
using namespace dv::codegen;

void codegen::emitFlat(GpuEmitter &e) {
  Ints shape = e.getResultShape();
  int64_t width = e.getSchedule().getVector();
  e.grid.rows = e.grid.threads * width;
  e.forThreadItems(e.product(shape) / width, [&](Int item) {
    for (int64_t i = 0; i < width; ++i)
      e.emitResult({e.delinearize(item * width + i, shape), item * width + i});
  });
}

/// The reduction's elements for a vector, in one loop nest.
static Values reduceVector(GpuEmitter &e, Int row, Int column, int64_t count) {
  Ints shape = e.getShape(e.getReduction()->getResult(0));
  auto at = [&](int64_t i) {
    return e.locate(shape, row, column + i).coordinates;
  };
  Values totals =
      e.loopNest(e.getSteps(), Values(count, e.emitInitial()),
                 [&](ArrayRef<Int> step, ValueRange before) {
                   auto add = [&] {
                     Values after;
                     for (int64_t i = 0; i < count; ++i)
                       after.push_back(e.emitStep(before[i], at(i), step));
                     return after;
                   };
                   return e.branch(e.emitIsInside(at(0), step), add,
                                   [&] { return Values(before); });
                 });
  for (Value &total : totals)
    total = e.emitFinal(total);
  return totals;
}

void codegen::emitNest(GpuEmitter &e) {
  Ints shape = e.getResultShape();
  Int columns = shape.empty() ? e.constant(1) : shape.back();
  int64_t width = e.getSchedule().getVector();
  e.grid.rows = e.grid.threads * width;
  e.forThreadItems(e.product(shape) / width, [&](Int item) {
    Int row = item / (columns / width),
        column = item % (columns / width) * width;
    e.emitVector(row, column, width,
                 e.getReduction() ? reduceVector(e, row, column, width)
                                  : Values());
  });
}

void codegen::emitUpdate(GpuEmitter &e, core::UpdateSliceOp op) {
  // Blocks are counted by the result, of which a slice is most often one row.
  constexpr int64_t kTypicalRows = 16;
  e.grid.rows = e.grid.threads * kTypicalRows;
  if (!hasElements(op.getUpdate()))
    return;
  Ints shape = e.getShape(op.getUpdate());
  e.forThreadItems(e.product(shape), [&](Int offset) {
    e.emitUpdate(op, {e.delinearize(offset, shape), offset});
  });
}

// A block reads a square along the input's rows, and writes it along the
// result's.
void codegen::emitTiledTranspose(GpuEmitter &e) {
  core::TransposeOp op = plan::findStridedTranspose(e.getKernel());
  Ints shape = e.getShape(op), tiles = shape;
  size_t written = shape.size() - 1,
         read = llvm::find(op.getPermutation(), written) -
                op.getPermutation().begin();
  for (size_t axis : {written, read})
    tiles[axis] = ceilDiv(shape[axis], kWarp);
  e.grid.rows = kWarp * kWarp;
  // The extra column spreads a column over all the banks.
  constexpr int64_t kStride = kWarp + 1, kLines = kBlockThreads / kWarp;
  SharedArray square = e.allocateShared(
      getScalarType(op.getType().getElementType()), kWarp * kStride);

  e.forBlockItems(e.product(tiles), [&](Int item) {
    Ints corner = e.delinearize(item, tiles);
    // Neighbouring lanes take neighbours along the axis `fast`.
    auto visit = [&](size_t fast, function_ref<void(const Ints &, Int)> body) {
      e.loop(e.constant(0), e.constant(kWarp / kLines), [&](Int iteration) {
        Int across = e.getThread() % kWarp,
            down = e.getThread() / kWarp + iteration * kLines;
        if (fast == read)
          std::swap(across, down);
        Ints at = corner;
        at[written] = at[written] * kWarp + across;
        at[read] = at[read] * kWarp + down;
        e.when(e.both(e.isBelow(at[written], shape[written]),
                      e.isBelow(at[read], shape[read])),
               [&] { body(at, down * kStride + across); });
      });
      e.barrier();
    };
    visit(read, [&](const Ints &at, Int slot) {
      square.set(slot, e.emitElement(op, {at}));
    });
    visit(written, [&](const Ints &at, Int slot) {
      Int offset = e.linearize(at, shape);
      e.give(op, square.get(slot));
      e.emitResult({e.delinearize(offset, e.getResultShape()), offset});
    });
  });
}
