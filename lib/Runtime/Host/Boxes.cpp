// Non-maximum suppression. It computes in float32, as TensorFlow does, so that
// an overlap on the threshold falls on the same side.

#include "BuiltinTable.h"
#include "Host/Scratch.h"
#include "Numeric.h"

#include <algorithm>
#include <array>
#include <functional>

using namespace dv::rt;

namespace {

using Box = std::array<float, 4>;

struct Detection {
  float score;
  int64_t label;
  Box box;
};

struct Candidate {
  int64_t index;
  float score;
  /// How many of the kept boxes have already decayed its score.
  size_t compared = 0;
};

/// Greedy NMS, or with a positive `sigma`, Soft-NMS with Gaussian decay.
struct Suppression {
  using Overlap = std::function<float(int64_t, int64_t)>;

  /// The boxes that survive, best first.
  std::vector<Candidate> select(std::span<const double> scores,
                                const Overlap &getOverlap) const {
    if (limit < 0 || sigma < 0)
      fail("the size and the sigma must not be negative");
    std::vector<Candidate> left, kept;
    for (int64_t i = 0; i < std::ssize(scores); ++i)
      if (auto score = static_cast<float>(scores[i]); score > minScore)
        left.push_back({i, score});
    // A box is compared with the kept ones only when it reaches the top of the
    // heap. It goes back in if that lowers its score.
    std::ranges::make_heap(left, isWorse);
    while (!left.empty() && std::ssize(kept) < limit) {
      std::ranges::pop_heap(left, isWorse);
      Candidate best = left.back();
      left.pop_back();
      float score = decayScore(best, kept, getOverlap);
      if (score == best.score) {
        kept.push_back(best);
      } else if (score > minScore) {
        left.push_back({best.index, score, kept.size()});
        std::ranges::push_heap(left, isWorse);
      }
    }
    return kept;
  }

  /// NaN if it is suppressed.
  float decayScore(const Candidate &box, std::span<const Candidate> kept,
                   const Overlap &getOverlap) const {
    float score = box.score;
    for (const Candidate &better : kept.subspan(box.compared)) {
      float overlap = getOverlap(box.index, better.index);
      if (sigma > 0)
        score *= std::exp(-0.5F / sigma * overlap * overlap);
      else if (overlap > maxOverlap)
        return NAN;
    }
    return score;
  }

  static bool isWorse(const Candidate &a, const Candidate &b) {
    return a.score < b.score || (a.score == b.score && a.index > b.index);
  }

  int64_t limit;
  float maxOverlap, minScore = -INFINITY, sigma = 0;
};

} // namespace

static std::vector<Box> readBoxes(const Tensor &tensor) {
  if (tensor.getShape().back() != 4)
    fail("a box has 4 coordinates, not ", tensor.getShape().back());
  std::vector<Box> boxes(tensor.size() / 4);
  for (size_t i = 0; double value : widen<double>(tensor)) {
    boxes[i / 4][i % 4] = static_cast<float>(value);
    ++i;
  }
  return boxes;
}

/// The intersection over the union. A box may name either pair of corners.
static float computeIou(const Box &a, const Box &b) {
  float areaOfA = 1, areaOfB = 1, intersection = 1;
  for (size_t axis : {0, 1}) {
    auto [lowA, highA] = std::minmax(a[axis], a[axis + 2]);
    auto [lowB, highB] = std::minmax(b[axis], b[axis + 2]);
    areaOfA *= highA - lowA;
    areaOfB *= highB - lowB;
    intersection *=
        std::max(std::min(highA, highB) - std::max(lowA, lowB), 0.0F);
  }
  if (areaOfA <= 0 || areaOfB <= 0)
    return 0;
  return intersection / (areaOfA + areaOfB - intersection);
}

static float readThreshold(double threshold) {
  if (!(threshold >= 0 && threshold <= 1))
    fail("the overlap threshold must be in [0, 1]");
  return static_cast<float>(threshold);
}

/// Each version of the op adds an input, and the last two a result.
static void suppress(Call &call) {
  std::vector<Box> boxes = readBoxes(call.input(0, 2));
  std::vector<double> scores = widen<double>(call.input(1, 1));
  if (boxes.size() != scores.size())
    fail("there are ", boxes.size(), " boxes and ", scores.size(), " scores");
  size_t count = call.inputs.size();
  Suppression rule{call.integer(2),
                   readThreshold(count > 3
                                     ? call.real(3)
                                     : call.get<double>("iou_threshold", 0.5))};
  if (count > 4)
    rule.minScore = static_cast<float>(call.real(4));
  if (count > 5)
    rule.sigma = static_cast<float>(call.real(5));
  Shape indices;
  std::vector<double> newScores;
  for (auto [index, score, compared] :
       rule.select(scores, [&](int64_t a, int64_t b) {
         return computeIou(boxes[a], boxes[b]);
       })) {
    indices.push_back(index);
    newScores.push_back(score);
  }
  Shape valid = {std::ssize(indices)};
  if (call.get<int64_t>("pad_to_max_output_size", 0)) {
    checkScratchSize<Candidate>(rule.limit);
    indices.resize(rule.limit);
    newScores.resize(rule.limit);
  }
  call.addIntegers(indices);
  if (call.resultTypes.size() == 3)
    call.addReals(newScores);
  if (call.resultTypes.size() > 1)
    call.addIntegers(valid, Shape());
}

static void suppressByOverlaps(Call &call) {
  std::vector<double> overlaps = widen<double>(call.input(0)),
                      scores = widen<double>(call.input(1, 1));
  int64_t count = std::ssize(scores);
  if (call.input(0).getShape() != Shape{count, count})
    fail("the overlaps need a row and a column for each score");
  Suppression rule{call.integer(2), static_cast<float>(call.real(3)),
                   static_cast<float>(call.real(4))};
  Shape indices;
  for (Candidate kept : rule.select(scores, [&](int64_t a, int64_t b) {
         return static_cast<float>(overlaps[a * count + b]);
       }))
    indices.push_back(kept.index);
  call.addIntegers(indices);
}

static void suppressByClass(Call &call) {
  const Tensor &boxTensor = call.input(0, 4), &scoreTensor = call.input(1, 3);
  int64_t images = scoreTensor.dim(0), count = scoreTensor.dim(1),
          classes = scoreTensor.dim(2), perBox = boxTensor.dim(2);
  if (boxTensor.dim(0) != images || boxTensor.dim(1) != count ||
      (perBox != 1 && perBox != classes))
    fail("boxes of shape ", toString(boxTensor.getShape()),
         " do not fit scores of shape ", toString(scoreTensor.getShape()));
  Suppression rule{call.integer(2), readThreshold(call.real(4)),
                   static_cast<float>(call.real(5))};
  int64_t size = call.integer(3);
  if (size < 1 || rule.limit < 1)
    fail("the output sizes must be positive");
  if (call.get<int64_t>("pad_per_class", 0))
    size = std::min(size, rule.limit * classes);
  checkScratchSize<Detection>(countElements(Shape{images, size}));
  bool clips = call.get<int64_t>("clip_boxes", 1);
  std::vector<Box> boxes = readBoxes(boxTensor);
  std::vector<double> scores = widen<double>(scoreTensor), column(count),
                      corners, bestScores, labels;
  Shape valid;
  for (int64_t image = 0; image < images; ++image) {
    std::vector<Detection> found;
    for (int64_t label = 0; label < classes; ++label) {
      auto getBox = [&](int64_t i) {
        return boxes[(image * count + i) * perBox + label % perBox];
      };
      for (int64_t i = 0; i < count; ++i)
        column[i] = scores[(image * count + i) * classes + label];
      for (auto [index, score, compared] :
           rule.select(column, [&](int64_t a, int64_t b) {
             return computeIou(getBox(a), getBox(b));
           }))
        found.push_back({score, label, getBox(index)});
    }
    std::ranges::stable_sort(found, std::greater(), &Detection::score);
    valid.push_back(std::min(size, std::ssize(found)));
    found.resize(size);
    for (const auto &[score, label, box] : found) {
      for (float corner : box)
        corners.push_back(clips ? std::clamp(corner, 0.0F, 1.0F) : corner);
      bestScores.push_back(score);
      labels.push_back(static_cast<double>(label));
    }
  }
  call.addReals(corners, Shape{images, size, 4});
  call.addReals(bestScores, Shape{images, size});
  call.addReals(labels, Shape{images, size});
  call.addIntegers(valid);
}

void dv::rt::addBoxBuiltins(BuiltinTable &table) {
  table["CombinedNonMaxSuppression"] = suppressByClass;
  for (const char *name :
       {"NonMaxSuppression", "NonMaxSuppressionV2", "NonMaxSuppressionV3",
        "NonMaxSuppressionV4", "NonMaxSuppressionV5"})
    table[name] = suppress;
  table["NonMaxSuppressionWithOverlaps"] = suppressByOverlaps;
}
