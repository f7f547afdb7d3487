// Rules for the ops that sort values or axes into groups by their data.

#include "Families/Rules.h"

using namespace mlir;
using namespace dv;

/// An unknown number of rows like those that `indices` select in `data`.
static Dims getRows(Expr data, Expr indices) {
  return chain({unknown(), dimsOf(data, indices.rank())});
}

/// A stitch whose indices are constant and leave no gap is a gather. Gradients
/// build shapes this way, which must stay known.
static std::optional<Expr> stitchStatically(const Node &n) {
  size_t count = n.inputs.size() / 2;
  std::map<int64_t, int64_t> sources;
  SmallVector<Expr> parts;
  int64_t next = 0;
  for (size_t i = 0; i < count; ++i) {
    rt::Tensor indices = n.b.getConstant(n[i].getValue());
    if (!indices)
      return std::nullopt;
    for (int64_t row : indices.toIntegers())
      sources[row] = next++;
    n.b.unify(dimsOf(n[count + i], 0, n[i].rank()), n[i].dims(),
              "the data and its indices");
    parts.push_back(flatten(n[count + i], 0, n[i].rank()));
  }
  int64_t rows = std::ssize(sources);
  if (rows == 0 || sources.begin()->first != 0 ||
      sources.rbegin()->first != rows - 1)
    return std::nullopt;
  Expr order =
      n.b.pack(n.b.getI64(), rows,
               llvm::to_vector_of<Dim>(llvm::make_second_range(sources)));
  return n.b.gather(n.b.concat(parts, 0), order, 0);
}

static Results stitch(const Node &n) {
  if (std::optional<Expr> gathered = stitchStatically(n))
    return *gathered;
  return callHost(n, {getRows(n[n.inputs.size() / 2], n[0])});
}

static Results findUnique(const Node &n) {
  Axes axes = n.inputs.size() > 1 ? n.b.getIntegers(n[1], "the axis") : Axes();
  if (axes.empty())
    n[0].expectRank(1, "the input");
  int64_t axis = axes.empty() ? 0 : axes[0];
  Expr rows = moveAxis(n[0], axis, 0);
  SmallVector<std::pair<Type, Dims>> types = {
      {rows.getElementType(), chain({unknown(), dimsOf(rows, 1)})},
      {n.getResultElement(1), {rows.dim(0)}}};
  if (n.resultTypes.size() > 2)
    types.push_back({n.getResultElement(2), {unknown()}});
  Results results(n.b.call("Unique", rows, {}, types));
  results[0] = moveAxis(results[0], 0, axis);
  return results;
}

static Shapes twoVectors(const Node &n) {
  n[1].expectRank(1, "the second input");
  return Shapes(2, {unknown()});
}

void dv::addPartitionRules(RuleTable &rules) {
  addHostOps(
      rules,
      {
          {"BroadcastGradientArgs", twoVectors},
          {"DynamicPartition",
           [](const Node &n) {
             return Shapes(n.resultTypes.size(), getRows(n[0], n[1]));
           }},
          {"ListDiff", twoVectors},
          {"Where",
           [](const Node &n) { return Shapes{{unknown(), n[0].rank()}}; }},
      });
  rules["DynamicStitch"] = rules["ParallelDynamicStitch"] = onHost(stitch);
  for (StringRef kind :
       {"Unique", "UniqueV2", "UniqueWithCounts", "UniqueWithCountsV2"})
    rules[kind] = onHost(findUnique);
}
