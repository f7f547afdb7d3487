// Rules for the ops that sample images at computed points.

#include "Families/Rules.h"

using namespace mlir;
using namespace dv;

/// The pixels at whole coordinates, which are clamped to the image.
static Expr readPixels(Expr images, Expr image, Expr y, Expr x) {
  Dim height = images.dim(1), width = images.dim(2);
  Expr offsets = (image * height + clamp(toI64(y), 0, height - 1)) * width +
                 clamp(toI64(x), 0, width - 1);
  return images.getBuilder().gather(flatten(images, 0, 3), offsets, 0);
}

static Results cropAndResize(const Node &n) {
  Expr boxes = n[1].expectRank(2, "the boxes");
  Expr images =
      convert(n[0].expectRank(4, "the images"), boxes.getElementType());
  n.b.unify(boxes.dims(), {n[2].size(), 4}, "the boxes and their images");
  n.b.unify(n[3].dims(), {2}, "the crop size and a pair");
  Dims size = n.b.getElements(n[3]);
  n.b.require((0 < min(size[0], size[1])) &
                  (0 < min(images.dim(1), images.dim(2))),
              "the images and the crops must not be empty");
  requireAll(isBelow(n[2], images.dim(0)),
             "a box names an image that is not there");
  requireAll(isFinite(boxes), "a box is not finite");
  auto getPoints = [&](int64_t axis) {
    Expr first = alongAxis(pick(boxes, 1, axis), 0, 3),
         last = alongAxis(pick(boxes, 1, axis + 2), 0, 3);
    Dim span = images.dim(axis + 1) - 1, count = size[axis];
    Expr steps =
        convert(countAlong(n.b, count, axis + 1, 3), boxes.getElementType());
    return select(steps.like(count) > 1,
                  first * span + steps * ((last - first) * span / (count - 1)),
                  0.5 * (first + last) * span);
  };
  Expr y = getPoints(0), x = getPoints(1), image = alongAxis(toI64(n[2]), 0, 3);
  auto blend = [](Expr low, Expr high, Expr at) {
    return low + (high - low) * expand(at - floor(at), -1);
  };
  auto readRow = [&](Expr row) {
    return blend(readPixels(images, image, row, floor(x)),
                 readPixels(images, image, row, ceil(x)), x);
  };
  Expr values = n.getString("method") == "nearest"
                    ? readPixels(images, image, roundAway(y), roundAway(x))
                    : blend(readRow(floor(y)), readRow(ceil(y)), y);
  Expr isInside =
      (y >= 0) & (y <= images.dim(1) - 1) & (x >= 0) & (x <= images.dim(2) - 1);
  return select(expand(isInside, -1), values,
                values.like(n.getFloat("extrapolation_value", 0)));
}

/// Brings a coordinate back into an axis, as the fill mode says.
static Expr fold(StringRef mode, Expr x, Dim extent) {
  if (mode == "CONSTANT")
    return x;
  Dim last = extent - 1;
  if (mode == "REFLECT") {
    Dim period = 2 * extent;
    Expr below = x + period * floor(-x / period),
         above = x - period * floor(x / period);
    x = select(x < 0, select(below < 0 - extent, below + period, -below - 1),
               select(x > last,
                      select(above >= extent, period - above - 1, above), x));
  } else if (mode == "WRAP") {
    Dim period = max(last, 1);
    x = select(x < 0, x + extent * (floor(-x / period) + 1),
               select(x > last, x - extent * floor(x / period), x));
  }
  return clamp(x, 0, last);
}

static Results transform(const Node &n) {
  Expr matrices = n[1].expectRank(2, "the transforms");
  Type real = matrices.getElementType();
  Expr images = n[0].expectRank(4, "the images");
  if (!images.getElementType().isF64())
    images = convert(images, real);
  n.b.unify(matrices.dim(1), 8, "the length of a transform and 8");
  n.b.require(equal(matrices.dim(0), 1) | equal(matrices.dim(0), images.dim(0)),
              "there are {} transforms for {} images",
              {matrices.dim(0), images.dim(0)});
  n.b.unify(n[2].dims(), {2}, "the output shape and a pair");
  Dims size = readShape(n[2]);
  Expr row = convert(countAlong(n.b, size[0], 0, 2), real),
       column = convert(countAlong(n.b, size[1]), real);
  auto entry = [&](int64_t i) { return alongAxis(pick(matrices, 1, i), 0, 3); };
  auto project = [&](int64_t i) {
    return entry(i) * column + entry(i + 1) * row;
  };
  Expr divisor = project(6) + 1;
  StringRef mode = n.getString("fill_mode", "CONSTANT");
  Expr x = fold(mode, (project(0) + entry(2)) / divisor, images.dim(2)),
       y = fold(mode, (project(3) + entry(5)) / divisor, images.dim(1));

  Expr filler = n.inputs.size() > 3
                    ? convert(convert(n.getScalar(3), n.getResultElement()),
                              images.getElementType())
                    : images.like(0);
  auto read = [&](Expr y, Expr x) {
    return select(
        expand(isBelow(y, images.dim(1)) & isBelow(x, images.dim(2)), -1),
        readPixels(images, countAlong(n.b, images.dim(0), 0, 3), y, x), filler);
  };
  auto blend = [&](Expr at, auto readAt) {
    Expr low = floor(at), high = low + 1;
    auto weigh = [&](Expr weight) {
      return convert(expand(weight, -1), images.getElementType());
    };
    Expr first = weigh(high - at) * readAt(low);
    return first + weigh(at - low) * readAt(high);
  };
  Expr values = n.getString("interpolation") == "NEAREST"
                    ? read(roundAway(y), roundAway(x))
                    : blend(y, [&](Expr y) {
                        return blend(x, [&](Expr x) { return read(y, x); });
                      });
  return convert(select(expand(equal(divisor, 0), -1), filler, values),
                 n.getResultElement());
}

void dv::addWarpRules(RuleTable &rules) {
  rules["CropAndResize"].emit = cropAndResize;
  rules["ImageProjectiveTransformV2"].emit =
      rules["ImageProjectiveTransformV3"].emit = transform;
}
