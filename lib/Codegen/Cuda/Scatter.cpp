// CUDA kernels for scatters.
//
// Each warp owns a range of the result's rows. It copies them, unless they are
// the destination's, looks through all the indices, and applies the updates
// that fall in its range, in order. So there are no atomics, and the result is
// the same in every run. An element always belongs to the same lane, so no lane
// waits for another.

#include "Cuda/GpuEmitter.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;
using namespace dv;
using namespace dv::codegen;

void codegen::emitScatter(GpuEmitter &e, core::ScatterOp op) {
  constexpr int64_t kWarps = kBlockThreads / kWarp, kRowsPerWarp = 4;
  Ints shape = e.getResultShape();
  e.grid.rows = kWarps * kRowsPerWarp;
  e.grid.columns = shape.size() > 1 ? INT64_MAX : 0;
  Int rows = shape[0], inner = e.product(ArrayRef(shape).drop_front()),
      count = e.product(e.getShape(op.getIndices())),
      lane = e.getThread() % kWarp;
  Int rowsPerWarp = ceilDiv(rows, e.countBlocks() * kWarps),
      first = (e.getBlock() * kWarps + e.getThread() / kWarp) * rowsPerWarp,
      end = min(first + rowsPerWarp, rows);
  auto forOwnElements = [&](Int fromRow, Int toRow,
                            function_ref<void(Int)> body) {
    Int start = fromRow * inner;
    e.loop(start + (lane - start) % kWarp, toRow * inner, body,
           e.constant(kWarp));
  };
  auto applyFirstOf = [&](Int base, Int bits) {
    Int number = base + Int(e, LLVM::CountTrailingZerosOp::create(
                                   e.builder, e.loc, bits.value.getType(),
                                   bits.value, false));
    Int row = e.emitScatterIndex(op, number);
    forOwnElements(row, row + 1, [&](Int offset) {
      Int from = offset + (number - row) * inner;
      e.emitScatterUpdate(
          op, {e.delinearize(from, e.getShape(op.getUpdates())), from}, offset);
    });
  };
  auto searchChunk = [&](Int base) {
    Int row = e.emitScatterIndex(op, min(base + lane, count - 1));
    e.noteFault(op, e.isBelow(row, rows));
    Int found = e.ballot(e.both(e.isBelow(base + lane, count),
                                e.isBelow(row - first, end - first)));
    e.loop(e.constant(0), {e, e.create<LLVM::CtPopOp>(found.value)},
           found.value, [&](Int, ValueRange left) {
             Int bits(e, left[0]);
             applyFirstOf(base, bits);
             return Values{(bits & (bits - 1)).value};
           });
  };
  e.when(e.isBelow(first, rows), [&] {
    if (!e.getKernel().getDestination())
      forOwnElements(first, end, [&](Int offset) {
        e.emitCopy(op.getInput(), {e.delinearize(offset, shape), offset},
                   offset);
      });
    e.loop(e.constant(0), count, searchChunk, e.constant(kWarp));
  });
}
