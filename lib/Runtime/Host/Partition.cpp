// TensorFlow's ops that sort values or axes into groups by their data.

#include "BuiltinTable.h"
#include "Numeric.h"
#include "Strided.h"

#include <algorithm>
#include <array>

using namespace dv::rt;

/// `rows`, then the axes of `data` that follow those of `indices`.
static Shape getRowsShape(int64_t rows, const Tensor &data,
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

static void denseBincount(Call &call) {
  const Tensor &input = call.input(0), &weights = call.input(2);
  int64_t bins = call.input(1).toIntegers().at(0);
  bool binary = call.get<int64_t>("binary_output", 0);
  if (weights.size() != 0 && weights.getShape() != input.getShape())
    fail("the weights must be empty or have the input's shape");
  bool batched = input.getRank() == 2;
  Tensor result = Tensor::allocate(
      weights.getDType(), batched ? Shape{input.dim(0), bins} : Shape{bins});
  std::vector<int64_t> values = input.toIntegers();
  visitWide(weights.getDType(), [&]<typename T>(T) {
    std::vector<T> counts(result.size()), amounts = widen<T>(weights);
    for (int64_t i = 0; i < input.size(); ++i) {
      if (values[i] < 0)
        fail("cannot count the negative value ", values[i]);
      if (values[i] >= bins)
        continue;
      T &count = counts[(batched ? i / input.dim(1) * bins : 0) + values[i]];
      count = binary ? T(1) : add(count, amounts.empty() ? T(1) : amounts[i]);
    }
    narrow<T>(counts, result);
  });
  call.results = {result};
}

static void dynamicPartition(Call &call) {
  const Tensor &data = call.input(0), &partitions = call.input(1);
  std::vector<int64_t> groups = partitions.toIntegers();
  std::vector<int64_t> counts(call.resultTypes.size());
  for (int64_t group : groups) {
    if (group < 0 || group >= std::ssize(counts))
      fail("the partition ", group, " is not in [0, ", counts.size(), ")");
    ++counts[group];
  }
  for (int64_t &count : counts)
    call.results.push_back(
        Tensor::allocate(data.getDType(), getRowsShape(std::exchange(count, 0),
                                                       data, partitions)));
  int64_t width = countBetween(data, partitions.getRank(), data.getRank());
  for (int64_t i = 0; i < partitions.size(); ++i)
    copyElements(data, i * width, call.results[groups[i]],
                 counts[groups[i]]++ * width, width);
}

static void dynamicStitch(Call &call) {
  size_t parts = call.inputs.size() / 2;
  std::vector<std::vector<int64_t>> indices;
  int64_t rows = 0;
  for (size_t part = 0; part < parts; ++part)
    for (int64_t row : indices.emplace_back(call.input(part).toIntegers())) {
      if (row < 0)
        fail("the index ", row, " is negative");
      rows = std::max(rows, row + 1);
    }
  Shape shape = getRowsShape(rows, call.input(parts), call.input(0));
  Tensor result = Tensor::zeros(call.input(parts).getDType(), shape);
  int64_t width = countBetween(result, 1, result.getRank());
  for (size_t part = 0; part < parts; ++part) {
    const Tensor &data = call.input(parts + part);
    if (getRowsShape(rows, data, call.input(part)) != shape)
      fail("the parts have rows of different shapes");
    for (int64_t i = 0; i < std::ssize(indices[part]); ++i)
      copyElements(data, i * width, result, indices[part][i] * width, width);
  }
  call.results = {result};
}

/// The axes along which each of two shapes is repeated when they broadcast.
static void broadcastGradientArgs(Call &call) {
  std::array shapes = {call.input(0).toIntegers(), call.input(1).toIntegers()};
  bool same = shapes[0] == shapes[1];
  size_t rank = std::max(shapes[0].size(), shapes[1].size());
  for (Shape &shape : shapes)
    shape.insert(shape.begin(), rank - shape.size(), 1);
  for (const Shape &shape : shapes) {
    Shape axes;
    for (size_t axis = 0; axis < rank && !same; ++axis) {
      int64_t a = shapes[0][axis], b = shapes[1][axis];
      if (a != b && a != 1 && b != 1)
        fail("the extents ", a, " and ", b, " cannot be broadcast together");
      if (shape[axis] == 1)
        axes.push_back(static_cast<int64_t>(axis));
    }
    call.results.push_back(Tensor::fromIntegers(call.input(0).getDType(),
                                                {std::ssize(axes)}, axes));
  }
}

void dv::rt::addPartitionBuiltins(BuiltinTable &table) {
  table["BroadcastGradientArgs"] = broadcastGradientArgs;
  table["DenseBincount"] = denseBincount;
  table["DynamicPartition"] = dynamicPartition;
  table["DynamicStitch"] = dynamicStitch;
  table["ParallelDynamicStitch"] = dynamicStitch;
}
