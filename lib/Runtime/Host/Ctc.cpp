// Decoders for connectionist temporal classification.
//
// Each time step has a logit for each label and for a blank. An alignment takes
// one from each step, and is read by merging repeats and then dropping blanks:
//
//   a a - a b b   =>   a a b
//
// The greedy decoder reads the best alignment. Prefix beam search sums over all
// the alignments that read the same.

#include "BuiltinTable.h"
#include "Numeric.h"
#include "Strided.h"

#include <algorithm>
#include <deque>

using namespace dv::rt;

using Logits = std::vector<double>;

/// Each sequence's steps.
static std::vector<std::vector<Logits>> readSequences(const Call &call) {
  const Tensor &logits = call.input(0, 3);
  Shape lengths = call.integers(1, 1);
  if (std::ssize(lengths) != logits.dim(1) || logits.dim(2) == 0)
    fail(lengths.size(), " lengths do not fit logits of shape ",
         toString(logits.getShape()));
  std::vector<std::vector<Logits>> sequences(lengths.size());
  for (int64_t i = 0; i < logits.dim(1); ++i) {
    if (lengths[i] > logits.dim(0))
      fail("the length ", lengths[i], " exceeds ", logits.dim(0), " steps");
    for (int64_t step = 0; step < lengths[i]; ++step)
      widen<double>(logits, sequences[i].emplace_back(logits.dim(2)),
                    (step * logits.dim(1) + i) * logits.dim(2));
  }
  return sequences;
}

/// Gives each path's labels as a sparse matrix with a row for each sequence.
static void addPaths(Call &call, const std::vector<std::vector<Shape>> &paths) {
  call.results.resize(3 * paths.size());
  for (size_t path = 0; path < paths.size(); ++path) {
    Shape indices, values, shape = {0, 0};
    for (const Shape &labels : paths[path]) {
      for (int64_t i = 0; i < std::ssize(labels); ++i)
        indices.insert(indices.end(), {shape[0], i});
      values.insert(values.end(), labels.begin(), labels.end());
      shape = {shape[0] + 1, std::max(shape[1], std::ssize(labels))};
    }
    call.results[path] =
        Tensor::fromIntegers(DType::I64, {std::ssize(values), 2}, indices);
    call.results[paths.size() + path] =
        Tensor::fromIntegers(DType::I64, {std::ssize(values)}, values);
    call.results[2 * paths.size() + path] =
        Tensor::fromIntegers(DType::I64, {2}, shape);
  }
}

static void decodeGreedily(Call &call) {
  auto sequences = readSequences(call);
  int64_t classes = call.input(0).dim(2),
          blank = call.get<int64_t>("blank_index", -1);
  if (blank < 0)
    blank += classes;
  checkIndex(blank, classes, "blank");
  std::vector<Shape> path;
  std::vector<double> costs;
  for (const std::vector<Logits> &steps : sequences) {
    Shape &labels = path.emplace_back();
    double &cost = costs.emplace_back();
    for (const Logits &logits : steps) {
      labels.push_back(std::ranges::max_element(logits) - logits.begin());
      cost -= logits[labels.back()];
    }
    if (call.get<int64_t>("merge_repeated", 0))
      labels.erase(std::unique(labels.begin(), labels.end()), labels.end());
    std::erase(labels, blank);
  }
  addPaths(call, {path});
  call.addReals(costs, Shape{std::ssize(costs), 1});
}

static constexpr double kLogZero = -std::numeric_limits<double>::infinity();

static double logAddExp(double a, double b) {
  if (a == kLogZero)
    return b;
  return std::max(a, b) + std::log1p(std::exp(-std::abs(a - b)));
}

namespace {

/// The log probabilities of a prefix: ending in a blank, in its label, and
/// both.
struct LogProbs {
  double blank = kLogZero, label = kLogZero, total = kLogZero;
};

struct Prefix {
  /// The log probability of reaching a longer prefix that ends in `next`. A
  /// repeated label needs a blank in between.
  double getStart(int64_t next) const {
    return next == label ? old.blank : old.total;
  }

  int64_t label = -1;
  Prefix *parent = nullptr;
  /// At the previous time step, and at this one.
  LogProbs old, now;
  std::map<int64_t, Prefix *> children;
};

/// Prunes in the order that TensorFlow does, which can change a narrow beam.
class Beam {
public:
  explicit Beam(size_t width) : width(width), leaves{&prefixes.emplace_back()} {
    leaves[0]->now = {0, kLogZero, 0};
  }
  Beam(const Beam &) = delete;
  Beam &operator=(const Beam &) = delete;

  void advance(Logits logits) {
    double norm =
        std::accumulate(logits.begin(), logits.end(), kLogZero, logAddExp);
    for (double &logit : logits)
      logit -= norm;
    std::vector<Prefix *> branches = std::exchange(leaves, {});
    for (Prefix *prefix : branches)
      prefix->old = prefix->now;
    for (Prefix *prefix : branches) {
      LogProbs &now = prefix->now;
      if (const Prefix *parent = prefix->parent) {
        bool isParentInBeam = parent->now.total != kLogZero;
        if (isParentInBeam)
          now.label = logAddExp(now.label, parent->getStart(prefix->label));
        now.label += logits[prefix->label];
      }
      now.blank = prefix->old.total + logits.back();
      now.total = logAddExp(now.blank, now.label);
      insert(prefix);
    }
    for (Prefix *prefix : branches)
      if (isCandidate(prefix->old.total))
        for (int64_t label = 0; label + 1 < std::ssize(logits); ++label)
          extend(*prefix, label, logits[label] + prefix->getStart(label));
  }

  /// Best first.
  const std::vector<Prefix *> &getLeaves() const { return leaves; }

private:
  bool isCandidate(double total) const {
    return total > kLogZero &&
           (leaves.size() < width || total > leaves.back()->now.total);
  }

  void insert(Prefix *prefix) {
    leaves.insert(
        std::ranges::upper_bound(leaves, prefix->now.total, std::greater(),
                                 [](Prefix *leaf) { return leaf->now.total; }),
        prefix);
  }

  void extend(Prefix &prefix, int64_t label, double total) {
    auto found = prefix.children.find(label);
    Prefix *child = found == prefix.children.end() ? nullptr : found->second;
    if (child && child->now.total != kLogZero)
      return;
    if (!isCandidate(total)) {
      if (child)
        child->old = {};
      return;
    }
    if (leaves.size() == width) {
      leaves.back()->now = {};
      leaves.pop_back();
    }
    if (!child) {
      child = &prefixes.emplace_back(Prefix{label, &prefix});
      prefix.children[label] = child;
    }
    child->now = {kLogZero, total, total};
    insert(child);
  }

  size_t width;
  std::deque<Prefix> prefixes;
  std::vector<Prefix *> leaves;
};

} // namespace

static void decodeWithBeam(Call &call) {
  auto sequences = readSequences(call);
  auto width = call.get<int64_t>("beam_width");
  std::vector<std::vector<Shape>> paths(call.resultTypes.size() / 3);
  std::vector<double> totals;
  for (const std::vector<Logits> &steps : sequences) {
    Beam beam(std::max<int64_t>(width, 1));
    for (const Logits &logits : steps)
      beam.advance(logits);
    if (beam.getLeaves().size() < paths.size())
      fail("the beam holds fewer than ", paths.size(), " paths");
    for (size_t i = 0; i < paths.size(); ++i) {
      Shape &labels = paths[i].emplace_back();
      for (const Prefix *prefix = beam.getLeaves()[i]; prefix->parent;
           prefix = prefix->parent)
        labels.push_back(prefix->label);
      std::ranges::reverse(labels);
      if (call.get<int64_t>("merge_repeated", 1))
        labels.erase(std::unique(labels.begin(), labels.end()), labels.end());
      totals.push_back(beam.getLeaves()[i]->now.total);
    }
  }
  addPaths(call, paths);
  call.addReals(totals, Shape{std::ssize(sequences), std::ssize(paths)});
}

void dv::rt::addCtcBuiltins(BuiltinTable &table) {
  table["CTCBeamSearchDecoder"] = decodeWithBeam;
  table["CTCGreedyDecoder"] = decodeGreedily;
}
