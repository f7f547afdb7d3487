// Converts the `core` ops that combine or order many elements.

#include "dv/StableHlo/Converter.h"

#include "llvm/Support/InterleavedRange.h"

using namespace mlir;
using namespace dv;
using namespace dv::hlo;
using enum core::ExtentFn;

/// Half precision is summed in float32, as everywhere in dv.
static Value widen(hlo::Builder &b, Value x) {
  Type element = getElement(x);
  return element.isF16() || element.isBF16() ? b.convert(x, b.getF32Type()) : x;
}

/// By default XLA may round float32 operands to fewer bits on a GPU or a TPU.
static NamedAttribute askFullPrecision(hlo::Builder &b) {
  Attribute highest = b.spelled("precision", "precision HIGHEST").getValue();
  return b.getNamedAttr("precision_config", b.getArrayAttr({highest, highest}));
}

/// The input with exactly the pixels that the windows read, so that the op
/// itself needs no padding, which could not be dynamic.
Value Converter::padForWindow(Operation *op, Value x, Value value,
                              ValueRange lows, ArrayRef<Extent> spans,
                              ArrayRef<int64_t> strides) {
  Shape before = {b.extent(0)}, shape = {Extent()}, sizes = getResultShape(op);
  llvm::append_range(before, getKnown(lows));
  for (auto [size, span, stride] :
       llvm::zip(llvm::drop_begin(sizes), spans, strides)) {
    Extent last =
        b.apply(Mul, b.apply(Sub, size, b.extent(1)), b.extent(stride));
    shape.push_back(b.apply(Max, b.apply(Add, last, span), b.extent(0)));
  }
  before.push_back(b.extent(0));
  shape.emplace_back();
  return b.pad(x, value, before, shape);
}

Value Converter::getAs(Value operand, Value result) {
  return b.convert(get(operand), getElement(result));
}

Value Converter::convertConv(core::ConvOp op) {
  Value x = getAs(op.getInput(), op), filter = getAs(op.getFilter(), op);
  Shape spans;
  for (auto [size, dilation] : llvm::zip(b.getShape(filter), op.getDilations()))
    spans.push_back(b.apply(
        Add, b.apply(Mul, b.apply(Sub, size, b.extent(1)), b.extent(dilation)),
        b.extent(1)));
  x = padForWindow(op, x, b.scalar(getElement(x), 0), op.getLows(), spans,
                   op.getStrides());
  Integers axes = count(0, std::ssize(spans));
  return b.emit(
      "convolution", op.getType(), {x, filter},
      {b.spelled("dimension_numbers",
                 llvm::formatv("conv<[b, {0}, f]x[{0}, i, o]->[b, {0}, f]>",
                               llvm::interleaved(axes).str())),
       b.named("window_strides", op.getStrides()),
       b.named("rhs_dilation", op.getDilations()),
       b.named("feature_group_count", op.getGroupsAttr().getInt()),
       b.named("batch_group_count", 1), askFullPrecision(b)});
}

Value Converter::convertPool(core::PoolOp op) {
  Value initial = widen(b, get(op.getInitial()));
  Shape spans = llvm::map_to_vector(
      op.getWindow(), [&](int64_t size) { return b.extent(size); });
  Value x = padForWindow(op, widen(b, get(op.getInput())), initial,
                         op.getLows(), spans, op.getStrides());
  auto forAllAxes = [](ArrayRef<int64_t> spatial) {
    Integers all = {1, 1};
    all.insert(all.begin() + 1, spatial.begin(), spatial.end());
    return all;
  };
  Operation *pool = b.emitMany(
      "reduce_window", op.getType().clone(getElement(x)), {x, initial},
      {b.named("window_dimensions", forAllAxes(op.getWindow())),
       b.named("window_strides", forAllAxes(op.getStrides()))},
      1);
  b.fillWith(pool->getRegion(0), op.getFn(), getElement(x));
  return pool->getResult(0);
}

// Each turn combines every element with the one twice as far back. A window
// would take quadratic time, and could not be dynamic.
Value Converter::convertScan(core::ScanOp op) {
  Value x = widen(b, get(op.getInput())),
        initial = widen(b, get(op.getInitial()));
  int64_t axis = op.getAxisAttr().getInt();
  Shape shape = b.getShape(x);
  Value length = b.toScalar(shape[axis]), one = b.toScalar(b.extent(1));
  auto shift = [&](Value totals, Value distance) {
    Value from = b.binary(op.getReverse() ? "add" : "subtract",
                          b.iota(shape[axis], 0), distance);
    Value isInside = op.getReverse()
                         ? b.compare("LT", from, length)
                         : b.compare("GE", from, b.toScalar(b.extent(0)));
    return b.select(b.broadcast(isInside, shape, Integers{axis}),
                    b.gather(totals, from, axis), initial);
  };
  x = b.loop(
      {x, one},
      [&](ValueRange state) { return b.compare("LT", state[1], length); },
      [&](ValueRange state) {
        // XLA's analysis of loops aborts on a counter that is added to itself.
        return Values{b.map(op.getFn(), {shift(state[0], state[1]), state[0]},
                            getElement(x)),
                      b.binary("multiply", state[1], b.toScalar(b.extent(2)))};
      })[0];
  return op.getExclusive() ? shift(x, one) : x;
}

Value Converter::convertSort(core::SortOp op) {
  Value keys = get(op.getInput());
  int64_t rank = getRank(keys);
  Value positions = b.iota(b.getShape(keys), rank - 1);
  Operation *sort = b.emitMany(
      "sort", {keys.getType(), positions.getType()}, {keys, positions},
      {b.named("dimension", rank - 1),
       b.getNamedAttr("is_stable", b.getBoolAttr(true))},
      1);
  Type key = b.makeType({}, getElement(keys)),
       position = b.makeType({}, b.getI64Type());
  b.fill(sort->getRegion(0), {key, key, position, position},
         [&](ValueRange pair) {
           Value x = pair[op.getDescending()], y = pair[!op.getDescending()];
           // A NaN is the largest value.
           return Values{b.binary(
               "or", b.compare("LT", x, y),
               b.binary("and", b.compare("NE", y, y), b.compare("EQ", x, x)))};
         });
  return b.slice(sort->getResult(1), Shape(rank, b.extent(0)),
                 Integers(rank, 1), getResultShape(op));
}

Value Converter::convertReduction(Operation *op) {
  Value converted =
      llvm::TypeSwitch<Operation *, Value>(op)
          .Case([&](core::ReduceOp op) {
            return b.reduce(op.getFn(), widen(b, get(op.getInput())),
                            widen(b, get(op.getInitial())), op.getAxes());
          })
          .Case([&](core::DotOp op) {
            int64_t batches = op.getType().getRank() - 2;
            Integers axes = count(0, batches);
            std::string numbers = llvm::formatv(
                "dot<lhs_batching_dimensions = {0}, rhs_batching_dimensions = "
                "{0}, "
                "lhs_contracting_dimensions = [{1}], "
                "rhs_contracting_dimensions = [{2}]>",
                llvm::interleaved_array(axes).str(), batches + 1, batches);
            return b.emit("dot_general", op.getType(),
                          {getAs(op.getLhs(), op), getAs(op.getRhs(), op)},
                          {b.spelled("dot_dimension_numbers", numbers),
                           askFullPrecision(b)});
          })
          .Case([&](core::ConvOp op) { return convertConv(op); })
          .Case([&](core::PoolOp op) { return convertPool(op); })
          .Case([&](core::ScanOp op) { return convertScan(op); })
          .Case([&](core::SortOp op) { return convertSort(op); })
          .Default(Value());
  if (!converted)
    rt::fail("StableHLO has nothing like ", op->getName().getStringRef().str());
  return b.convert(converted, getElement(op->getResult(0)));
}
