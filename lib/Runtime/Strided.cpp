// Copying rectangular parts of tensors of any element type.

#include "Strided.h"

#include "TextCharge.h"

#include <algorithm>
#include <cstring>

using namespace dv::rt;

View::View(const Tensor &tensor) : tensor(tensor), strides(tensor.getRank()) {
  int64_t stride = 1;
  for (int64_t axis = tensor.getRank(); axis-- > 0;) {
    strides[axis] = stride;
    stride *= tensor.dim(axis);
  }
}

void View::skip(int64_t axis, int64_t start, int64_t step) {
  offset += start * strides.at(axis);
  // A step longer than the axis is never taken, and might overflow.
  bool taken = step < tensor.dim(axis) && step > -tensor.dim(axis);
  strides[axis] *= taken ? step : 0;
}

static void checkInside(const View &view, const Shape &shape) {
  int64_t lowest = view.offset, highest = view.offset;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    int64_t reach = (shape[axis] - 1) * view.strides.at(axis);
    if (reach < 0)
      lowest += reach;
    else
      highest += reach;
  }
  if (lowest < 0 || highest >= view.tensor.size())
    fail("a block of shape ", toString(shape),
         " does not fit in a tensor of shape ",
         toString(view.tensor.getShape()));
}

template <size_t Width>
static void copyBytes(const char *from, int64_t fromStep, char *to,
                      int64_t toStep, int64_t count) {
  constexpr auto width = static_cast<int64_t>(Width);
  for (int64_t i = 0; i < count; ++i)
    std::memcpy(to + i * toStep * width, from + i * fromStep * width, Width);
}

static void copyRow(const Tensor &from, int64_t fromOffset, int64_t fromStep,
                    const Tensor &to, int64_t toOffset, int64_t toStep,
                    int64_t count) {
  if (from.getDType() != to.getDType())
    fail("expected ", getName(to.getDType()), ", got ",
         getName(from.getDType()));
  auto copyObjects = [&](auto source, auto target) {
    for (int64_t i = 0; i < count; ++i)
      target[toOffset + i * toStep] = source[fromOffset + i * fromStep];
  };
  if (to.getDType() == DType::String) {
    // Paid for first, since a tile or a gather can repeat a long string.
    std::span<std::string> source = from.strings(), target = to.strings();
    int64_t growth = 0;
    for (int64_t i = 0; i < count; ++i)
      growth += std::ssize(source[fromOffset + i * fromStep]) -
                std::ssize(target[toOffset + i * toStep]);
    chargeText(to, growth);
    return copyObjects(source, target);
  }
  if (to.getDType() == DType::Variant)
    return copyObjects(from.variants(), to.variants());
  size_t width = getWidth(to.getDType());
  const char *source = from.getBytes() + fromOffset * width;
  char *target = to.getBytes() + toOffset * width;
  if (fromStep == 1 && toStep == 1) {
    std::copy_n(source, count * width, target);
    return;
  }
  switch (width) {
  case 1: return copyBytes<1>(source, fromStep, target, toStep, count);
  case 2: return copyBytes<2>(source, fromStep, target, toStep, count);
  case 4: return copyBytes<4>(source, fromStep, target, toStep, count);
  case 8: return copyBytes<8>(source, fromStep, target, toStep, count);
  default: return copyBytes<16>(source, fromStep, target, toStep, count);
  }
}

void dv::rt::copyView(const View &from, const View &to, const Shape &shape) {
  if (countElements(shape) == 0)
    return;
  checkInside(from, shape);
  checkInside(to, shape);
  if (shape.empty())
    return copyElements(from.tensor, from.offset, to.tensor, to.offset, 1);
  size_t last = shape.size() - 1;
  forEachPosition(std::span(shape).first(last), [&](const Shape &position) {
    int64_t source = from.offset, target = to.offset;
    for (size_t axis = 0; axis < last; ++axis) {
      source += position[axis] * from.strides[axis];
      target += position[axis] * to.strides[axis];
    }
    copyRow(from.tensor, source, from.strides[last], to.tensor, target,
            to.strides[last], shape[last]);
  });
}

void dv::rt::copyElements(const Tensor &from, int64_t fromOffset,
                          const Tensor &to, int64_t toOffset, int64_t count) {
  if (fromOffset < 0 || toOffset < 0 || fromOffset + count > from.size() ||
      toOffset + count > to.size())
    fail("a tensor has too few elements");
  copyRow(from, fromOffset, 1, to, toOffset, 1, count);
}

void dv::rt::fill(const Tensor &to, const Tensor &value) {
  if (value.size() != 1)
    fail("expected a scalar, got the shape ", toString(value.getShape()));
  copyRow(value, 0, 0, to, 0, 1, to.size());
}

Tensor dv::rt::takeRows(const Tensor &tensor, std::span<const int64_t> rows,
                        const Tensor &filler) {
  int64_t width = countBetween(tensor, 1, tensor.getRank());
  Shape shape = tensor.getShape();
  shape[0] = std::ssize(rows);
  Tensor taken = Tensor::allocate(tensor.getDType(), shape);
  if (filler)
    fill(taken, filler);
  for (int64_t i = 0; i < shape[0]; ++i)
    if (rows[i] >= 0)
      copyElements(tensor, rows[i] * width, taken, i * width, width);
  return taken;
}

Tensor dv::rt::sliceRows(const Tensor &tensor, int64_t first, int64_t count) {
  int64_t width = countBetween(tensor, 1, tensor.getRank());
  Shape shape = tensor.getShape();
  shape[0] = count;
  Tensor rows = Tensor::allocate(tensor.getDType(), shape);
  copyElements(tensor, first * width, rows, 0, rows.size());
  return rows;
}

Tensor dv::rt::joinRows(std::span<const Tensor> parts, DType dtype,
                        Shape rowShape) {
  int64_t rows = 0;
  for (const Tensor &part : parts) {
    if (part.getRank() == 0 ||
        !std::ranges::equal(std::span(part.getShape()).subspan(1), rowShape))
      fail("a tensor of shape ", toString(part.getShape()),
           " cannot join rows of shape ", toString(rowShape));
    rows += part.dim(0);
  }
  rowShape.insert(rowShape.begin(), rows);
  Tensor joined = Tensor::allocate(dtype, rowShape);
  for (int64_t offset = 0; const Tensor &part : parts) {
    copyElements(part, 0, joined, offset, part.size());
    offset += part.size();
  }
  return joined;
}

Shape dv::rt::getRowsShape(int64_t rows, const Tensor &data,
                           const Tensor &indices) {
  const Shape &shape = data.getShape(), &prefix = indices.getShape();
  if (prefix.size() > shape.size() ||
      !std::equal(prefix.begin(), prefix.end(), shape.begin()))
    fail("the data's shape ", toString(shape), " must start with ",
         toString(prefix));
  Shape result = {rows};
  result.insert(result.end(), shape.begin() + indices.getRank(), shape.end());
  return result;
}

std::string_view dv::rt::getElementBytes(const Tensor &tensor, int64_t position,
                                         int64_t count) {
  if (tensor.getDType() == DType::String)
    return tensor.strings()[position];
  size_t width = getWidth(tensor.getDType());
  return {tensor.getBytes() + position * width, count * width};
}

int64_t dv::rt::countBetween(const Tensor &tensor, int64_t first,
                             int64_t last) {
  if (first < 0 || first > last || last > tensor.getRank())
    fail("the shape ", toString(tensor.getShape()), " has too few axes");
  return countElements(
      std::span(tensor.getShape()).subspan(first, last - first));
}
