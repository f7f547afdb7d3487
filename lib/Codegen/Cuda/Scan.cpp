// CUDA kernels for running totals.

#include "Cuda/GpuEmitter.h"

using namespace mlir;
using namespace dv;
using namespace dv::codegen;

// The lanes of a line take a chunk at a time, and scan it with shuffles.
void codegen::emitScan(GpuEmitter &e, core::ScanOp op) {
  Ints shape = e.getResultShape();
  Int length = shape[op.getAxis()],
      inner = e.product(ArrayRef(shape).drop_front(op.getAxis() + 1)),
      lines = e.product(ArrayRef(shape).take_front(op.getAxis())) * inner;
  int64_t lanes = e.getSchedule().getLanes();
  e.grid.rows = e.grid.threads / lanes;
  if (lanes == kWarp)
    e.grid.columns = INT64_MAX;
  else
    e.grid.rows *= length.getConstant().value_or(1);

  // Late terms would be lost in a narrower total.
  Type type = op.getType().getElementType(),
       wide = type.isFloat() ? e.builder.getF64Type() : type;
  auto combine = [&](Value a, Value b) {
    return emitScalarFn(e, op.getFn(), {a, b}, wide, wide);
  };
  Value identity = emitCast(e, e.emitElement(op.getInitial(), {}), type, wide);
  e.forThreadItems(lines * lanes, [&](Int item) {
    Int line = item / lanes, lane = item % lanes;
    auto addChunk = [&](Int first, ValueRange carried) {
      Int step = min(first + lane, length - 1);
      if (op.getReverse())
        step = length - 1 - step;
      Int offset = (line / inner * length + step) * inner + line % inner;
      Value before = carried[0];
      Value total = emitCast(
          e,
          e.emitElement(op.getInput(), {e.delinearize(offset, shape), offset}),
          type, wide);
      for (int64_t distance = 1; distance < lanes; distance *= 2)
        total =
            e.select(e.isBelow(lane, e.constant(distance)), total,
                     combine(e.shuffle(total, max(lane - distance, 0)), total));
      total = combine(before, total);
      if (lanes > 1 && op.getExclusive())
        before = e.select(e.isEqual(lane, e.constant(0)), before,
                          e.shuffle(total, max(lane - 1, 0)));
      e.when(e.isBelow(first + lane, length), [&] {
        e.store(emitCast(e, op.getExclusive() ? before : total, wide, type),
                e.getResultBuffer(), offset);
      });
      return Values{lanes > 1 ? e.shuffle(total, e.constant(lanes - 1))
                              : total};
    };
    e.loop(e.constant(0), length, identity, addChunk, e.constant(lanes));
  });
}
