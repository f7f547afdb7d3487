// The rule for Einsum: sums, transposes, and at most one batched matmul.
//
// Each label of two operands is a batch axis, a row, a column, or contracted.
// The axes of each kind are brought together and flattened:
//
//   "bij,bkj->bik"   =>   dot([b, i, j], transpose([b, k, j]) as [b, j, k])

#include "Families/Rules.h"

using namespace mlir;
using namespace dv;

/// One for each axis. Those of an ellipsis count down to -1 from the left.
using Labels = Axes;

static Labels parseLabels(StringRef text, int64_t ellipsisRank) {
  auto [before, after] = text.split("...");
  Labels labels(before.bytes_begin(), before.bytes_end());
  if (text.contains("..."))
    llvm::append_range(
        labels, llvm::seq<int64_t>(-std::max<int64_t>(ellipsisRank, 0), 0));
  llvm::append_range(labels, after.bytes());
  return labels;
}

static Labels concatenate(const Labels &a, const Labels &b, const Labels &c) {
  return llvm::to_vector_of<int64_t>(llvm::concat<const int64_t>(a, b, c));
}

template <typename Predicate>
static Labels filter(const Labels &labels, Predicate &&keeps) {
  return Labels(llvm::make_filter_range(labels, keeps));
}

namespace {

struct Operand {
  int64_t find(int64_t label) const {
    return llvm::find(labels, label) - labels.begin();
  }
  bool has(int64_t label) const { return llvm::is_contained(labels, label); }
  Dims getExtents(const Labels &wanted) const {
    return llvm::map_to_vector(wanted, [&](int64_t label) {
      return has(label) ? x.dim(find(label)) : Dim(1);
    });
  }

  /// The axes in the order of `wanted`, with an extent of 1 for a missing one.
  Expr arrange(const Labels &wanted) const {
    Axes order;
    for (int64_t label : wanted)
      if (has(label))
        order.push_back(find(label));
    return reshape(x.getBuilder().transpose(x, order), getExtents(wanted));
  }

  /// Leaves one axis of each label, which comes last if it was repeated.
  void takeDiagonals() {
    for (int64_t axis = x.rank() - 1; axis > 0; --axis) {
      int64_t label = labels[axis], first = find(label);
      if (first == axis)
        continue;
      Dim extent = x.getBuilder().unify(x.dim(first), x.dim(axis),
                                        "the extents of a repeated label");
      x = moveAxis(moveAxis(x, axis, -1), first, -1);
      x = narrow(flatten(x, x.rank() - 2, x.rank()), -1, 0, extent, extent + 1);
      labels.erase(labels.begin() + axis);
      labels.erase(labels.begin() + first);
      labels.push_back(label);
      return takeDiagonals();
    }
  }

  template <typename Predicate>
  void sumUnless(Predicate &&isNeeded) {
    Axes axes;
    for (int64_t label : labels)
      if (!isNeeded(label))
        axes.push_back(find(label));
    x = x.getBuilder().reduce(core::ScalarFn::Add, x, axes);
    labels = filter(labels, isNeeded);
  }

  Expr x;
  Labels labels;
};

} // namespace

static Operand contract(const Operand &a, const Operand &b,
                        const Labels &output) {
  CoreBuilder &builder = a.x.getBuilder();
  auto isKept = [&](int64_t label) {
    return llvm::is_contained(output, label);
  };
  Labels batch = filter(
      a.labels, [&](int64_t label) { return b.has(label) && isKept(label); });
  Labels inner =
      filter(a.labels, [&](int64_t label) { return !isKept(label); });
  Labels rows = filter(a.labels, [&](int64_t label) { return !b.has(label); });
  Labels columns =
      filter(b.labels, [&](int64_t label) { return !a.has(label); });
  builder.unify(a.getExtents(inner), b.getExtents(inner),
                "the contracted labels");
  Dims shape;
  for (auto [label, left, right] :
       llvm::zip(batch, a.getExtents(batch), b.getExtents(batch)))
    shape.push_back(label < 0
                        ? builder.broadcastShapes(left, right)[0]
                        : builder.unify(left, right, "the extents of a label"));

  auto toMatrices = [&](const Operand &operand, const Labels &first,
                        const Labels &second) {
    Expr x = operand.arrange(concatenate(batch, first, second));
    x = reshape(
        x, chain({operand.getExtents(batch), product(operand.getExtents(first)),
                  product(operand.getExtents(second))}));
    return filled(x, chain({shape, dimsOf(x, x.rank() - 2)}));
  };
  Expr left = toMatrices(a, rows, inner), right = toMatrices(b, inner, columns);
  return {reshape(builder.dot(left, right),
                  chain({shape, a.getExtents(rows), b.getExtents(columns)})),
          concatenate(batch, rows, columns)};
}

static Results einsum(const Node &n) {
  auto [sides, result] = n.getString("equation").split("->");
  SmallVector<Operand, 2> operands;
  int64_t ellipsisRank = 0;
  for (StringRef text : llvm::split(sides, ',')) {
    Expr x = n[operands.size()];
    int64_t own = x.rank() - std::ssize(parseLabels(text, 0));
    Operand &operand =
        operands.emplace_back(Operand{x, parseLabels(text, own)});
    x.expectRank(std::ssize(operand.labels), "an operand");
    ellipsisRank = std::max(ellipsisRank, own);
    operand.takeDiagonals();
  }
  Labels output = parseLabels(result, ellipsisRank);
  auto isInOperand = [&](int64_t label) {
    return operands.front().has(label) || operands.back().has(label);
  };
  bool dropsEllipsis = ellipsisRank > 0 && !result.contains("...");
  if (operands.size() != n.inputs.size() || operands.size() > 2 ||
      dropsEllipsis || !llvm::all_of(output, isInOperand))
    rt::fail("the equation does not fit the operands");
  for (Operand &operand : operands)
    operand.sumUnless([&](int64_t label) {
      return llvm::is_contained(output, label) ||
             (operands.size() == 2 && operands[0].has(label) &&
              operands[1].has(label));
    });
  // A batch of products is made in the order that the output has, which saves
  // a transposition, as of the scores in Keras's attention.
  if (operands.size() == 2 && output.size() > 2 &&
      operands[0].has(output.front()) && operands[1].has(output.front()) &&
      !operands[1].has(output.back()))
    std::swap(operands[0], operands[1]);
  Operand total = operands.size() == 2
                      ? contract(operands[0], operands[1], output)
                      : operands[0];

  // A label that the output repeats puts the values on a diagonal.
  Labels axes = output;
  SmallVector<std::pair<int64_t, int64_t>> repeats;
  for (int64_t axis = 0; axis < std::ssize(output); ++axis)
    if (int64_t first = llvm::find(output, output[axis]) - output.begin();
        first != axis) {
      axes[axis] = INT64_MAX;
      repeats.emplace_back(first, axis);
    }
  Expr x = total.arrange(axes);
  for (auto [first, axis] : repeats)
    x = keepIf(equal(countAlong(n.b, x.dim(first), first, x.rank()),
                     countAlong(n.b, x.dim(first), axis, x.rank())),
               x);
  return x;
}

void dv::addEinsumRules(RuleTable &rules) { rules["Einsum"].emit = einsum; }
