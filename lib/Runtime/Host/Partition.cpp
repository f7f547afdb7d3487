// TensorFlow's ops that sort values or axes into groups by their data.

#include "BuiltinTable.h"
#include "Numeric.h"
#include "Strided.h"

#include <algorithm>
#include <array>
#include <memory_resource>
#include <unordered_set>

using namespace dv::rt;

/// The offsets of the elements that are not zero.
template <typename T>
static Shape findNonzeroOffsets(std::span<const T> values) {
  // With no branch, an even mix of both kinds is as fast as any other.
  Shape offsets(values.size() + 1);
  size_t count = 0;
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    offsets[count] = i;
    count += values[i] != T{};
  }
  offsets.resize(count);
  return offsets;
}

static void findNonzero(Call &call) {
  const Tensor &input = call.input(0);
  Shape offsets = input.getDType() == DType::Bool
                      ? findNonzeroOffsets<uint8_t>(input.values<uint8_t>())
                      : findNonzeroOffsets<Complex>(widen<Complex>(input));
  int64_t rank = input.getRank();
  Shape positions(offsets.size() * rank);
  for (int64_t i = 0; i < std::ssize(offsets) && rank > 0; ++i) {
    int64_t rest = offsets[i];
    for (int64_t axis = rank - 1; axis > 0; --axis) {
      positions[i * rank + axis] = rest % input.dim(axis);
      rest /= input.dim(axis);
    }
    positions[i * rank] = rest;
  }
  call.addIntegers(positions, Shape{std::ssize(offsets), rank});
}

/// Rows that are equal get equal keys; one with a NaN equals nothing.
static std::string getKey(const Tensor &tensor, int64_t row) {
  int64_t width = countBetween(tensor, 1, tensor.getRank());
  std::string key;
  for (int64_t i = row * width; i < (row + 1) * width; ++i) {
    double real = 1;
    if (isFloat(tensor.getDType()))
      widen<double>(tensor, {&real, 1}, i);
    if (std::isnan(real))
      return join("nan", row);
    // -0.0 equals 0.0, although their bytes differ.
    std::string_view bytes = real == 0 ? "" : getElementBytes(tensor, i);
    key.append(std::to_string(bytes.size())).append(":").append(bytes);
  }
  return key;
}

template <typename Key, typename KeyOfRow>
static void groupRows(Call &call, KeyOfRow getKeyOfRow) {
  const Tensor &input = call.input(0);
  std::pmr::monotonic_buffer_resource nodes;
  std::pmr::unordered_map<Key, int64_t> numbers(input.dim(0), &nodes);
  Shape firsts, indices, counts;
  for (int64_t row = 0; row < input.dim(0); ++row) {
    auto [entry, isNew] = numbers.try_emplace(getKeyOfRow(row), firsts.size());
    if (isNew) {
      firsts.push_back(row);
      counts.push_back(0);
    }
    indices.push_back(entry->second);
    ++counts[entry->second];
  }
  call.results = {takeRows(input, firsts)};
  call.addIntegers(indices);
  if (call.resultTypes.size() > 2)
    call.addIntegers(counts);
}

/// Works on rows; the rule has moved the axis to the front.
static void findUnique(Call &call) {
  const Tensor &input = call.input(0);
  DType dtype = input.getDType();
  if (input.size() != input.dim(0) || isFloat(dtype) || isComplex(dtype))
    return groupRows<std::string>(
        call, [&](int64_t row) { return getKey(input, row); });
  if (dtype == DType::String)
    return groupRows<std::string_view>(
        call, [&](int64_t row) { return getElementBytes(input, row); });
  std::vector<uint64_t> values = widen<uint64_t>(input);
  groupRows<uint64_t>(call, [&](int64_t row) { return values[row]; });
}

static void subtractLists(Call &call) {
  const Tensor &x = call.input(0, 1), &y = call.input(1, 1);
  std::unordered_set<std::string> removed;
  for (int64_t i = 0; i < y.size(); ++i)
    if (std::string key = getKey(y, i); !key.starts_with("nan"))
      removed.insert(std::move(key));
  Shape kept;
  for (int64_t i = 0; i < x.size(); ++i)
    if (!removed.contains(getKey(x, i)))
      kept.push_back(i);
  call.results = {takeRows(x, kept)};
  call.addIntegers(kept);
}

template <bool IsUpper>
static void search(Call &call) {
  const Tensor &sorted = call.input(0, 2), &wanted = call.input(1, 2);
  if (sorted.dim(0) != wanted.dim(0))
    fail("the sorted inputs and the values differ in their rows");
  Shape places;
  auto searchAs = [&]<typename T>(T) {
    std::vector<T> row(sorted.dim(1)), values(wanted.dim(1));
    for (int64_t i = 0; i < sorted.dim(0); ++i) {
      widen<T>(sorted, row, i * sorted.dim(1));
      widen<T>(wanted, values, i * wanted.dim(1));
      for (T value : values)
        places.push_back((IsUpper ? std::ranges::upper_bound(row, value)
                                  : std::ranges::lower_bound(row, value)) -
                         row.begin());
    }
  };
  visitOrdered(sorted.getDType(), searchAs);
  call.addIntegers(places, wanted.getShape());
}

static void dynamicPartition(Call &call) {
  const Tensor &data = call.input(0), &partitions = call.input(1);
  std::vector<int64_t> groups = partitions.toIntegers();
  std::vector<int64_t> counts(call.resultTypes.size());
  for (int64_t group : groups) {
    checkIndex(group, std::ssize(counts), "partition");
    ++counts[group];
  }
  for (int64_t count : counts)
    call.results.push_back(Tensor::allocate(
        data.getDType(), getRowsShape(count, data, partitions)));
  std::vector<int64_t> filled(counts.size());
  int64_t width = countBetween(data, partitions.getRank(), data.getRank());
  for (int64_t i = 0; i < partitions.size(); ++i)
    copyElements(data, i * width, call.results[groups[i]],
                 filled[groups[i]]++ * width, width);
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
  table["ListDiff"] = subtractLists;
  table["LowerBound"] = search<false>;
  table["UpperBound"] = search<true>;
  table["Unique"] = findUnique;
  table["Where"] = findNonzero;
  table["DynamicPartition"] = dynamicPartition;
  table["DynamicStitch"] = dynamicStitch;
  table["ParallelDynamicStitch"] = dynamicStitch;
}
