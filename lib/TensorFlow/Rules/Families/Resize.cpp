// Rules for resizing images, one axis at a time. Positions are computed in
// float32 and in TensorFlow's order, so that they round to the same pixels.

#include "Families/Quantized.h"

#include <numbers>

using namespace mlir;
using namespace dv;
using enum core::ScalarFn;

namespace {

/// For each position of a result: the pixels that it reads, and their weights.
struct Taps {
  Expr resample(Expr x, int64_t axis) const {
    // All that follows the axis is one long row, which vectorises well.
    Expr values = x.getBuilder().gather(flatten(x, axis + 1, 4), indices, axis),
         factors = expand(weights, 2);
    // A tap beyond the kernel must not bring in a NaN.
    Expr sums = x.getBuilder().reduce(
        Add, keepIf(differ(factors, 0), values * factors), {axis + 1});
    Dims shape = x.dims();
    shape[axis] = indices.dim(0);
    return reshape(sums, shape);
  }
  Expr differentiate(Expr gradient, int64_t axis, Dim extent) const {
    Expr factors = convert(spread(axis), gradient.getElementType());
    return sumAlong(expand(gradient, axis + 1) * factors, indices, axis,
                    extent);
  }
  Expr spread(int64_t axis) const {
    return reshape(weights, chain({weights.dims(), Dims(3 - axis, 1)}));
  }

  Expr indices, weights;
};

/// One axis, which goes from the extent `from` to the extent `to`.
struct Axis {
  Axis(const Node &n, int64_t axis, Dim from, Dim to)
      : n(n), axis(axis), from(from), to(to),
        alignsCorners(n.getBool("align_corners")),
        usesCenters(n.getBool("half_pixel_centers")),
        positions(convert(countAlong(n.b, to, 0, 2),
                          n.b.getOpBuilder().getF32Type())) {
    n.b.require((0 < from) & (0 < to), "cannot resize an extent of {} to {}",
                {from, to});
    Dim corner = alignsCorners ? 1 < to : 0;
    scale = positions.like(from - corner) / (to - corner);
  }

  Expr getSources() const {
    return usesCenters ? (positions + 0.5) * scale - 0.5 : positions * scale;
  }
  Expr toIndices(Expr pixels) const {
    return clamp(toI64(pixels), 0, from - 1);
  }
  Expr countTaps(Dim count) const {
    return n.b.iota(positions.getElementType(), count);
  }
  static Expr normalize(Expr weights) {
    Expr total =
        weights.getBuilder().reduce(Add, weights, {1}, /*keepDims=*/true);
    return select(abs(total) >= 1000 * std::numeric_limits<float>::min(),
                  weights / total, weights);
  }

  Expr getNearest() const {
    Expr sources = (usesCenters ? positions + 0.5 : positions) * scale;
    return flatten(
        toIndices(alignsCorners ? roundAway(sources) : floor(sources)), 0, 2);
  }

  Taps getLinear() const {
    Expr sources = getSources(), fraction = sources - floor(sources);
    return {toIndices(n.b.concat({floor(sources), ceil(sources)}, 1)),
            n.b.concat({1 - fraction, fraction}, 1)};
  }

  /// This form keeps a flat area exact. A later cast to integers would turn a
  /// rounding error into a whole step.
  Expr interpolate(Expr x) const {
    Taps taps = getLinear();
    Expr low = n.b.gather(x, pick(taps.indices, 1, 0), axis),
         high = n.b.gather(x, pick(taps.indices, 1, 1), axis);
    return low + (high - low) * alongAxis(pick(taps.weights, 1, 1), axis, 4);
  }

  Taps getCubic() const;
  Taps getArea() const;
  Taps getKernel() const;

  const Node &n;
  int64_t axis;
  Dim from, to;
  bool alignsCorners, usesCenters;
  /// A column.
  Expr positions, scale;
};

} // namespace

/// Keys's cubic with the slope `a` at a distance of 1.
static Expr cubic(Expr x, double a) {
  return select(x <= 1, ((a + 2) * x - (a + 3)) * x * x + 1,
                ((a * x - 5 * a) * x + 8 * a) * x - 4 * a);
}

Taps Axis::getCubic() const {
  // TensorFlow looks the weights up in a table of this many steps.
  constexpr double kSteps = 1024;
  Expr sources = getSources(), steps = countTaps(4) - 1,
       pixels = floor(sources) + steps;
  Expr weights = cubic(
      abs(apply(Round, (sources - floor(sources)) * kSteps) / kSteps - steps),
      usesCenters ? -0.5 : -0.75);
  return {toIndices(pixels),
          usesCenters ? normalize(keepIf(isBelow(pixels, from), weights))
                      : weights};
}

Taps Axis::getArea() const {
  Expr start = positions * scale, end = (positions + 1) * scale;
  Expr pixels = floor(start) + countTaps(ceilDiv(from, max(to - 1, 1)) + 1);
  return {toIndices(pixels),
          max(min(pixels + 1, end) - max(pixels, start), 0) / scale};
}

/// A kernel's radius, and its value at a distance.
static std::pair<double, std::function<Expr(Expr)>>
findKernel(std::string name) {
  name = StringRef(name).lower();
  if (name == "lanczos1" || name == "lanczos3" || name == "lanczos5")
    return {name.back() - '0', [radius = name.back() - '0'](Expr x) {
              Expr angle = std::numbers::pi * x;
              return select(x <= 1e-3, x.like(1),
                            keepIf(x <= radius, radius * apply(Sin, angle) *
                                                    apply(Sin, angle / radius) /
                                                    (angle * angle)));
            }};
  if (name == "gaussian")
    return {1.5, [](Expr x) { return keepIf(x < 1.5, exp(-2 * x * x)); }};
  if (name == "box")
    return {1, [](Expr x) {
              return select(x < 0.5, x.like(1), keepIf(equal(x, 0.5), x));
            }};
  if (name == "triangle")
    return {1, [](Expr x) { return max(1 - x, 0); }};
  if (name == "keyscubic")
    return {2, [](Expr x) { return keepIf(x < 2, cubic(x, -0.5)); }};
  if (name == "mitchellcubic")
    return {2, [](Expr x) {
              return select(
                  x < 1, (7.0 / 6 * x - 2) * x * x + 8.0 / 9,
                  keepIf(x < 2,
                         ((-7.0 / 18 * x + 2) * x - 10.0 / 3) * x + 16.0 / 9));
            }};
  rt::fail("there is no kernel '", name, "'");
}

Taps Axis::getKernel() const {
  auto [radius, kernel] =
      findKernel(n.getString("kernel_type", "lanczos3").str());
  for (Expr pair : {n[2], n[3]})
    n.b.unify(pair.dims(), {2}, "the scale or the translation and a pair");
  Expr zoom = pick(n[2], 0, axis - 1), step = 1 / zoom;
  n.b.require(toDim(zoom > 0), "the scale must be positive");
  Expr width = n.getBool("antialias", true) ? max(step, 1) : step.like(1);
  Expr centers = (positions + 0.5) * step + -step * pick(n[3], 0, axis - 1);
  Expr first = clamp(ceil(centers - radius * width - 0.5), 0, from - 1),
       last = clamp(floor(centers + radius * width - 0.5), 0, from - 1);
  Expr pixels =
      first + countTaps(toDim(toI64(min(2 * ceil(radius * width) + 1, from))));
  Expr isUsed = (pixels <= last) & (centers >= 0) & (centers <= from);
  return {toIndices(pixels),
          normalize(keepIf(
              isUsed, kernel(abs((pixels + 0.5 - centers) * (1 / width)))))};
}

static Dims readSize(const Node &n) {
  n.b.unify(n[1].dims(), {2}, "the size and a pair");
  return n.b.getElements(n[1]);
}

static Results resize(const Node &n, ArrayRef<int64_t> order,
                      function_ref<Expr(const Axis &, Expr)> step) {
  Expr x = convert(n[0].expectRank(4, "the images"), n.getResultElement());
  Dims size = readSize(n);
  for (int64_t axis : order)
    x = step(Axis(n, axis, x.dim(axis), size[axis - 1]), x);
  return x;
}

static Results differentiate(const Node &n, Taps (Axis::*getTaps)() const) {
  Expr x = n[0].expectRank(4, "the gradient");
  for (int64_t axis : {1, 2}) {
    Dim extent = n[1].expectRank(4, "the images").dim(axis);
    x = (Axis(n, axis, extent, x.dim(axis)).*getTaps)().differentiate(x, axis,
                                                                      extent);
  }
  return convert(x, n.getResultElement());
}

static Results differentiateNearest(const Node &n) {
  Expr x = n[0].expectRank(4, "the gradient");
  Dims size = readSize(n);
  for (int64_t axis : {1, 2})
    x = sumAlong(x, Axis(n, axis, size[axis - 1], x.dim(axis)).getNearest(),
                 axis, size[axis - 1]);
  return x;
}

/// Interpolates integers in fixed point, along the rows and then down them.
static Expr resizeLevels(const Node &n) {
  Dim one = int64_t{1} << (n[0].getElementType().isInteger(8) ? 7 : 30);
  // TensorFlow widens a qint32 by way of float32.
  Expr x = toI64(toF32(n[0].expectRank(4, "the images")));
  Dims size = readSize(n);
  for (int64_t axis : {2, 1}) {
    Taps taps = Axis(n, axis, x.dim(axis), size[axis - 1]).getLinear();
    Expr low = n.b.gather(x, pick(taps.indices, 1, 0), axis),
         high = n.b.gather(x, pick(taps.indices, 1, 1), axis),
         weight = alongAxis(toI64(pick(taps.weights, 1, 1) * one), axis, 4);
    if (axis == 2)
      x = low * one + (high - low) * weight;
    else
      x = low + (high - low) / one * weight;
  }
  return convert((x + floorDiv(one, 2)) / one, n.getResultElement());
}

static Results resizeQuantized(const Node &n) {
  Expr resized = n[0].getElementType().isInteger()
                     ? resizeLevels(n)
                     : applyAs(n, "ResizeBilinear", {n[0], n[1]});
  return {resized, n.getScalar(2), n.getScalar(3)};
}

void dv::addResizeRules(RuleTable &rules) {
  rules["QuantizedResizeBilinear"].emit = resizeQuantized;
  for (auto [kind, getTaps] : {std::pair{"ResizeArea", &Axis::getArea},
                               {"ResizeBicubic", &Axis::getCubic},
                               {"ScaleAndTranslate", &Axis::getKernel}})
    rules[kind].emit = [getTaps](const Node &n) {
      return resize(n, {1, 2}, [&](const Axis &axis, Expr x) {
        return (axis.*getTaps)().resample(x, axis.axis);
      });
    };
  for (auto [kind, getTaps] : {std::pair{"ResizeBicubicGrad", &Axis::getCubic},
                               {"ResizeBilinearGrad", &Axis::getLinear},
                               {"ScaleAndTranslateGrad", &Axis::getKernel}})
    rules[kind].emit = [getTaps](const Node &n) {
      return differentiate(n, getTaps);
    };
  rules["ResizeBilinear"].emit = [](const Node &n) {
    return resize(n, {2, 1},
                  [](const Axis &axis, Expr x) { return axis.interpolate(x); });
  };
  rules["ResizeNearestNeighbor"].emit = [](const Node &n) {
    return resize(n, {2, 1}, [&](const Axis &axis, Expr x) {
      return n.b.gather(x, axis.getNearest(), axis.axis);
    });
  };
  rules["ResizeNearestNeighborGrad"].emit = differentiateNearest;
}
