// Rules for pooling and patches, and their gradients.

#include "Families/Window.h"
#include "dv/Core/Rewrite.h"

using namespace mlir;
using namespace dv;
using enum core::ScalarFn;

namespace {

struct Pool : Window {
  /// `shape` is the input's, in the node's layout.
  Pool(const Node &n, const Dims &shape) : Window(n), input(arrange(shape)) {
    if (n.kind.ends_with("V2")) {
      taps =
          getSpatial(n.b.getIntegers(n[n.inputs.size() - 2], "ksize"), "ksize");
      strides =
          getSpatial(n.b.getIntegers(n.inputs.back(), "strides"), "strides");
    } else {
      taps = getSpatial(n.options.contains("ksizes") ? "ksizes" : "ksize");
    }
    slide(input, llvm::to_vector_of<Dim>(taps));
  }

  Expr combine(core::ScalarFn fn, Expr x) const {
    return n.b.emit<core::PoolOp>(
        x.getElementType(), getResultShape(x.dim(0), x.dim(-1)), fn, x,
        n.b.identity(fn, x.getElementType()), lows, taps, strides);
  }

  /// The padding does not count, so this is a pooled image of ones.
  Expr countTaps(Expr like) const {
    Dims image = input;
    image.front() = image.back() = 1;
    return combine(Add, filled(like.like(1), image));
  }

  Expr getGradient(Expr x) const {
    x = arrange(x);
    return reshape(x, n.b.unify(x.dims(),
                                getResultShape(input.front(), input.back()),
                                "the gradient and the pool's result"));
  }

  /// The row-major offset of each tap, or -1 in the padding.
  Expr getOffsets() const {
    Expr all = countAlong(n.b, product(input));
    return getPatches(reshape(all, input), all.like(-1));
  }

  /// The offset of the first largest value in each window.
  Expr findMaxima(Expr x) const {
    Expr offsets = getOffsets(), none = n.b.identity(Min, n.b.getI64());
    x = select(equal(x, x), x, n.b.identity(Max, x.getElementType()));
    Expr isBest = equal(getPatches(x, x.like(0)), expand(combine(Max, x), -2)) &
                  (offsets >= 0);
    return n.b.reduce(Min, select(isBest, offsets, none), {-2});
  }

  Expr sumAt(Expr values, Expr offsets) const {
    return restore(
        reshape(sumSegments(values, offsets, product(input)), input));
  }

  Dims input;
  Axes taps;
};

} // namespace

/// TensorFlow pools either across space or across channels, and across channels
/// only in windows that tile them.
static Expr poolChannels(const Node &n, const Axes &taps, const Axes &strides) {
  int64_t size = taps.back();
  if (size < 1 || taps != Axes{1, 1, 1, size} || strides.size() != 4 ||
      strides.back() != size)
    rt::fail(
        "a window across channels must be one pixel, and equal its stride");
  Dim depth = n[0].expectRank(4, "an image").dim(3),
      count = floorDiv(depth, size);
  n.b.require(equal(count * size, depth),
              "windows of {} do not divide {} channels", {size, depth});
  return n.b.reduce(
      Max, reshape(n[0], chain({dimsOf(n[0], 0, 3), {count, size}})), {4});
}

static Results poolMaxima(const Node &n) {
  auto readList = [&](size_t position, StringRef name) {
    return n.kind == "MaxPoolV2" ? n.b.getIntegers(n[position], name)
                                 : n.getInts(name);
  };
  if (Axes taps = readList(1, "ksize");
      taps.size() == 4 && taps.back() != 1 && !isChannelsFirst(n))
    return poolChannels(n, taps, readList(2, "strides"));
  Pool pool(n, n[0].dims());
  return pool.restore(pool.combine(Max, pool.arrange(n[0])));
}

static Results poolMeans(const Node &n) {
  Pool pool(n, n[0].dims());
  Expr x = widenHalf(pool.arrange(n[0])), counts = pool.countTaps(x);
  return pool.restore(
      convert(pool.combine(Add, x) / counts, n.getResultElement()));
}

static Results differentiateMeans(const Node &n) {
  Pool pool(n, readShape(n[0]));
  Expr gradient = widenHalf(pool.getGradient(n[1]));
  Expr perTap = pool.undoStrides(gradient / pool.countTaps(gradient));
  Expr sums = n.b.emit<core::PoolOp>(
      perTap.getElementType(), pool.input, Add, perTap, perTap.like(0),
      pool.getReverseLows(), pool.taps, Axes(pool.taps.size(), 1));
  return pool.restore(convert(sums, n.getResultElement()));
}

static Results differentiateMaxima(const Node &n) {
  Pool pool(n, n[0].dims());
  Expr x = pool.arrange(n[0]), gradient = pool.getGradient(n[2]);
  if (pool.rank() == 4)
    return pool.sumAt(gradient, pool.findMaxima(x));
  // In three dimensions TensorFlow gives the gradient to every near tie.
  Expr gaps =
      abs(pool.getPatches(x, x.like(0)) - expand(pool.getGradient(n[1]), -2));
  return pool.sumAt(keepIf(gaps < 1e-5, expand(gradient, -2)),
                    pool.getOffsets());
}

/// What an index that leaves the batch out lacks.
static Expr getBatchOffsets(const Node &n, const Pool &pool) {
  Dim size = n.getBool("include_batch_in_index")
                 ? 0
                 : product(ArrayRef(pool.input).drop_front());
  return countAlong(n.b, pool.input.front(), 0, 4) * size;
}

/// Elementwise ops on slices, which vectorise even with one channel.
static Expr dilateByTaps(const Window &window, Expr x, Expr filter) {
  Expr result = x.getBuilder().identity(Max, x.getElementType());
  x = window.pad(x, x.like(-INFINITY));
  for (int64_t i = 0; i < *window.sizes[0].getConstant(); ++i) {
    Expr rows = narrow(x, 1, i * window.dilations[0], window.extents[0],
                       window.strides[0]);
    for (int64_t j = 0; j < *window.sizes[1].getConstant(); ++j)
      result = max(result, narrow(rows, 2, j * window.dilations[1],
                                  window.extents[1], window.strides[1]) +
                               pick(pick(filter, 0, i), 0, j));
  }
  return result;
}

static Results dilate(const Node &n) {
  Window window(n);
  Expr x = window.arrange(n[0]), filter = n[1].expectRank(3, "the filter");
  n.b.unify(x.dim(3), filter.dim(2), "the depths of the input and the filter");
  window.slide(x.dims(), dimsOf(filter, 0, 2));
  constexpr int64_t kMostUnrolled = 64;
  if (x.getElementType().isFloat() && isFiniteConstant(filter.getValue()) &&
      product(window.sizes).getConstant() <= kMostUnrolled)
    return dilateByTaps(window, x, filter);
  Expr isInside = window.getPatches(
      filled(toScalar(n.b, 1, n.b.getOpBuilder().getI1Type()), x.dims()),
      toScalar(n.b, 0, n.b.getOpBuilder().getI1Type()));
  return n.b.reduce(
      Max,
      select(isInside, window.getPatches(x, x.like(0)) + flatten(filter, 0, 2),
             n.b.identity(Max, x.getElementType())),
      {-2});
}

void dv::addPoolingRules(RuleTable &rules) {
  rules["AvgPool"].emit = rules["AvgPool3D"].emit = poolMeans;
  rules["AvgPoolGrad"].emit = rules["AvgPool3DGrad"].emit = differentiateMeans;
  rules["Dilation2D"].emit = dilate;
  rules["ExtractImagePatches"].emit =
      rules["ExtractVolumePatches"].emit = [](const Node &n) {
        Pool pool(n, n[0].dims());
        return flatten(pool.getPatches(n[0], n[0].like(0)), pool.rank() - 1,
                       pool.rank() + 1);
      };
  for (StringRef kind : {"MaxPool", "MaxPool3D", "MaxPoolV2"})
    rules[kind].emit = poolMaxima;
  for (StringRef kind : {"MaxPoolGrad", "MaxPool3DGrad", "MaxPoolGradV2"})
    rules[kind].emit = differentiateMaxima;
  rules["MaxPoolGradWithArgmax"].emit = [](const Node &n) {
    Pool pool(n, n[0].dims());
    return pool.sumAt(pool.getGradient(n[1]),
                      toI64(pool.getGradient(n[2])) + getBatchOffsets(n, pool));
  };
  rules["MaxPoolWithArgmax"].emit = [](const Node &n) {
    Pool pool(n, n[0].dims());
    return Results{pool.combine(Max, n[0]),
                   convert(pool.findMaxima(n[0]) - getBatchOffsets(n, pool),
                           n.getResultElement(1))};
  };
}
