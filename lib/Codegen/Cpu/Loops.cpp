// The loop nests of CPU kernels other than GEMMs. Each has the last axis
// innermost, for LLVM to vectorise.

#include "Cpu/Loops.h"

using namespace mlir;
using namespace dv;
using namespace dv::codegen;

void codegen::emitRow(KernelEmitter &e, Int row, Int begin, Int end,
                      function_ref<Value(Int)> getReduced) {
  Ints shape = e.getResultShape();
  Ints outer = e.delinearize(row, ArrayRef(shape).drop_back());
  Int start = row * shape.back();
  e.loop(begin, end, [&](Int column) {
    Position position{outer, start + column};
    position.coordinates.push_back(column);
    e.emitResult(position, getReduced ? getReduced(column) : nullptr);
  });
}

/// Neighbouring results read neighbouring inputs at each step, so vectors run
/// across a tile of totals.
static void emitColumnReduction(KernelEmitter &e, Task task) {
  Ints shape = e.getShape(e.getReduction()->getResult(0));
  Int columns = shape.pop_back_val();
  int64_t width = e.getSchedule().getTile()[0];
  Int blocks = ceilDiv(columns, width), items = e.product(shape) * blocks;
  Value initial = e.emitInitial(),
        totals = e.allocate(initial.getType(), width);

  e.loop(task.begin(items), task.end(items), [&](Int item) {
    Int row = item / blocks, first = item % blocks * width;
    Int count = (columns % width).getConstant() == 0
                    ? e.constant(width)
                    : min(columns - first, width);
    Ints result = e.delinearize(row, shape);
    result.push_back(first);
    e.loop(e.constant(0), count,
           [&](Int lane) { e.store(initial, totals, lane); });
    e.loopNest(e.getSteps(), {}, [&](ArrayRef<Int> step, ValueRange) {
      e.when(e.emitIsInside(result, step), [&] {
        e.loop(e.constant(0), count, [&](Int lane) {
          result.back() = first + lane;
          e.store(
              e.emitStep(e.load(initial.getType(), totals, lane), result, step),
              totals, lane);
        });
      });
      return Values();
    });
    emitRow(e, row, first, first + count, [&](Int column) {
      return e.emitFinal(e.load(initial.getType(), totals, column - first));
    });
  });
}

/// One loop, which suits code that needs no coordinates.
static void emitOffsets(KernelEmitter &e, Task task, ArrayRef<Int> shape,
                        function_ref<void(const Position &)> emit) {
  Int total = e.product(shape);
  e.loop(task.begin(total), task.end(total),
         [&](Int offset) { emit({e.delinearize(offset, shape), offset}); });
}

/// Calls `emit` with each of the task's positions in `shape`.
static void emitPositions(KernelEmitter &e, Task task, ArrayRef<Int> shape,
                          function_ref<void(const Position &)> emit) {
  if (shape.size() < 2)
    return emitOffsets(e, task, shape, emit);
  // A loop over one channel would have nothing to vectorise.
  if (shape.back().getConstant() == 1)
    return emitPositions(e, task, shape.drop_back(), [&](Position position) {
      position.coordinates.push_back(e.constant(0));
      emit(position);
    });
  Int columns = shape.back(), rows = e.product(shape.drop_back());
  auto emitColumns = [&](Int row, Int begin, Int end) {
    Ints outer = e.delinearize(row, shape.drop_back());
    e.loop(begin, end, [&](Int column) {
      Position position{outer, row * columns + column};
      position.coordinates.push_back(column);
      emit(position);
    });
  };
  // Short rows go to tasks whole, which keeps their loop's length constant.
  constexpr int64_t kShortRow = 4096;
  if (columns.getConstant().value_or(INT64_MAX) <= kShortRow)
    return e.loop(task.begin(rows), task.end(rows),
                  [&](Int row) { emitColumns(row, e.constant(0), columns); });
  Int begin = task.begin(rows * columns), end = task.end(rows * columns),
      divisor = max(columns, 1);
  e.loop(begin / divisor, ceilDiv(end, divisor), [&](Int row) {
    emitColumns(row, max(begin - row * columns, 0),
                min(end - row * columns, columns));
  });
}

/// Each part has loops of its own, which need no test of which part it is.
static void emitParts(KernelEmitter &e, Task task, core::ConcatOp concat) {
  Int start = e.constant(0);
  for (Value part : concat.getInputs()) {
    Ints shape = e.getShape(part);
    if (hasElements(part))
      emitPositions(e, task, shape, [&](const Position &position) {
        Ints target = position.coordinates;
        target[concat.getAxis()] = target[concat.getAxis()] + start;
        e.emitCopy(part, position, e.linearize(target, e.getResultShape()));
      });
    start = start + shape[concat.getAxis()];
  }
}

/// A row stays in the first-level cache while each of its reductions, and then
/// its result, pass over it.
static void emitRows(KernelEmitter &e, Task task) {
  Ints shape = e.getResultShape();
  Int columns = shape.pop_back_val(), rows = e.product(shape);
  e.loop(task.begin(rows), task.end(rows), [&](Int row) {
    for (Operation *op : plan::getReductions(e.getKernel())) {
      Value reduced = op->getResult(0);
      e.setReduction(op);
      e.give(op, e.emitElement(reduced,
                               {e.delinearize(row, e.getShape(reduced)), row}));
    }
    emitRow(e, row, e.constant(0), columns);
  });
}

static void emitUpdate(KernelEmitter &e, Task task, core::UpdateSliceOp op) {
  if (hasElements(op.getUpdate()))
    emitPositions(
        e, task, e.getShape(op.getUpdate()),
        [&](const Position &position) { e.emitUpdate(op, position); });
}

/// The first task does it all, since the updates of a row must keep their
/// order.
static void emitScatter(KernelEmitter &e, Task task, core::ScatterOp op) {
  Task alone{e.constant(0), e.constant(1)};
  Ints shape = e.getResultShape(), indices = e.getShape(op.getIndices());
  ArrayRef<Int> rowShape = ArrayRef(shape).drop_front();
  Int width = e.product(rowShape);
  auto applyRow = [&](Int number) {
    Int row = e.emitScatterIndex(op, number);
    Value isInside = e.isBelow(row, shape[0]);
    e.noteFault(op, isInside);
    Ints outer = e.delinearize(number, indices);
    e.when(isInside, [&] {
      emitPositions(e, alone, rowShape, [&](const Position &inRow) {
        Position update{outer, number * width + inRow.offset};
        update.coordinates.append(inRow.coordinates);
        e.emitScatterUpdate(op, update, row * width + inRow.offset);
      });
    });
  };
  e.when(e.isEqual(task.number, alone.number), [&] {
    if (!e.getKernel().getDestination())
      emitPositions(e, alone, shape, [&](const Position &position) {
        e.emitCopy(op.getInput(), position, position.offset);
      });
    if (hasElements(op.getIndices()))
      e.loop(e.constant(0), e.product(indices), applyRow);
  });
}

void codegen::emitLoops(KernelEmitter &e, Task task, StringRef features) {
  auto emitResult = [&](const Position &position) { e.emitResult(position); };
  switch (e.getSchedule().getLoops()) {
  case plan::Loops::Flat:
    return emitOffsets(e, task, e.getResultShape(), emitResult);
  case plan::Loops::Nest:
    return emitPositions(e, task, e.getResultShape(), emitResult);
  case plan::Loops::Concat:
    return emitParts(e, task, cast<core::ConcatOp>(e.getRoot()));
  case plan::Loops::Transpose: return emitCpuTranspose(e, task);
  case plan::Loops::Columns: return emitColumnReduction(e, task);
  case plan::Loops::Rows: return emitRows(e, task);
  case plan::Loops::Window: return emitSmallWindow(e, task);
  case plan::Loops::Gemm: return emitGemm(e, task, features);
  case plan::Loops::Band: return emitBand(e, task, features);
  case plan::Loops::Attention: return emitCpuAttention(e, task);
  case plan::Loops::Update:
    return emitUpdate(e, task, cast<core::UpdateSliceOp>(e.getRoot()));
  case plan::Loops::Scatter:
    return emitScatter(e, task, cast<core::ScatterOp>(e.getRoot()));
  default: llvm_unreachable("the verifier allows no other loops on a CPU");
  }
}
