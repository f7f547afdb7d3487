// CPU kernels for depthwise convolutions and pools with a small window.
//
// With the taps spelled out, a pixel is one loop over its channels whose totals
// stay in registers. The input must not be empty.
//
// In a `band`, the input is a convolution that is never stored whole. A band of
// its lines slides down the images, on the stack and so in the cache:
//
//   for each line of the result:
//     if the band lacks a line that it needs:
//       move the lines that are still needed to the top, and fill the rest
//     apply the window

#include "Cpu/Loops.h"
#include "dv/Runtime/KernelABI.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;
using namespace dv;
using namespace dv::codegen;

/// Every place of the window.
static SmallVector<Ints> listTaps(KernelEmitter &e) {
  Ints window = e.getSteps();
  SmallVector<Ints> taps;
  for (int64_t tap : llvm::seq(*e.product(window).getConstant()))
    taps.push_back(e.delinearize(e.constant(tap), window));
  return taps;
}

/// Neighbouring pixels of one line, in a single loop over their channels. They
/// share their loads, and their sums do not wait for each other.
static void emitPixels(KernelEmitter &e, ArrayRef<Ints> taps, Ints first,
                       int64_t count, bool isOnEdge) {
  Ints shape = e.getShape(e.getReduction()->getResult(0));
  Int columns = shape.pop_back_val(), firstRow = e.linearize(first, shape);
  Value initial = e.emitInitial();
  SmallVector<Ints> places;
  for (int64_t i = 0; i < count; ++i)
    places.push_back(
        e.delinearize(firstRow + i, ArrayRef(e.getResultShape()).drop_back()));
  e.loop(e.constant(0), columns, [&](Int column) {
    Values totals(count, initial);
    for (const Ints &tap : taps) {
      for (int64_t i = 0; i < count; ++i) {
        Ints result = first;
        result.back() = result.back() + i;
        result.push_back(column);
        totals[i] =
            e.select(isOnEdge ? e.emitIsInside(result, tap) : nullptr,
                     e.emitStep(totals[i], result, tap, isOnEdge), totals[i]);
      }
    }
    for (int64_t i = 0; i < count; ++i) {
      Position position{places[i], (firstRow + i) * columns + column};
      position.coordinates.push_back(column);
      e.emitResult(position, e.emitFinal(totals[i]));
    }
  });
}

/// The groups of pixels from `begin` to `end` in one line. `outer` has the
/// line's coordinates.
static void emitLine(KernelEmitter &e, const Ints &outer, Int begin, Int end) {
  SmallVector<Ints> taps = listTaps(e);
  Int width = e.getShape(e.getReduction()->getResult(0))[outer.size()];
  int64_t together = e.getSchedule().getLanes();
  auto at = [&](Int pixel) {
    Ints result = outer;
    result.push_back(pixel);
    return result;
  };
  auto emitIfInterior = [&](Int first, int64_t count,
                            Emitter::Branch otherwise) {
    Int last = first + (count - 1);
    Value isInterior = e.both(e.both(e.emitIsInside(at(first), taps.front()),
                                     e.emitIsInside(at(last), taps.back())),
                              e.isBelow(last, width));
    auto emitInterior = [&] {
      emitPixels(e, taps, at(first), count, /*isOnEdge=*/false);
      return Values();
    };
    e.branch(isInterior, emitInterior, otherwise);
  };
  e.loop(begin, end, [&](Int group) {
    Int first = group * together;
    auto emitSingly = [&] {
      e.loop(first, min(first + together, width), [&](Int pixel) {
        emitIfInterior(pixel, 1, [&] {
          emitPixels(e, taps, at(pixel), 1, /*isOnEdge=*/true);
          return Values();
        });
      });
      return Values();
    };
    if (together > 1)
      emitIfInterior(first, together, emitSingly);
    else
      emitSingly();
  });
}

void codegen::emitSmallWindow(KernelEmitter &e, Task task) {
  Ints shape = e.getShape(e.getReduction()->getResult(0));
  shape.pop_back();
  Int groups = ceilDiv(shape.pop_back_val(), e.getSchedule().getLanes()),
      items = e.product(shape) * groups;
  Int begin = task.begin(items), end = task.end(items);
  e.loop(begin / groups, ceilDiv(end, groups), [&](Int line) {
    emitLine(e, e.delinearize(line, shape), max(begin - line * groups, 0),
             min(end - line * groups, groups));
  });
}

/// Each part makes the lines at its borders again. So while those would be
/// many, only one of a thread's tasks works, and takes the others' lines too.
static Task coarsen(Task task, Int lines) {
  constexpr int64_t kFewestLines = 28;
  Int parts = max(min(lines / kFewestLines, task.count),
                  ceilDiv(task.count, rt::kTasksPerThread));
  auto countStarted = [&](Int number) {
    return ceilDiv(number * parts, task.count);
  };
  Int own = countStarted(task.number),
      isWorking = countStarted(task.number + 1) - own;
  // A task that is beyond the count has no items.
  return {own * isWorking + parts * (isWorking ^ 1), parts};
}

void codegen::emitBand(KernelEmitter &e, Task task, StringRef features) {
  auto reductions = plan::getReductions(e.getKernel());
  auto window = cast<core::WindowOpInterface>(*reductions[1]);
  Value image = window->getOperand(0);
  Type f32 = e.builder.getF32Type();
  Ints from = e.getShape(image), to = e.getShape(window->getResult(0));
  Int zero = e.constant(0), lineSize = from[2] * from[3], lines = to[0] * to[1];
  int64_t capacity = plan::countBandLines(window);
  Value band = e.allocate(f32, capacity * *lineSize.getConstant());
  // Which of the images' lines the window reads, counted through the batch.
  auto findLine = [&](Int line, const Ints &tap) {
    Ints pixel =
        e.getPixel({line / to[1], line % to[1], zero}, tap, /*clamps=*/true);
    return pixel[0] * from[1] + pixel[1];
  };
  SmallVector<Ints> taps = listTaps(e);
  task = coarsen(task, lines);
  Int begin = task.begin(lines), end = min(task.end(lines), lines);

  // The band holds the lines from `held[0]` up to `held[1]`.
  e.loop(begin, end, {zero.value, zero.value}, [&](Int line, ValueRange held) {
    Int first = findLine(line, taps.front()), oldFirst(e, held[0]),
        oldEnd(e, held[1]);
    Value isHeld = e.isBelow(findLine(line, taps.back()), oldEnd);
    Int newFirst(e, e.select(isHeld, oldFirst.value, first.value));
    Int newEnd = min(first + capacity, findLine(end - 1, taps.back()) + 1);
    newEnd.value = e.select(isHeld, oldEnd.value, newEnd.value);
    Value origin = e.advance(band, f32, zero - newFirst * lineSize);
    e.when(e.isBelow(oldEnd, newEnd), [&] {
      e.loop(first, oldEnd, [&](Int kept) {
        LLVM::MemmoveOp::create(
            e.builder, e.loc, e.advance(origin, f32, kept * lineSize),
            e.advance(band, f32, (kept - oldFirst) * lineSize),
            (lineSize * 4).value, /*isVolatile=*/false);
      });
      e.setReduction(reductions[0]);
      e.materialize(image, origin, [&] {
        emitGemmRows(e, max(first, oldEnd) * from[2], newEnd * from[2],
                     features);
      });
      e.setReduction(window);
    });
    e.readFrom(image, origin);
    emitLine(e, {line / to[1], line % to[1]}, zero,
             ceilDiv(to[2], e.getSchedule().getLanes()));
    return Values{newFirst.value, newEnd.value};
  });
}
