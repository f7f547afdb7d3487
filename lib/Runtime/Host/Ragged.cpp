// Ragged tensors, and their encoding as variants.
//
// A ragged tensor is its flat values and the row splits of each ragged axis:
//
//   [[1, 2], [], [3]]   =>   values [1, 2, 3], splits [0, 2, 2, 3]

#include "Host/Ragged.h"

#include "BuiltinTable.h"
#include "Host/Scratch.h"
#include "Host/Variants.h"
#include "Numeric.h"
#include "Strided.h"

#include <algorithm>

using namespace dv::rt;

Shape dv::rt::readSplits(const Tensor &tensor, int64_t items) {
  Shape splits = tensor.toIntegers();
  if (splits.empty() || splits[0] != 0 || !std::ranges::is_sorted(splits) ||
      splits.back() > items)
    fail("the row splits must rise from 0 to the number of values");
  return splits;
}

/// The splits of each ragged axis, from the outermost.
static std::vector<Shape> readNestedSplits(std::span<const Tensor> tensors,
                                           int64_t items) {
  std::vector<Shape> nested(tensors.size());
  for (size_t level = tensors.size(); level-- > 0;) {
    nested[level] = readSplits(tensors[level], items);
    items = std::ssize(nested[level]) - 1;
  }
  return nested;
}

/// Follows `rows` down through `nested`, adding the splits of what they hold to
/// `taken`. Returns the numbers of their values.
static Shape takeNested(std::span<const Shape> nested, Shape rows,
                        std::vector<Shape> &taken) {
  for (const Shape &splits : nested) {
    Shape items, newSplits = {0};
    for (int64_t row : rows) {
      checkIndex(row, std::ssize(splits) - 1);
      for (int64_t item = splits[row]; item < splits[row + 1]; ++item)
        items.push_back(item);
      newSplits.push_back(std::ssize(items));
    }
    taken.push_back(std::move(newSplits));
    rows = std::move(items);
  }
  return rows;
}

/// The splits of all but the first axis of a dense shape.
static std::vector<Shape> makeUniformSplits(const Shape &shape) {
  std::vector<Shape> nested;
  for (size_t axis = 1; axis < shape.size(); ++axis) {
    Shape splits = countTo(countElements(std::span(shape).first(axis)) + 1);
    for (int64_t &split : splits)
      split *= shape[axis];
    nested.push_back(std::move(splits));
  }
  return nested;
}

/// Takes the splits, the number of values and the indices. It gives positions
/// in place of the values, which can then be gathered wherever they are.
static void planGather(Call &call) {
  size_t rank = call.inputs.size() - 2;
  const Tensor &indices = call.input(rank + 1);
  std::vector<Shape> taken = makeUniformSplits(indices.getShape());
  Shape positions = takeNested(
      readNestedSplits(std::span(call.inputs).first(rank), call.integer(rank)),
      indices.toIntegers(), taken);
  // A scalar index takes one row, and so drops an axis.
  size_t dropped = indices.getRank() == 0 ? 1 : 0;
  for (const Shape &splits : std::span(taken).subspan(dropped))
    call.addIntegers(splits);
  call.addIntegers(positions);
}

/// TensorFlow computes a range of float32 in that type, rounding at each step.
static double roundToType(double value, DType dtype) {
  return dtype == DType::F32 ? static_cast<float>(value) : value;
}

/// The number of elements in a range whose step is not 0. It may be NaN.
template <typename T>
static double countRange(T start, T limit, T step, DType dtype) {
  if constexpr (std::is_integral_v<T>) {
    // A double would round a distance of over 2^53.
    if (step > 0 ? limit <= start : limit >= start)
      return 0;
    uint64_t low = std::min(start, limit), high = std::max(start, limit);
    uint64_t stride = step > 0 ? step : -static_cast<uint64_t>(step);
    uint64_t count = (high - low - 1) / stride + 1;
    return static_cast<double>(count);
  } else {
    double distance = roundToType(limit - start, dtype);
    return std::max(std::ceil(roundToType(distance / step, dtype)), 0.0);
  }
}

/// The rule has broadcast the three inputs to one vector.
static void makeRanges(Call &call) {
  DType dtype = call.input(0).getDType();
  visitOrdered(dtype, [&]<typename T>(T) {
    std::vector<T> starts = widen<T>(call.input(0)),
                   limits = widen<T>(call.input(1)),
                   steps = widen<T>(call.input(2)), values;
    Shape splits = {0};
    for (size_t row = 0; row < starts.size(); ++row) {
      T value = starts[row], limit = limits.at(row), step = steps.at(row);
      double count = step == 0 ? NAN : countRange(value, limit, step, dtype);
      if (!(count <= INT32_MAX))
        fail("steps of ", step, " do not lead from ", value, " to ", limit);
      splits.push_back(splits.back() + static_cast<int64_t>(count));
      checkScratchSize<T>(splits.back());
      while (std::ssize(values) < splits.back()) {
        values.push_back(value);
        value = add(value, step);
        if constexpr (std::is_floating_point_v<T>)
          value = roundToType(value, dtype);
      }
    }
    call.addIntegers(splits);
    narrow<T>(values, call.addZeros({splits.back()}));
  });
}

static void convertToSparse(Call &call) {
  const Tensor &values = call.inputs.back();
  std::vector<Shape> nested = readNestedSplits(
      std::span(call.inputs).first(call.inputs.size() - 1), values.dim(0));
  Shape shape = {std::ssize(nested.at(0)) - 1}, indices = countTo(shape[0]);
  // Each axis repeats the coordinates so far, once for each item of a row.
  auto addAxis = [&](auto getLength, int64_t longest) {
    Shape longer;
    size_t rank = shape.size();
    for (size_t row = 0; row < indices.size() / rank; ++row)
      for (int64_t i = 0; i < getLength(row); ++i) {
        std::ranges::copy(std::span(indices).subspan(row * rank, rank),
                          std::back_inserter(longer));
        longer.push_back(i);
        longest = std::max(longest, i + 1);
      }
    indices = std::move(longer);
    shape.push_back(longest);
  };
  for (const Shape &splits : nested)
    addAxis([&](size_t row) { return splits[row + 1] - splits[row]; }, 0);
  for (int64_t extent : std::span(values.getShape()).subspan(1))
    addAxis([&](size_t) { return extent; }, extent);
  if (indices.size() != values.size() * shape.size())
    fail("the row splits do not cover the values");
  call.addIntegers(indices, Shape{values.size(), std::ssize(shape)});
  call.results.push_back(values.reshape({values.size()}));
  call.addIntegers(shape);
}

static void encodeAsVariants(Call &call) {
  const Tensor &values = call.inputs.back();
  auto splits = std::span(call.inputs).first(call.inputs.size() - 1);
  if (!call.get<int64_t>("batched_input")) {
    auto &parts = addVariant(call, {Variant::Kind::Ragged, {values}}).parts;
    parts.insert(parts.end(), splits.begin(), splits.end());
    return;
  }
  std::vector<Shape> nested = readNestedSplits(splits, values.dim(0));
  Tensor encoded = call.addZeros(
      {nested.empty() ? values.dim(0) : std::ssize(nested[0]) - 1});
  for (int64_t row = 0; Variant &variant : encoded.variants()) {
    std::vector<Shape> taken;
    Tensor own = takeRows(values, takeNested(nested, {row++}, taken));
    if (nested.empty())
      own = own.reshape({own.getShape().begin() + 1, own.getShape().end()});
    variant = {Variant::Kind::Ragged, {own}};
    for (size_t level = 1; level < taken.size(); ++level)
      variant.parts.push_back(Tensor::fromIntegers(
          splits[0].getDType(), {std::ssize(taken[level])}, taken[level]));
  }
}

/// Stacks the encoded tensors. The result's outer splits come from the shape of
/// the input, the next from each tensor's number of rows, and the rest from the
/// tensors' own splits.
static void decodeVariants(Call &call) {
  const Tensor &encoded = call.input(0);
  const TensorType &type = call.resultTypes.back();
  int64_t outputRank = std::ssize(call.resultTypes) - 1;
  int64_t ownRank = std::max<int64_t>(outputRank - encoded.getRank(), 0);
  std::vector<Shape> nested = makeUniformSplits(encoded.getShape());
  size_t first = nested.size();
  nested.resize(first + ownRank + 1, {0});
  std::vector<Tensor> values;
  for (Variant &variant : encoded.variants()) {
    const std::vector<Tensor> &parts =
        expectKind(variant, Variant::Kind::Ragged).parts;
    if (std::ssize(parts) != ownRank + 1)
      fail("a tensor has the ragged rank ", parts.size() - 1, ", not ",
           ownRank);
    Shape shape = parts[0].getShape();
    // Dense tensors are stacked, where ragged ones are joined.
    if (outputRank == 0 && encoded.getRank() > 0)
      shape.insert(shape.begin(), 1);
    values.push_back(parts[0].reshape(shape));
    if (encoded.getRank() == 0 && outputRank == 0) {
      call.results = values;
      return;
    }
    int64_t rows = ownRank > 0 ? parts[1].size() - 1 : shape.at(0);
    nested[first].push_back(nested[first].back() + rows);
    for (int64_t level = 1; level <= ownRank; ++level) {
      Shape own = parts[level].toIntegers(), &all = nested[first + level];
      for (int64_t base = all.back(), i = 1; i < std::ssize(own); ++i)
        all.push_back(base + own[i]);
    }
  }
  for (const Shape &splits : std::span(nested).last(outputRank))
    call.addIntegers(splits);
  Shape shape = values.empty() ? type.shape : values[0].getShape();
  std::ranges::replace(shape, kDynamic, 0);
  call.results.push_back(
      joinRows(values, type.dtype, {shape.begin() + 1, shape.end()}));
}

/// Takes splits and a number of values, and gives each value's row.
static void findRows(Call &call) {
  Shape splits = readSplits(call.input(0, 1), call.integer(1)), rows;
  if (splits.back() != call.integer(1))
    fail("the row splits do not cover the values");
  for (int64_t row = 0; row + 1 < std::ssize(splits); ++row)
    rows.resize(splits[row + 1], row);
  call.addIntegers(rows);
}

void dv::rt::addRaggedBuiltins(BuiltinTable &table) {
  table["ragged.plan_gather"] = planGather;
  table["ragged.rows"] = findRows;
  table["RaggedRange"] = makeRanges;
  table["RaggedTensorFromVariant"] = decodeVariants;
  table["RaggedTensorToSparse"] = convertToSparse;
  table["RaggedTensorToVariant"] = encodeAsVariants;
}
