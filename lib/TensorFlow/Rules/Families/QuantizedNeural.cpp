// Rules for the layers that compute on quantised tensors. Each gives its
// result's levels and then its range.

#include "Families/Quantized.h"
#include "Families/Window.h"
#include "dv/Core/Data.h"

using namespace mlir;
using namespace dv;
using enum core::ScalarFn;

static bool isKnownZero(Expr x) {
  rt::Tensor known = x.getBuilder().getConstant(x.getValue());
  return known && llvm::all_of(known.toIntegers(),
                               [](int64_t value) { return value == 0; });
}

Expr dv::contractLevels(Expr x, Expr xZero, Expr weights, Expr weightZero,
                        function_ref<Expr(Expr, Expr)> contract,
                        bool isGrouped) {
  constexpr double kLargestZero = 32000;
  OpBuilder &builder = x.getBuilder().getOpBuilder();
  if (!x.getElementType().isInteger(8) ||
      !weights.getElementType().isInteger(8))
    rt::fail("the operands must be of 8 bits");
  requireAll(abs(toI64(xZero)) < kLargestZero,
             "the input's range lies too far from zero; make it hold zero");
  x = convert(x, builder.getI16Type()) - convert(xZero, builder.getI16Type());
  weightZero = toI32(weightZero);
  if (weights.getElementType().isUnsignedInteger()) {
    weights = convert(weights - Dim(128), builder.getI8Type());
    weightZero = weightZero - Dim(128);
  }
  Expr sums = contract(x, weights);
  if (isKnownZero(weightZero))
    return sums;
  Dims column = weights.dims();
  if (!isGrouped)
    column.back() = 1;
  return sums - contract(x, filled(weights.like(1), column)) * weightZero;
}

Expr dv::multiplyLevels(Expr a, Expr b) {
  CoreBuilder &builder = a.getBuilder();
  builder.unify(a.expectRank(2, "a matrix").dim(1),
                b.expectRank(2, "a matrix").dim(0),
                "the inner extents of a product");
  return builder.emit<core::DotOp>(builder.getOpBuilder().getI32Type(),
                                   {a.dim(0), b.dim(1)}, a, b);
}

namespace {

/// An input with its range.
struct Quantized {
  Quantized(const Node &n, size_t position, size_t rangePosition)
      : levels(n[position]), range(QuantizedRange::read(n, rangePosition)) {}

  Expr getZero() const {
    return range.toUnclampedLevels(range.low.like(0), levels.getElementType());
  }
  Expr getStep() const {
    return (range.high - range.low) /
           Levels(levels.getElementType()).countSteps();
  }
  Expr toReals() const { return range.toRealsPrecisely(levels); }
  void requireWidth() const {
    requireAll(range.low < range.high,
               "a range's maximum must be larger than its minimum");
  }

  Expr levels;
  QuantizedRange range;
};

} // namespace

/// A step of a product is the product of its factors' steps.
static Results addProductRange(Expr product, const Quantized &a,
                               const Quantized &b) {
  a.requireWidth();
  b.requireWidth();
  Levels all(product.getElementType());
  Expr step = a.getStep() * b.getStep();
  return {product, step * all.lowest, step * all.highest};
}

static Results multiplyQuantizedMatrices(const Node &n) {
  Quantized a(n, 0, 2), b(n, 1, 4);
  Expr left = transposeIf(n.getBool("transpose_a"), a.levels),
       right = transposeIf(n.getBool("transpose_b"), b.levels);
  return addProductRange(
      contractLevels(left, a.getZero(), right, b.getZero(), multiplyLevels), a,
      b);
}

static Results convolveQuantized(const Node &n) {
  Quantized x(n, 0, 2), filter(n, 1, 4);
  n.b.unify(x.levels.expectRank(4, "the input").dim(3),
            filter.levels.expectRank(4, "the filter").dim(2),
            "the depths of the input and the filter");
  n.b.require(0 < filter.levels.size(), "the filter is empty");
  Window window(n);
  window.slide(x.levels.dims(), dimsOf(filter.levels, 0, 2));
  auto contract = [&](Expr input, Expr weights) {
    return n.b.emit<core::ConvOp>(
        n.b.getOpBuilder().getI32Type(),
        window.getResultShape(input.dim(0), weights.dim(3)), input, weights,
        window.lows, window.strides, window.dilations, 1);
  };
  return addProductRange(contractLevels(x.levels, x.getZero(), filter.levels,
                                        filter.getZero(), contract),
                         x, filter);
}

static Results multiplyQuantized(const Node &n) {
  Quantized x(n, 0, 2), y(n, 1, 4);
  Expr left = toI32(x.levels) - toI32(x.getZero());
  return addProductRange(left * (toI32(y.levels) - toI32(y.getZero())), x, y);
}

/// A symmetric range that holds both operands' `factor` times over.
static QuantizedRange getSumRange(const Quantized &a, const Quantized &b,
                                  double factor) {
  Expr high =
      max(max(a.range.high, b.range.high), -min(a.range.low, b.range.low));
  return {high * -factor, high * factor};
}

static Results addQuantized(const Node &n) {
  Quantized x(n, 0, 2), y(n, 1, 4);
  x.requireWidth();
  y.requireWidth();
  QuantizedRange sum = getSumRange(x, y, 1 << 14);
  Type i32 = n.b.getOpBuilder().getI32Type();
  // A lone value is converted exactly. Others go by a whole number of steps.
  auto widen = [&](const Quantized &operand, Dim isLone) {
    auto locate = [&](Expr levels) {
      return toI32(
          sum.toUnclampedLevels(operand.range.toRealsPrecisely(levels), i32));
    };
    Expr first = locate(operand.levels.like(0)),
         step = locate(operand.levels.like(1)) - first;
    Expr stepped = first + toI32(operand.levels) * step;
    if (isLone.is(0))
      return stepped;
    return select(first.like(isLone) > 0, locate(operand.levels), stepped);
  };
  Dim xIsLone = equal(x.levels.size(), 1);
  Expr left = widen(x, xIsLone);
  return {left + widen(y, (!xIsLone) & equal(y.levels.size(), 1)), sum.low,
          sum.high};
}

static Results addQuantizedBias(const Node &n) {
  Quantized x(n, 0, 2), bias(n, 1, 4);
  n.b.unify(x.levels.dim(-1), bias.levels.expectRank(1, "the bias").dim(0),
            "the channels and the biases");
  QuantizedRange sum = getSumRange(x, bias, 1 << 17);
  Type type = n.getResultElement();
  auto widen = [&](const Quantized &operand) {
    return sum.toLevels(operand.range.toReals(operand.levels), type);
  };
  Expr offset = widen(bias) + sum.toLevelsPrecisely(sum.low.like(0), type);
  return {widen(x) + offset, sum.low, sum.high};
}

static Results rectifyQuantized(const Node &n) {
  auto [x, range] = Quantized(n, 0, 1);
  auto locate = [&](double real) {
    return range.toLevelsPrecisely(range.low.like(real), x.getElementType());
  };
  x = max(x, locate(0));
  return {n.kind == "QuantizedRelu6" ? min(x, locate(6)) : x, range.low,
          range.high};
}

static Results poolQuantized(const Node &n) {
  auto [x, range] = Quantized(n, 0, 1);
  // A mean is summed in int32, and rounds toward zero.
  Expr pooled = n.kind == "QuantizedMaxPool" ? applyAs(n, "MaxPool", x)
                                             : applyAs(n, "AvgPool", toI32(x));
  return {convert(pooled, x.getElementType()), range.low, range.high};
}

static Results concatenateQuantized(const Node &n) {
  size_t count = n.inputs.size() / 3;
  Type type = n.getResultElement();
  Expr low = n.getScalar(1 + count).like(0), high = n.getScalar(1 + 2 * count);
  for (size_t i = 0; i < count; ++i) {
    low = min(low, n.getScalar(1 + count + i));
    high = max(high, n.getScalar(1 + 2 * count + i));
  }
  if (Levels(type).lowest < 0) {
    high = max(abs(low), abs(high));
    low = -high;
  }
  SmallVector<Expr> parts;
  for (size_t i = 1; i <= count; ++i) {
    QuantizedRange own{n.getScalar(count + i), n.getScalar(2 * count + i)};
    parts.push_back(
        select(equal(own.low, low) & equal(own.high, high), n[i],
               QuantizedRange{low, high}.toLevels(own.toReals(n[i]), type)));
  }
  return {n.b.concat(parts, n.getAxis(0)), low, high};
}

static Results normalizeQuantizedBatch(const Node &n) {
  Quantized x(n, 0, 1);
  auto readChannels = [&](size_t position) {
    n.b.unify(n[position].dims(), {x.levels.expectRank(4, "the input").dim(3)},
              "a statistic and the channels");
    return Quantized(n, position, position + 1).toReals();
  };
  Expr mean = readChannels(3), variance = readChannels(6),
       offset = readChannels(9), gain = readChannels(12);
  Expr scale = 1 / sqrt(variance + n.getFloat("variance_epsilon", 0));
  if (n.getBool("scale_after_normalization"))
    scale = scale * gain;
  QuantizedRange range{scale.like(-(1 << 20)), scale.like(1 << 20)};
  auto fix = [&](Expr reals) {
    return range.toLevelsPrecisely(reals, n.getResultElement());
  };
  Expr scaled = fix(x.toReals()) * fix(scale) / fix(scale.like(1));
  return {scaled + fix(offset - mean * scale), range.low, range.high};
}

static Results normalizeQuantizedInstances(const Node &n) {
  Quantized x(n, 0, 1);
  x.requireWidth();
  Expr values = toF32(x.levels.expectRank(4, "the input"));
  Expr centred = x.getStep() * (values - mean(values, {1, 2}, true));
  Expr variance = mean(centred * centred, {1, 2}, true);
  Expr normal =
      centred * (1 / sqrt(variance + n.getFloat("variance_epsilon", 1e-5)));
  QuantizedRange range{normal.like(n.getFloat("given_y_min", 0)),
                       normal.like(n.getFloat("given_y_max", 0))};
  if (n.getBool("output_range_given"))
    requireAll(range.low < range.high,
               "given_y_min must be less than given_y_max");
  else
    range = {reduceAll(Min, normal), reduceAll(Max, normal)};
  range.high = max(range.high, range.low + n.getFloat("min_separation", 1e-3));
  return {range.toLevels(normal, n.getResultElement()), range.low, range.high};
}

void dv::addQuantizedNeuralRules(RuleTable &rules) {
  rules["QuantizedAdd"].emit = addQuantized;
  rules["QuantizedAvgPool"].emit = rules["QuantizedMaxPool"].emit =
      poolQuantized;
  rules["QuantizedBatchNormWithGlobalNormalization"].emit =
      normalizeQuantizedBatch;
  rules["QuantizedBiasAdd"].emit = addQuantizedBias;
  rules["QuantizedConcat"].emit = concatenateQuantized;
  rules["QuantizedConv2D"].emit = convolveQuantized;
  rules["QuantizedInstanceNorm"].emit = normalizeQuantizedInstances;
  rules["QuantizedMatMul"].emit = multiplyQuantizedMatrices;
  rules["QuantizedMul"].emit = multiplyQuantized;
  rules["QuantizedRelu"].emit = rules["QuantizedRelu6"].emit = rectifyQuantized;
  rules["QuantizedReshape"].emit = [](const Node &n) {
    return Results{applyAs(n, "Reshape", {n[0], n[1]}), n.getScalar(2),
                   n.getScalar(3)};
  };
}
