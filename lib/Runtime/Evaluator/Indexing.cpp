// Evaluates the `core` ops whose positions come from a tensor.

#include "BuiltinTable.h"
#include "Evaluator/ScalarFunctions.h"
#include "Strided.h"

#include <algorithm>

using namespace dv::rt;

static std::vector<int64_t> readPositions(const Tensor &tensor,
                                          int64_t extent) {
  std::vector<int64_t> positions = tensor.toIntegers();
  for (int64_t position : positions)
    checkIndex(position, extent);
  return positions;
}

static void evaluateGather(Call &call) {
  const Tensor &input = call.input(0), &indices = call.input(1);
  auto axis = call.get<int64_t>("axis");
  auto batchRank = call.get<int64_t>("batch_rank");
  Tensor result = call.allocateResult();
  if (result.size() == 0)
    return;
  int64_t extent = input.dim(axis);
  std::vector<int64_t> positions = readPositions(indices, extent);
  int64_t rowsPerBatch = countBetween(input, batchRank, axis);
  int64_t perBatch = countBetween(indices, batchRank, indices.getRank());
  int64_t inner = countBetween(input, axis + 1, input.getRank());
  int64_t rows = countBetween(input, 0, axis);
  for (int64_t row = 0; row < rows; ++row)
    for (int64_t i = 0; i < perBatch; ++i) {
      int64_t position = positions.at(row / rowsPerBatch * perBatch + i);
      copyElements(input, (row * extent + position) * inner, result,
                   (row * perBatch + i) * inner, inner);
    }
}

static void evaluateScatter(Call &call) {
  const Tensor &updates = call.input(2);
  // Every check comes before the first write, which may be in place.
  std::vector<int64_t> positions =
      readPositions(call.input(1), call.input(0).dim(0));
  int64_t inner = countBetween(call.input(0), 1, call.input(0).getRank());
  auto fn = call.get<std::string>("fn", "");
  if (fn.empty()) {
    Tensor result = call.reuseInput();
    for (int64_t i = 0; i < std::ssize(positions); ++i)
      copyElements(updates, i * inner, result, positions[i] * inner, inner);
    return;
  }
  visitWide(updates.getDType(), [&]<typename T>(T zero) {
    ScalarFunction<T> apply = findScalarFunction<T>(fn);
    std::vector<T> values = widen<T>(updates), row(inner);
    if (values.size() != positions.size() * inner)
      fail("the updates do not match the indices");
    if (std::is_integral_v<T> && fn == "div" &&
        std::ranges::count(values, zero))
      fail("integer division by zero");
    Tensor result = call.reuseInput();
    for (int64_t i = 0; i < std::ssize(positions); ++i) {
      widen<T>(result, row, positions[i] * inner);
      for (int64_t j = 0; j < inner; ++j)
        row[j] = apply(row[j], values[i * inner + j]);
      narrow<T>(row, result, positions[i] * inner);
    }
  });
}

static void evaluateSort(Call &call) {
  const Tensor &input = call.input(0);
  Tensor result = call.allocateResult();
  int64_t length = input.getShape().back(), kept = result.getShape().back();
  bool descending = call.get<int64_t>("descending");
  if (kept > length)
    fail("cannot keep ", kept, " of ", length, " elements");
  visitOrdered(input.getDType(), [&]<typename T>(T) {
    using Item = std::pair<T, int64_t>;
    auto isLess = [](T a, T b) {
      return a < b || (std::isnan(b) && !std::isnan(a));
    };
    auto precedes = [&](const Item &a, const Item &b) {
      return descending ? isLess(b.first, a.first) : isLess(a.first, b.first);
    };
    auto precedesOrIsEarlier = [&](const Item &a, const Item &b) {
      return a.second < b.second ? !precedes(b, a) : precedes(a, b);
    };
    std::vector<T> row(length);
    std::vector<Item> items(length);
    std::vector<int64_t> order(kept);
    for (int64_t start = 0; start < result.size(); start += kept) {
      widen<T>(input, row, start / kept * length);
      for (int64_t i = 0; i < length; ++i)
        items[i] = {row[i], i};
      // A heap is the faster only while it is small.
      if (kept < length / 8)
        std::ranges::partial_sort(items, items.begin() + kept,
                                  precedesOrIsEarlier);
      else
        std::ranges::stable_sort(items, precedes);
      for (int64_t i = 0; i < kept; ++i)
        order[i] = items[i].second;
      narrow<int64_t>(order, result, start);
    }
  });
}

void dv::rt::addIndexingBuiltins(BuiltinTable &table) {
  table["core.sort"] = evaluateSort;
  table["core.gather"] = evaluateGather;
  table["core.scatter"] = evaluateScatter;
}
