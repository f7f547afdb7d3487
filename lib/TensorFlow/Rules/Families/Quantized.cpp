// Rules for the ops that turn reals into quantised tensors and back, or change
// a tensor's range. QuantizedNeural.cpp has the ops that compute on them.

#include "Families/Quantized.h"

#include "dv/Core/Data.h"

using namespace mlir;
using namespace dv;
using enum core::ScalarFn;

Expr dv::roundExactly(Expr x) {
  Expr whole = floor(abs(x));
  whole = select(abs(x) - whole >= 0.5, whole + 1, whole);
  return select(x < 0, -whole, whole);
}

Levels::Levels(Type type) : type(type) {
  if (!type.isInteger(8) && !type.isInteger(16) && !type.isInteger(32))
    rt::fail("expected a quantised type");
  double count = std::ldexp(1, static_cast<int>(type.getIntOrFloatBitWidth()));
  lowest = type.isUnsignedInteger() ? 0 : -count / 2;
  highest = lowest + count - 1;
}

/// levels * step + offset. Where those two are known they are written as
/// constants, which is the form that --dv-keep-bytes looks for.
static Expr scaleLevels(Expr levels, Expr step, Expr offset) {
  CoreBuilder &b = levels.getBuilder();
  auto fold = [&](Expr x) {
    rt::Tensor known = b.getConstant(x.getValue());
    return known ? b.constant(toAttribute(x.getType().getContext(), known)) : x;
  };
  Expr scaled = levels * fold(step);
  return scaled + fold(offset);
}

Expr QuantizedRange::toReals(Expr levels) const {
  Levels all(levels.getElementType());
  Expr step = toF32(toF64(high - low) / all.countSteps());
  // The range moves so that zero is a level.
  Expr start = select(equal(low, high), low, roundExactly(low / step) * step);
  return scaleLevels(toF32(levels), step, start - all.lowest * step);
}

Expr QuantizedRange::toLevels(Expr reals, Type type) const {
  // The largest float32 that an int32 holds.
  constexpr double kLargest = 2147483520;
  Levels all(type);
  Expr scale =
      keepIf(differ(low, high), toF32(all.countSteps() / toF64(high - low)));
  Expr levels =
      roundExactly(reals * scale) - (roundExactly(low * scale) - all.lowest);
  return convert(clamp(levels, all.lowest, std::min(all.highest, kLargest)),
                 type);
}

/// The width of a range with one more step, as TensorFlow rounds it.
static Expr addLastStep(const QuantizedRange &range, const Levels &all) {
  return toF64(range.high - range.low) *
         ((all.countSteps() + 1) / all.countSteps());
}

Expr QuantizedRange::toRealsPrecisely(Expr levels) const {
  Levels all(levels.getElementType());
  Expr step = addLastStep(*this, all) / (all.countSteps() + 1);
  Expr start = roundExactly(low / toF32(step)) * toF32(step);
  return select(equal(low, high), low,
                toF32(toF64(start) + (toF64(levels) - all.lowest) * step));
}

Expr QuantizedRange::toUnclampedLevels(Expr reals, Type type) const {
  Levels all(type);
  Expr scale = (all.countSteps() + 1) / addLastStep(*this, all);
  Expr steps =
      roundExactly(toF64(reals) * scale) - roundExactly(toF64(low) * scale);
  return toI64(keepIf(differ(low, high), steps) + all.lowest);
}

Expr QuantizedRange::toLevelsPrecisely(Expr reals, Type type) const {
  Levels all(type);
  return convert(clamp(toUnclampedLevels(reals, type), all.lowest, all.highest),
                 type);
}

/// The range of the first input: scalars, or vectors shaped for its `axis`.
static QuantizedRange readAxisRange(const Node &n) {
  int64_t axis = n.getInt("axis", -1);
  if (axis == -1)
    return QuantizedRange::read(n, 1);
  if (n.getString("mode") == "MIN_FIRST")
    rt::fail("the mode MIN_FIRST cannot have an axis");
  axis = n[0].resolveAxis(axis);
  auto read = [&](Expr bound) {
    Dims shape = n.b.unify(bound.dims(), {n[0].dim(axis)},
                           "the bounds and the quantised axis");
    return alongAxis(reshape(bound, shape), axis, n[0].rank());
  };
  return {read(n[1]), read(n[2])};
}

static StringRef getQuantizationMode(const Node &n) {
  StringRef mode = n.getString("mode", "MIN_COMBINED");
  if (mode != "MIN_COMBINED" && mode != "MIN_FIRST" && mode != "SCALED")
    rt::fail("the mode must be MIN_COMBINED, MIN_FIRST or SCALED");
  return mode;
}

/// Zero stays zero, and `range` widens to what the levels then cover.
static Expr quantizeScaled(const Node &n, const Levels &all,
                           QuantizedRange &range) {
  double lowest = all.lowest + (n.getBool("narrow_range") ? 1 : 0);
  auto getScale = [](double level, Expr bound) {
    return select(level * bound > 0, level / bound,
                  bound.like(std::numeric_limits<float>::max()));
  };
  Expr scale =
      min(getScale(lowest, range.low), getScale(all.highest, range.high));
  range = {lowest / scale, all.highest / scale};
  Expr levels = max(min(n[0], range.high), range.low) * scale;
  bool tiesToEven = n.getString("round_mode") == "HALF_TO_EVEN";
  return convert(tiesToEven ? apply(Round, levels) : roundExactly(levels),
                 all.type);
}

static Expr quantizeCombined(Expr x, const Levels &all,
                             const QuantizedRange &range) {
  Expr scale = toF32(all.countSteps() / toF64(range.high - range.low));
  Expr steps = (max(min(x, range.high), range.low) - range.low) * scale;
  return convert(all.lowest < 0 ? roundExactly(steps + all.lowest)
                                : steps + 0.5,
                 all.type);
}

static Results quantizeReals(const Node &n) {
  Levels all(n.getResultElement());
  QuantizedRange given = readAxisRange(n);
  requireAll(!(given.high < given.low), "max_range is less than min_range");
  // The range must hold zero, and must not be so narrow that all levels meet.
  Expr least = max(max(abs(given.low), abs(given.high)), 1) *
               n.getFloat("ensure_minimum_range", 0.01);
  Expr low = min(given.low, 0);
  QuantizedRange range{low, max(max(given.high, low + least), 0)};
  StringRef mode = getQuantizationMode(n);
  Expr levels;
  if (mode == "SCALED")
    levels = quantizeScaled(n, all, range);
  else if (mode == "MIN_FIRST")
    levels = range.toLevels(n[0], all.type);
  else
    levels = quantizeCombined(n[0], all, range);
  Dims shape = range.low.rank() == 0 ? Dims() : Dims{range.low.size()};
  return {levels, reshape(range.low, shape), reshape(range.high, shape)};
}

static Expr dequantizeLevels(const Node &n) {
  Levels all(n[0].getElementType());
  auto [low, high] = readAxisRange(n);
  StringRef mode = getQuantizationMode(n);
  if (mode == "MIN_FIRST")
    return QuantizedRange{low, high}.toReals(n[0]);
  if (mode == "MIN_COMBINED")
    return scaleLevels(toF32(n[0]) - all.lowest,
                       (high - low) / all.countSteps(), low);
  Expr step = high / all.highest;
  if (all.lowest < 0)
    step = max(low / (all.lowest + (n.getBool("narrow_range") ? 1 : 0)), step);
  return scaleLevels(toF32(n[0]), step, step.like(0));
}

/// From int32 to uint8, in fixed point with 16 bits of fraction.
static Results requantize(const Node &n, const QuantizedRange &to) {
  constexpr int64_t kFractionBits = 16;
  constexpr double kOne = 1 << kFractionBits;
  if (!n[0].getElementType().isSignlessInteger(32) ||
      !n.getResultElement().isUnsignedInteger(8))
    rt::fail("only qint32 can be requantised, and only to quint8");
  QuantizedRange from = QuantizedRange::read(n, 1);
  Expr width = toF64(to.high - to.low);
  auto divide = [&](Expr x) { return keepIf(differ(width, 0), x / width); };
  Expr scale = toI64(divide(255 * kOne * toF64(from.high - from.low)));
  Expr middle = toI64((from.low + from.high) * 0.5 *
                      toF32(divide(width.like(255))) * kOne);
  Expr start = toI64(roundExactly(divide(toF64(to.low) * 255 * kOne)));
  Expr fixed = apply(Shr, {toI64(n[0]) * scale, scale.like(32)}) +
               (middle - start + kOne / 2);
  Expr levels = apply(Shr, {fixed, fixed.like(Dim(kFractionBits))});
  return {convert(clamp(levels, 0, 255), n.getResultElement()), to.low,
          to.high};
}

/// The range that the first input's values take up, with zero if it is below.
static QuantizedRange findUsedRange(const Node &n) {
  QuantizedRange range = QuantizedRange::read(n, 1);
  return {min(range.toRealsPrecisely(reduceAll(Min, n[0])), 0),
          range.toRealsPrecisely(reduceAll(Max, n[0]))};
}

void dv::addQuantizedRules(RuleTable &rules) {
  rules["Dequantize"].emit = [](const Node &n) {
    return convert(dequantizeLevels(n), n.getResultElement());
  };
  rules["QuantizeDownAndShrinkRange"].emit = [](const Node &n) {
    return requantize(n, findUsedRange(n));
  };
  rules["QuantizeV2"].emit = quantizeReals;
  rules["RequantizationRange"].emit = [](const Node &n) {
    QuantizedRange used = findUsedRange(n);
    return Results{used.low, used.high};
  };
  rules["Requantize"].emit = [](const Node &n) {
    QuantizedRange to = QuantizedRange::read(n, 3);
    requireAll((to.low <= 0) & (to.low <= to.high),
               "the requested minimum must be at most 0 and the maximum");
    return requantize(n, to);
  };
}
