// Draws the outlines of boxes on images.

#include "BuiltinTable.h"
#include "Numeric.h"

#include <array>

using namespace dv::rt;

namespace {

using Color = std::array<double, 4>;

/// The pixels from `first` to `last`, which may lie outside the image.
struct PixelSpan {
  PixelSpan(double from, double to, int64_t extent)
      : first(toPixel(from, extent)), last(toPixel(to, extent)) {}

  /// In float32 and toward zero, as in TensorFlow. A NaN lies before the image.
  static int64_t toPixel(double fraction, int64_t extent) {
    float pixel = static_cast<float>(fraction) * static_cast<float>(extent - 1);
    return pixel > -1 ? static_cast<int64_t>(std::min(pixel, 1e18F)) : -1;
  }

  int64_t first, last;
};

} // namespace

/// The colours that the boxes take in turn.
static std::vector<Color> getBoxColors(const Call &call, int64_t depth) {
  std::vector<Color> colors;
  if (call.inputs.size() > 2) {
    const Tensor &given = call.input(2, 2);
    if (given.dim(1) < depth)
      fail("the colours have fewer channels than the images");
    for (int64_t i = 0; i < given.dim(0); ++i)
      widen<double>(given, std::span(colors.emplace_back()).first(depth),
                    i * given.dim(1));
  }
  if (!colors.empty())
    return colors;
  if (depth == 1)
    return {{1}};
  return {{1, 1, 0, 1},     {0, 0, 1, 1},     {1, 0, 0, 1},   {0, 1, 0, 1},
          {0.5, 0, 0.5, 1}, {0.5, 0.5, 0, 1}, {0.5, 0, 0, 1}, {0, 0, 0.5, 1},
          {0, 1, 1, 1},     {1, 0, 1, 1}};
}

static void drawBox(const Tensor &images, int64_t image, const double *box,
                    std::span<const double> color) {
  int64_t height = images.dim(1), width = images.dim(2);
  PixelSpan rows(box[0], box[2], height), columns(box[1], box[3], width);
  if (rows.first > rows.last || columns.first > columns.last)
    return;
  auto paint = [&](int64_t row, int64_t column) {
    if (row >= 0 && row < height && column >= 0 && column < width)
      narrow<double>(color, images,
                     ((image * height + row) * width + column) * images.dim(3));
  };
  for (int64_t column = std::max<int64_t>(columns.first, 0);
       column <= std::min(columns.last, width - 1); ++column) {
    paint(rows.first, column);
    paint(rows.last, column);
  }
  for (int64_t row = std::max<int64_t>(rows.first, 0);
       row <= std::min(rows.last, height - 1); ++row) {
    paint(row, columns.first);
    paint(row, columns.last);
  }
}

static void drawBoxes(Call &call) {
  int64_t batch = call.input(0, 4).dim(0), depth = call.input(0).dim(3),
          count = call.input(1, 3).dim(1);
  if (depth != 1 && depth != 3 && depth != 4)
    fail("the images must have 1, 3 or 4 channels, not ", depth);
  if (call.input(1).getShape() != Shape{batch, count, 4})
    fail("each image needs boxes of 4 coordinates");
  std::vector<Color> colors = getBoxColors(call, depth);
  std::vector<double> boxes = widen<double>(call.input(1));
  Tensor images = call.reuseInput();
  for (int64_t image = 0; image < batch; ++image)
    for (int64_t i = 0; i < count; ++i)
      drawBox(images, image, &boxes[4 * (image * count + i)],
              std::span(colors[i % colors.size()]).first(depth));
}

void dv::rt::addDrawingBuiltins(BuiltinTable &table) {
  table["DrawBoundingBoxes"] = table["DrawBoundingBoxesV2"] = drawBoxes;
}
