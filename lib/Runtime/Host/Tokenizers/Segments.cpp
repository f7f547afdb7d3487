// TensorFlow Text's ops on rows of tokens: trimming segments to a common
// budget, and joining n-grams.

#include "BuiltinTable.h"
#include "Host/Ragged.h"
#include "Strided.h"

#include <algorithm>

using namespace dv::rt;

/// How many items each segment keeps, if they take turns to claim one. A budget
/// of 7 for the lengths [5, 2, 4] gives [3, 2, 2].
static Shape allocateRoundRobin(int64_t budget, const Shape &lengths) {
  Shape sorted = lengths;
  std::ranges::sort(sorted);
  // Short segments fit whole, and the others get `quota` or one more.
  int64_t quota = INT64_MAX, left = std::ssize(sorted);
  for (int64_t length : sorted) {
    if (length > budget / left) {
      quota = budget / left;
      budget %= left;
      break;
    }
    budget -= length;
    --left;
  }
  Shape kept;
  for (int64_t length : lengths) {
    kept.push_back(std::min(length, quota));
    if (length > quota && budget > 0) {
      ++kept.back();
      --budget;
    }
  }
  return kept;
}

namespace {

struct TrimmedSegment {
  const Tensor &values;
  Shape splits, newSplits = {0};

  size_t countRows() const { return splits.size() - 1; }
  int64_t countKept(size_t row) const {
    return newSplits[row + 1] - newSplits[row];
  }
};

} // namespace

/// The inputs are the budget, each segment's values, and then their splits.
static std::vector<TrimmedSegment> trimSegments(const Call &call) {
  int64_t budget = call.integer(0);
  if (budget < 0)
    fail("cannot trim to the length ", budget);
  size_t count = call.inputs.size() / 2;
  std::vector<TrimmedSegment> segments;
  for (size_t i = 0; i < count; ++i) {
    const Tensor &values = call.input(1 + i, 1);
    segments.push_back(
        {values, readSplits(call.input(1 + count + i, 1), values.size())});
    if (segments[i].countRows() != segments[0].countRows())
      fail("the segments have ", segments[0].countRows(), " and ",
           segments[i].countRows(), " rows");
  }
  Shape lengths(count);
  for (size_t row = 0; count > 0 && row < segments[0].countRows(); ++row) {
    for (size_t i = 0; i < count; ++i)
      lengths[i] = segments[i].splits[row + 1] - segments[i].splits[row];
    Shape kept = allocateRoundRobin(budget, lengths);
    for (size_t i = 0; i < count; ++i)
      segments[i].newSplits.push_back(segments[i].newSplits.back() + kept[i]);
  }
  return segments;
}

static void trimRoundRobin(Call &call) {
  std::vector<TrimmedSegment> segments = trimSegments(call);
  for (const TrimmedSegment &segment : segments) {
    Tensor kept = call.results.emplace_back(Tensor::allocate(
        segment.values.getDType(), {segment.newSplits.back()}));
    for (size_t row = 0; row < segment.countRows(); ++row)
      copyElements(segment.values, segment.splits[row], kept,
                   segment.newSplits[row], segment.countKept(row));
  }
  for (const TrimmedSegment &segment : segments)
    call.addIntegers(segment.newSplits);
}

static void maskRoundRobin(Call &call) {
  for (const TrimmedSegment &segment : trimSegments(call)) {
    Shape mask(segment.splits.back());
    for (size_t row = 0; row < segment.countRows(); ++row)
      std::fill_n(mask.begin() + segment.splits[row], segment.countKept(row),
                  1);
    call.addIntegers(mask);
  }
}

/// Along the last axis. A ragged input is followed by its splits, from the
/// outermost.
static void joinNgrams(Call &call) {
  auto width = call.get<int64_t>("width");
  auto separator = call.get<std::string>("string_separator");
  const Tensor &input = call.input(0);
  if (width < 1 || input.getRank() == 0)
    fail("n-grams need a width and a rank of 1 or more");
  std::span<std::string> tokens = input.strings();
  std::vector<std::string> grams;
  auto joinRow = [&](int64_t start, int64_t end) {
    for (; end - start >= width; ++start) {
      std::string &gram = grams.emplace_back(tokens[start]);
      for (int64_t i = 1; i < width; ++i)
        gram.append(separator).append(tokens[start + i]);
    }
  };

  if (call.inputs.size() == 1) {
    Shape shape = input.getShape();
    for (int64_t start = 0; start < input.size(); start += shape.back())
      joinRow(start, start + shape.back());
    shape.back() = std::max<int64_t>(shape.back() - width + 1, 0);
    return call.addStrings(std::move(grams), shape);
  }
  Shape splits = readSplits(call.inputs.back(), input.size()), newSplits = {0};
  for (size_t row = 0; row + 1 < splits.size(); ++row) {
    joinRow(splits[row], splits[row + 1]);
    newSplits.push_back(std::ssize(grams));
  }
  call.addStrings(std::move(grams));
  for (size_t i = 1; i + 1 < call.inputs.size(); ++i)
    call.addIntegers(call.integers(i, 1));
  call.addIntegers(newSplits);
}

void dv::rt::addSegmentBuiltins(BuiltinTable &table) {
  table["TFText>NgramsStringJoin"] = joinNgrams;
  table["TFText>RoundRobinGenerateMasks"] = maskRoundRobin;
  table["TFText>RoundRobinTrim"] = trimRoundRobin;
}
