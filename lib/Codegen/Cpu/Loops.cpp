// The loop nests of CPU kernels that are not tiled products.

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

/// Whether neighbouring results read neighbouring inputs at each step, so that
/// vectors should run across results and not along the steps.
static bool reducesColumns(Operation *op) {
  if (auto reduce = dyn_cast_if_present<core::ReduceOp>(op))
    return !llvm::is_contained(reduce.getAxes(),
                               reduce.getInput().getType().getRank() - 1);
  return op != nullptr;
}

static void emitColumnReduction(KernelEmitter &e, Task task) {
  constexpr int64_t kMaxWidth = 256;
  Ints shape = e.getShape(e.getReduction()->getResult(0));
  Int columns = shape.pop_back_val();
  int64_t width =
      std::min(columns.getConstant().value_or(kMaxWidth), kMaxWidth);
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

void codegen::emitLoops(KernelEmitter &e, Task task) {
  Ints shape = e.getResultShape();
  Int total = e.product(shape);
  if (reducesColumns(e.getReduction()) && !shape.empty())
    return emitColumnReduction(e, task);
  if (e.isFlat() || shape.size() < 2)
    return e.loop(task.begin(total), task.end(total), [&](Int offset) {
      e.emitResult({e.delinearize(offset, shape), offset});
    });

  // Short rows go to tasks whole, which keeps their loop's length constant.
  constexpr int64_t kShortRow = 4096;
  Int columns = shape.back(), rows = e.product(ArrayRef(shape).drop_back());
  if (columns.getConstant().value_or(INT64_MAX) <= kShortRow)
    return e.loop(task.begin(rows), task.end(rows),
                  [&](Int row) { emitRow(e, row, e.constant(0), columns); });
  Int begin = task.begin(total), end = task.end(total);
  e.loop(begin / columns, (end + columns - 1) / columns, [&](Int row) {
    emitRow(e, row, max(begin - row * columns, 0),
            min(end - row * columns, columns));
  });
}
