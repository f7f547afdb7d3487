// Works out the layout, padding and result extents of a convolution's or a
// pool's sliding window from its node's attributes.

#include "Families/Window.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace dv;

Window::Window(const Node &n)
    : n(n), order(llvm::to_vector(llvm::seq<int64_t>(
                n.kind.contains("3D") || n.kind.contains("Volume") ? 5 : 4))) {
  if (isChannelsFirst(n))
    std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  strides = getSpatial("strides");
  dilations = getSpatial(n.options.contains("rates") ? "rates" : "dilations");
}

Expr Window::arrange(Expr x) const {
  return n.b.transpose(x.expectRank(rank(), "an image"), order);
}

Dims Window::arrange(const Dims &shape) const {
  n.b.unify(std::ssize(shape), rank(), "the length of a shape and the rank");
  return applyPermutation(shape, order);
}

Expr Window::restore(Expr x) const {
  return n.b.transpose(x, invertPermutationVector(order));
}

Axes Window::getSpatial(Axes values, StringRef name) const {
  if (values.size() != order.size() || *llvm::min_element(values) < 1)
    rt::fail(name.str(), " needs a positive entry for each axis");
  values = applyPermutation(values, order);
  if (values.front() != 1 || values.back() != 1)
    rt::fail(name.str(), " along the batch or the channels is not supported");
  return {values.begin() + 1, values.end() - 1};
}

void Window::slide(const Dims &shape, ArrayRef<Dim> windowSizes) {
  StringRef padding = n.getString("padding");
  Axes given = n.getInts("explicit_paddings");
  bool isExplicit = padding == "EXPLICIT" && given.size() == 2 * order.size() &&
                    *llvm::min_element(given) >= 0;
  if (padding == "VALID")
    given.assign(2 * order.size(), 0);
  else if (padding != "SAME" && !isExplicit)
    rt::fail("the padding must be SAME, VALID, or EXPLICIT with two entries "
             "for each axis");
  sizes.assign(windowSizes);
  for (int64_t i = 0; i < std::ssize(sizes); ++i) {
    Dim extent = shape[i + 1], reach = getReach(i);
    if (padding == "SAME") {
      extents.push_back(ceilDiv(extent, strides[i]));
      Dim total =
          strides[i] == 1
              ? reach - 1
              : max((extents.back() - 1) * strides[i] + reach - extent, 0);
      lows.push_back(floorDiv(total, 2));
      continue;
    }
    lows.push_back(given[2 * order[i + 1]]);
    Dim room = extent +
               (lows.back() + given[2 * order[i + 1] + 1] - reach + strides[i]);
    // TensorFlow divides toward zero here, so it lets a small shortfall pass.
    n.b.require(-strides[i] < room,
                "a window of {} does not fit an extent of {}", {reach, extent});
    extents.push_back(floorDiv(max(room, 0), strides[i]));
  }
}

Expr Window::pad(Expr x, Expr padding) const {
  Dims highs;
  for (int64_t i = 0; i < std::ssize(sizes); ++i)
    highs.push_back(max((extents[i] - 1) * strides[i] + getReach(i) - lows[i] -
                            x.dim(i + 1),
                        0));
  return n.b.pad(x, padding, chain({{0}, lows, {0}}), chain({{0}, highs, {0}}));
}

Expr Window::getPatches(Expr x, Expr padding) const {
  int64_t count = std::ssize(sizes);
  x = pad(x, padding);
  Axes positions = {0}, taps;
  for (int64_t i = 0; i < count; ++i) {
    Expr at = countAlong(n.b, extents[i], 0, 2) * Dim(strides[i]) +
              countAlong(n.b, sizes[i]) * Dim(dilations[i]);
    x = n.b.gather(x, at, 2 * i + 1);
    positions.push_back(2 * i + 1);
    taps.push_back(2 * i + 2);
  }
  taps.push_back(2 * count + 1);
  llvm::append_range(positions, taps);
  return flatten(n.b.transpose(x, positions), count + 1, 2 * count + 1);
}

Expr Window::undoStrides(Expr gradient) const {
  for (int64_t axis = 1; int64_t stride : strides) {
    gradient = flatten(resizeAxis(expand(gradient, axis + 1), axis + 1, stride),
                       axis, axis + 2);
    ++axis;
  }
  return gradient;
}

Dims Window::getReverseLows() const {
  return llvm::map_to_vector(llvm::seq(std::ssize(sizes)), [&](int64_t i) {
    return getReach(i) - 1 - lows[i];
  });
}
