// Evaluates the `core` ops that combine many elements into each result.

#include "BuiltinTable.h"
#include "Evaluator/ScalarFunctions.h"
#include "Strided.h"

#include <algorithm>
#include <numeric>

using namespace dv::rt;

namespace {

/// Where a sliding window stands on a channels-last input.
class Window {
public:
  Window(const Call &call, Shape sizes)
      : input(call.input(0)), sizes(std::move(sizes)),
        strides(call.get<Shape>("strides")),
        dilations(call.get<Shape>("dilations", Shape(strides.size(), 1))),
        lows(call.indices) {}

  /// Calls `visit(output pixel, tap, input pixel)` for every tap of every
  /// window. The input pixel is -1 in the padding.
  template <typename Visitor>
  void forEachTap(const Shape &resultShape, Visitor &&visit) const {
    int64_t pixel = 0;
    forEachPosition(std::span(resultShape).first(sizes.size() + 1),
                    [&](const Shape &position) {
                      int64_t tap = 0;
                      forEachPosition(sizes, [&](const Shape &offset) {
                        visit(pixel, tap++, locate(position, offset));
                      });
                      ++pixel;
                    });
  }

private:
  int64_t locate(const Shape &position, const Shape &offset) const {
    int64_t pixel = position[0];
    for (int64_t axis = 0; axis < std::ssize(sizes); ++axis) {
      int64_t at = position[axis + 1] * strides.at(axis) +
                   offset[axis] * dilations.at(axis) - lows.at(axis);
      if (at < 0 || at >= input.dim(axis + 1))
        return -1;
      pixel = pixel * input.dim(axis + 1) + at;
    }
    return pixel;
  }

  const Tensor &input;
  Shape sizes, strides, dilations, lows;
};

} // namespace

static void evaluateReduce(Call &call) {
  const Tensor &input = call.input(0);
  Tensor result = call.allocateResult();
  Shape strides = View(result).strides;
  for (int64_t axis : call.get<Shape>("axes"))
    strides.insert(strides.begin() + axis, 0);
  visitWide(input.getDType(), [&]<typename T>(T) {
    auto apply = findScalarFunction<T>(call.get<std::string>("fn"));
    std::vector<T> values = widen<T>(input);
    std::vector<T> totals(result.size(), widen<T>(call.input(1)).at(0));
    auto value = values.begin();
    forEachPosition(input.getShape(), [&](const Shape &position) {
      T &total = totals.at(std::inner_product(position.begin(), position.end(),
                                              strides.begin(), int64_t{0}));
      total = apply(total, *value++);
    });
    narrow<T>(totals, result);
  });
}

static void evaluateScan(Call &call) {
  const Tensor &input = call.input(0);
  Tensor result = call.allocateResult();
  auto axis = call.get<int64_t>("axis");
  bool exclusive = call.get<int64_t>("exclusive");
  bool reverse = call.get<int64_t>("reverse");
  int64_t extent = input.dim(axis);
  int64_t inner = countBetween(input, axis + 1, input.getRank());
  int64_t lanes = extent == 0 ? 0 : input.size() / extent;
  visitWide(input.getDType(), [&]<typename T>(T) {
    auto apply = findScalarFunction<T>(call.get<std::string>("fn"));
    std::vector<T> values = widen<T>(input);
    T initial = widen<T>(call.input(1)).at(0);
    for (int64_t lane = 0; lane < lanes; ++lane) {
      T total = initial;
      for (int64_t step = 0; step < extent; ++step) {
        int64_t at = reverse ? extent - 1 - step : step;
        T &value = values[(lane / inner * extent + at) * inner + lane % inner];
        T before = std::exchange(total, apply(total, value));
        value = exclusive ? before : total;
      }
    }
    narrow<T>(values, result);
  });
}

static void evaluateDot(Call &call) {
  Tensor result = call.allocateResult();
  if (result.size() == 0)
    return;
  int64_t rank = result.getRank();
  int64_t rows = result.dim(rank - 2), columns = result.dim(rank - 1);
  int64_t inner = call.input(0).dim(rank - 1);
  visitWide(result.getDType(), [&]<typename T>(T) {
    std::vector<T> a(inner), b(inner * columns), sums(columns);
    for (int64_t row = 0; row < result.size() / columns; ++row) {
      if (row % rows == 0)
        widen<T>(call.input(1), b, row / rows * inner * columns);
      widen<T>(call.input(0), a, row * inner);
      std::ranges::fill(sums, T{});
      for (int64_t k = 0; k < inner; ++k)
        for (int64_t n = 0; n < columns; ++n)
          sums[n] = add(sums[n], multiply(a[k], b[k * columns + n]));
      narrow<T>(sums, result, row * columns);
    }
  });
}

static void evaluateConv(Call &call) {
  const Tensor &input = call.input(0), &filter = call.input(1);
  Tensor result = call.allocateResult();
  if (result.size() == 0)
    return;
  int64_t rank = result.getRank();
  auto groups = call.get<int64_t>("groups");
  int64_t groupInputs = filter.dim(rank - 2), outputs = filter.dim(rank - 1);
  int64_t groupOutputs = outputs / groups;
  Window window(call, {filter.getShape().begin(), filter.getShape().end() - 2});
  visitWide(result.getDType(), [&]<typename T>(T) {
    std::vector<T> weights = widen<T>(filter), sums(result.size());
    std::vector<T> channels(groupInputs * groups);
    window.forEachTap(result.getShape(), [&](int64_t pixel, int64_t tap,
                                             int64_t source) {
      if (source < 0)
        std::ranges::fill(channels, T{});
      else
        widen<T>(input, channels, source * groupInputs * groups);
      T *sum = &sums[pixel * outputs];
      for (int64_t c = 0; c < groupInputs * groups; ++c) {
        const T *row =
            &weights[(tap * groupInputs + c % groupInputs) * outputs];
        for (int64_t n = c / groupInputs * groupOutputs, end = n + groupOutputs;
             n < end; ++n)
          sum[n] = add(sum[n], multiply(channels[c], row[n]));
      }
    });
    narrow<T>(sums, result);
  });
}

static void evaluatePool(Call &call) {
  Tensor result = call.allocateResult();
  int64_t channelCount = result.getShape().back();
  Window window(call, call.get<Shape>("window"));
  visitWide(result.getDType(), [&]<typename T>(T) {
    auto apply = findScalarFunction<T>(call.get<std::string>("fn"));
    std::vector<T> totals(result.size(), widen<T>(call.input(1)).at(0));
    std::vector<T> channels(channelCount);
    window.forEachTap(
        result.getShape(), [&](int64_t pixel, int64_t, int64_t source) {
          if (source < 0)
            return;
          widen<T>(call.input(0), channels, source * channelCount);
          for (int64_t c = 0; c < channelCount; ++c)
            totals[pixel * channelCount + c] =
                apply(totals[pixel * channelCount + c], channels[c]);
        });
    narrow<T>(totals, result);
  });
}

void dv::rt::addReductionBuiltins(BuiltinTable &table) {
  table["core.reduce"] = evaluateReduce;
  table["core.scan"] = evaluateScan;
  table["core.dot"] = evaluateDot;
  table["core.conv"] = evaluateConv;
  table["core.pool"] = evaluatePool;
}
