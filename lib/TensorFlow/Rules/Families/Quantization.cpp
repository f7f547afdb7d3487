// Rules for the ops that imitate quantisation in floats.

#include "Families/Rules.h"

using namespace mlir;
using namespace dv;
using enum core::ScalarFn;

namespace {

/// A range, moved so that zero falls on a step.
struct Grid {
  /// `first` is the input that holds the minimum, if it is not an attribute.
  Grid(const Node &n, Expr x, size_t first) {
    int64_t bits = n.getInt("num_bits", 8);
    if (bits < 2 || bits > 16)
      rt::fail("num_bits must be from 2 to 16");
    bool isFixed = n.kind.contains("Args");
    Expr least = isFixed ? x.like(n.getFloat("min", -6)) : n[first],
         most = isFixed ? x.like(n.getFloat("max", 6)) : n[first + 1];
    for (Expr bound : {least, most})
      n.b.unify(bound.dims(),
                n.kind.contains("PerChannel") ? Dims{x.dim(-1)} : Dims(),
                "a bound and the channels");
    double lowest = n.getBool("narrow_range") ? 1 : 0;
    double highest = (1 << bits) - 1;
    isEmpty = equal(least, 0) & equal(most, 0);
    step = (most - least) / (highest - lowest);
    inverseStep = (highest - lowest) / (most - least);
    Expr zero = clamp(roundAway(lowest - least / step), lowest, highest);
    low = (lowest - zero) * step;
    high = (highest - zero) * step;
  }

  Expr isEmpty, step, inverseStep, low, high;
};

} // namespace

static Results quantize(const Node &n) {
  Grid grid(n, n[0], 1);
  Expr zero = floor(-grid.low * grid.inverseStep + 0.5);
  Expr steps =
      floor((clamp(n[0], grid.low, grid.high) - grid.low) * grid.inverseStep -
            zero + 0.5);
  return keepIf(!grid.isEmpty, steps * grid.step);
}

static Results differentiate(const Node &n) {
  Expr gradient = n[0], x = n[1];
  n.b.unify(gradient.dims(), x.dims(), "the gradient and the input");
  Grid grid(n, x, 2);
  auto pass = [&](Expr condition) {
    return gradient * convert(condition, x.getElementType());
  };
  Results results = pass(grid.isEmpty | ((x >= grid.low) & (x <= grid.high)));
  if (n.resultTypes.size() > 1)
    for (Expr isOutside : {(x < grid.low), (x > grid.high)})
      results.push_back(
          n.b.reduce(Add, keepIf(!grid.isEmpty, pass(isOutside)),
                     llvm::to_vector(llvm::seq(x.rank() - grid.low.rank()))));
  return results;
}

static Results quantizeSymmetrically(const Node &n) {
  Expr x = n[0], least = n[1], most = n[2];
  bool isV3 = n.kind.ends_with("V3"), isGiven = n.getBool("range_given", isV3),
       isSigned = n.getBool("signed_input", true);
  int64_t bits = isV3 ? n.b.getIntegers(n.getScalar(3), "num_bits")[0]
                      : n.getInt("num_bits", 8),
          axis = n.getInt("axis", -1);
  if (bits < 1 || bits > 62)
    rt::fail("num_bits must be from 1 to 62");
  Axes others = llvm::to_vector(llvm::seq(x.rank()));
  llvm::erase(others, axis);
  if (!isGiven) {
    least = n.b.reduce(Min, x, others);
    most = n.b.reduce(Max, x, others);
  }
  for (Expr *bound : {&least, &most}) {
    if (axis < 0)
      *bound =
          reshape(*bound, n.b.unify(bound->dims(), {}, "a bound and a scalar"));
    else
      *bound = alongAxis(*bound, x.resolveAxis(axis), x.rank());
  }
  int64_t magnitudeBits = isSigned ? bits - 1 : bits;
  double highest = std::ldexp(1, static_cast<int>(magnitudeBits)) - 1;
  double lowest = 0;
  if (isSigned)
    lowest = n.getBool("narrow_range") ? -highest : -highest - 1;
  // The bound that gives the smaller scale is kept, and the other is derived.
  auto getScale = [&](double end, Expr bound) {
    return select(end * bound > 0, end / bound,
                  x.like(std::numeric_limits<float>::max()));
  };
  Expr byLeast = getScale(lowest, least), byMost = getScale(highest, most),
       keepsLeast = byLeast < byMost;
  Expr scale = select(keepsLeast, byLeast, byMost),
       step = select(keepsLeast, least / lowest, most / highest);
  if (isGiven)
    x = clamp(x, select(keepsLeast, least, lowest * step),
              select(keepsLeast, highest * step, most));
  if (n.getString("round_mode") == "HALF_UP")
    return floor(x * scale + 0.5) * step;
  return apply(Round, x * scale) * step;
}

void dv::addQuantizationRules(RuleTable &rules) {
  for (std::string form : {"Args", "Vars", "VarsPerChannel"}) {
    rules["FakeQuantWithMinMax" + form].emit = quantize;
    rules["FakeQuantWithMinMax" + form + "Gradient"].emit = differentiate;
  }
  for (std::string version : {"V2", "V3", "V4"})
    rules["QuantizeAndDequantize" + version].emit = quantizeSymmetrically;
}
