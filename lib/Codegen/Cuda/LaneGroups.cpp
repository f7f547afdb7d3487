// CUDA kernels in which a group of lanes does each reduction together.
//
// Each lane totals a part of the elements. Shuffles then join the lanes that
// are in one warp, and shared memory joins the warps. In a softmax or a layer
// normalisation a group does each of a row's reductions, and then writes the
// whole row.

#include "Cuda/GpuEmitter.h"

using namespace mlir;
using namespace dv;
using namespace dv::codegen;

namespace {

class LaneGroup {
public:
  explicit LaneGroup(GpuEmitter &e)
      : e(e), lanes(e.getSchedule().getLanes()), groups(e.grid.threads / lanes),
        isInterleaved(e.getSchedule().getLoops() == plan::Loops::Columns) {
    Int thread = e.getThread();
    lane = isInterleaved ? thread / groups : thread % lanes;
    number = isInterleaved ? thread % groups : thread / lanes;
    e.grid.rows = groups;
  }

  /// A group past the last row repeats it, since every thread must take part in
  /// barriers and shuffles. `isReal` tells the two apart.
  void forRows(Int rows, function_ref<void(Int row, Value isReal)> body) {
    e.forBlockItems(ceilDiv(rows, groups), [&](Int item) {
      Int row = item * groups + number;
      body(min(row, rows - 1), e.isBelow(row, rows));
    });
  }

  /// Deals `count` places to the lanes, `width` at a time.
  Values forVectors(Int count, int64_t width, ValueRange carried,
                    Emitter::LoopBody body) {
    int64_t stride = lanes * width;
    bool isEven = count.getConstant().value_or(1) % stride == 0;
    return e.loop(e.constant(0), ceilDiv(count, stride), carried,
                  [&](Int iteration, ValueRange values) {
                    Int first = iteration * stride + lane * width;
                    return e.branch(
                        isEven ? nullptr : e.isBelow(first, count),
                        [&] { return body(first, values); },
                        [&] { return Values(values); });
                  });
  }

  /// The current reduction's element for `row`, in every lane.
  Value reduce(Int row) {
    Ints result =
        e.delinearize(row, e.getShape(e.getReduction()->getResult(0)));
    Ints steps = e.getSteps();
    int64_t width = isInterleaved ? 1 : findVectorWidth(steps.back());
    Value total = forVectors(e.product(steps), width, e.emitInitial(),
                             [&](Int first, ValueRange before) {
                               Ints step = e.delinearize(first, steps);
                               Value after = before[0];
                               for (int64_t i = 0; i < width; ++i) {
                                 after = e.emitStep(after, result, step);
                                 step.back() = step.back() + 1;
                               }
                               return Values{after};
                             })[0];
    return e.emitFinal(combine(total));
  }

  Value isLeader() { return e.isEqual(lane, e.constant(0)); }

private:
  Value combine(Value total) {
    int64_t together = isInterleaved ? 1 : std::min(lanes, kWarp),
            parts = lanes / together;
    for (int64_t distance = together / 2; distance > 0; distance /= 2)
      total = e.emitCombine(total,
                            e.shuffle(total, e.getThread() % kWarp ^ distance));
    if (parts == 1)
      return total;
    SharedArray totals = e.allocateShared(total.getType(), parts * groups);
    e.when(e.isEqual(lane % together, e.constant(0)),
           [&] { totals.set(lane / together * groups + number, total); });
    e.barrier();
    total = e.loop(e.constant(1), e.constant(parts), totals.get(number),
                   [&](Int part, ValueRange before) {
                     return Values{e.emitCombine(
                         before[0], totals.get(part * groups + number))};
                   })[0];
    e.barrier();
    return total;
  }

  GpuEmitter &e;
  /// The threads in a group, and the groups in a block.
  int64_t lanes, groups;
  /// Whether neighbouring threads are in different groups, which suits
  /// reductions down columns.
  bool isInterleaved;
  Int lane, number;
};

} // namespace

void codegen::emitLaneGroups(GpuEmitter &e) {
  bool writesRows = e.getSchedule().getLoops() == plan::Loops::Rows;
  Ints shape = e.getResultShape();
  Int columns = shape.empty() ? e.constant(1) : shape.back();
  if (writesRows) {
    shape.pop_back();
    e.grid.columns = INT64_MAX;
  }
  LaneGroup group(e);
  group.forRows(e.product(shape), [&](Int row, Value isReal) {
    for (Operation *op : plan::getReductions(e.getKernel())) {
      e.setReduction(op);
      e.give(op, group.reduce(row));
    }
    if (!writesRows)
      return e.when(e.both(isReal, group.isLeader()),
                    [&] { e.emitVector(row / columns, row % columns, 1); });
    int64_t width = findVectorWidth(columns);
    e.when(isReal, [&] {
      group.forVectors(columns, width, {}, [&](Int column, ValueRange) {
        e.emitVector(row, column, width);
        return Values();
      });
    });
  });
}
