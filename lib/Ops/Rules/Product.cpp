// Rules for matrix products, convolutions and pooling.

#include "Rules/Rules.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace dv;

static Expr transposeIf(bool flag, Expr x) {
  Axes permutation = llvm::to_vector(llvm::seq(x.rank()));
  if (flag)
    std::swap(permutation[x.resolveAxis(-2)], permutation.back());
  return x.getBuilder().transpose(x, permutation);
}

static Results multiplyMatrices(const Node &n) {
  return n.b.dot(
      transposeIf(n.getBool("transpose_a"), n[0].expectRank(2, "a")),
      transposeIf(n.getBool("transpose_b"), n[1].expectRank(2, "b")));
}

static Results multiplyBatches(const Node &n) {
  auto prepare = [&](Expr x, StringRef adjoint) {
    if (n.getBool(adjoint) && isa<ComplexType>(x.getElementType()))
      rt::fail("the adjoint of a complex matrix is not supported");
    x.resolveAxis(-2);
    return transposeIf(n.getBool(adjoint), convert(x, n.getResultElement()));
  };
  Expr a = prepare(n[0], "adj_x"), b = prepare(n[1], "adj_y");
  Dims left = a.dims(), right = b.dims();
  if (b.rank() == 2) {
    // One tall product is faster than a batch of short ones.
    Expr rows =
        n.b.reshape(a, {product(ArrayRef(left).drop_back()), left.back()});
    left.back() = right.back();
    return n.b.reshape(n.b.dot(rows, b), left);
  }
  Dims batch = n.b.broadcastShapes(ArrayRef(left).drop_back(2),
                                   ArrayRef(right).drop_back(2));
  auto spread = [&](Expr x) {
    Dims shape = batch;
    shape.append({x.dim(-2), x.dim(-1)});
    return n.b.broadcast(x, shape);
  };
  return n.b.dot(spread(a), spread(b));
}

namespace {

/// A node's sliding window, over its input with the channels moved last.
class Window {
public:
  Window(const Node &n, int64_t rank)
      : n(n), order(llvm::to_vector(llvm::seq(rank))) {
    if (isChannelsFirst(n))
      std::rotate(order.begin() + 1, order.begin() + 2, order.end());
    input = n.b.transpose(n[0].expectRank(rank, "the input"), order);
    strides = getSpatial("strides");
    dilations = getSpatial("dilations");
  }

  /// The spatial part of an attribute that has an entry for every axis.
  Axes getSpatial(StringRef name) const {
    Axes values = n.getInts(name, Axes(order.size(), 1));
    if (values.size() != order.size() || *llvm::min_element(values) < 1)
      rt::fail(name.str(), " needs a positive entry for each axis");
    values = applyPermutation(values, order);
    if (values.front() != 1 || values.back() != 1)
      rt::fail(name.str(), " along the batch or the channels is not supported");
    return {values.begin() + 1, values.end() - 1};
  }

  /// Works out the padding and the result's shape.
  void slide(ArrayRef<Dim> sizes, Dim channels) {
    StringRef padding = n.getString("padding");
    Axes given = n.getInts("explicit_paddings");
    if (padding == "VALID")
      given.assign(2 * order.size(), 0);
    else if (padding != "SAME" &&
             (padding != "EXPLICIT" || given.size() != 2 * order.size() ||
              *llvm::min_element(given) < 0))
      rt::fail("the padding must be SAME, VALID, or EXPLICIT with two entries "
               "for each axis");
    shape = {input.dim(0)};
    for (int64_t i = 0; i < std::ssize(sizes); ++i) {
      Dim extent = input.dim(i + 1), reach = (sizes[i] - 1) * dilations[i] + 1;
      if (padding == "SAME") {
        shape.push_back(ceilDiv(extent, strides[i]));
        Dim total =
            strides[i] == 1
                ? reach - 1
                : max((shape.back() - 1) * strides[i] + reach - extent, 0);
        lows.push_back(floorDiv(total, 2));
        continue;
      }
      lows.push_back(given[2 * order[i + 1]]);
      Dim room = extent + (lows.back() + given[2 * order[i + 1] + 1] - reach +
                           strides[i]);
      // TensorFlow divides toward zero here, so it lets a small shortfall pass.
      n.b.require(-strides[i] < room,
                  "a window of {} does not fit an extent of {}",
                  {reach, extent});
      shape.push_back(floorDiv(max(room, 0), strides[i]));
    }
    shape.push_back(channels);
  }

  Expr convolve(Expr filter) {
    Dims sizes = filter.expectRank(input.rank(), "the filter").dims();
    std::optional<int64_t> groups =
        floorDiv(input.dim(-1), filter.dim(-2)).getConstant();
    // With a dynamic depth there is one group, or else an error.
    int64_t count = std::max<int64_t>(groups.value_or(1), 1);
    n.b.unify(input.dim(-1), filter.dim(-2) * count,
              "the depths of the input and the filter");
    n.b.require(equal(floorDiv(sizes.back(), count) * count, sizes.back()),
                "{} filters do not divide into {} groups",
                {sizes.back(), count});
    n.b.require(0 < product(ArrayRef(sizes).drop_back()),
                "the filter is empty");
    if (filter.getElementType() != input.getElementType())
      rt::fail("the input and the filter differ in type");
    slide(ArrayRef(sizes).drop_back(2), sizes.back());
    return restore(n.b.emit<core::ConvOp>(input.getElementType(), shape, input,
                                          filter, lows, strides, dilations,
                                          count));
  }

  Expr pool(core::ScalarFn fn, Expr x, const Axes &sizes) const {
    Dims pooled = shape;
    pooled.front() = x.dim(0);
    pooled.back() = x.dim(-1);
    return n.b.emit<core::PoolOp>(x.getElementType(), pooled, fn, x,
                                  n.b.identity(fn, x.getElementType()), lows,
                                  sizes, strides);
  }

  /// Puts the channels back where the node has them.
  Expr restore(Expr x) const {
    return n.b.transpose(x, invertPermutationVector(order));
  }

  const Node &n;
  Axes order, strides, dilations;
  Expr input;
  Dims lows, shape;
};

} // namespace

static Results convolveDepthwise(const Node &n) {
  Dims sizes = n[1].expectRank(4, "the filter").dims();
  Window window(n, 4);
  n.b.unify(window.input.dim(-1), sizes[2],
            "the depths of the input and the filter");
  window.input =
      n.b.reshape(window.input, {window.input.dim(0), window.input.dim(1),
                                 window.input.dim(2), sizes[2]});
  return window.convolve(
      n.b.reshape(n[1], {sizes[0], sizes[1], 1, sizes[2] * sizes[3]}));
}

static Results pool(const Node &n) {
  Window window(n, n.kind.ends_with("3D") ? 5 : 4);
  Axes sizes = window.getSpatial("ksize");
  Expr x = window.input;
  window.slide(llvm::to_vector_of<Dim>(sizes), x.dim(-1));
  if (n.kind.starts_with("Max"))
    return window.restore(window.pool(core::ScalarFn::Max, x, sizes));
  // The padding does not count, so the divisor is a pooled image of ones.
  x = widenHalf(x);
  Dims image = x.dims();
  image.front() = image.back() = 1;
  Expr counts =
      window.pool(core::ScalarFn::Add, n.b.broadcast(x.like(1), image), sizes);
  return window.restore(
      convert(window.pool(core::ScalarFn::Add, x, sizes) / counts,
              n.getResultElement()));
}

void dv::addProductRules(RuleTable &rules) {
  rules["MatMul"].emit = multiplyMatrices;
  for (StringRef kind : {"BatchMatMul", "BatchMatMulV2", "BatchMatMulV3"})
    rules[kind].emit = multiplyBatches;
  rules["Conv2D"].emit = [](const Node &n) {
    return Window(n, 4).convolve(n[1]);
  };
  rules["Conv3D"].emit = [](const Node &n) {
    return Window(n, 5).convolve(n[1]);
  };
  rules["DepthwiseConv2dNative"].emit = convolveDepthwise;
  for (StringRef kind : {"AvgPool", "AvgPool3D", "MaxPool", "MaxPool3D"})
    rules[kind].emit = pool;
}
