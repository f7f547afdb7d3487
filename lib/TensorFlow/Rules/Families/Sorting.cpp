// Rules for the ops that rank values or search among sorted ones.

#include "Families/Rules.h"
#include "dv/Core/Data.h"

using namespace mlir;
using namespace dv;
using enum core::ScalarFn;

/// The first `count` values along the last axis in order, and their positions.
static Results takeFirst(Expr x, Dim count, bool descending,
                         Type positionType) {
  CoreBuilder &b = x.getBuilder();
  b.require((0 <= count) & (count <= x.dim(-1)), "cannot take {} of {} values",
            {count, x.dim(-1)});
  if (!x.getElementType().isIntOrFloat())
    rt::fail("only real numbers can be sorted");
  int64_t last = x.rank() - 1;
  Expr order = b.emit<core::SortOp>(
      positionType, chain({dimsOf(x, 0, last), count}), x, descending);
  return {b.gather(x, order, last, last), order};
}

/// How many candidates XLA keeps for a recall, when it does not go on to pick
/// the best `k`. It folds the axis in half until it nears the windows needed.
static int64_t countCandidates(const Node &n, int64_t extent, int64_t k) {
  int64_t tile = n[0].rank() == 1 ? 1024 : 128;
  int64_t whole =
      std::max(n.getInt("reduction_input_size_override", -1), extent);
  double recall = n.getFloat("recall_target", 0.95);
  if (!(recall > 0 && recall <= 1))
    rt::fail("the recall target must be above 0 and at most 1");
  if (extent <= tile)
    return extent;
  if (k == 1)
    return tile;
  if (recall == 1)
    return extent;
  auto needed =
      static_cast<int64_t>(static_cast<double>(1 - k) / std::log(recall));
  int64_t windows = std::min(std::max(needed, tile), extent);
  int64_t tiles = llvm::divideCeilSigned(extent, tile);
  if (whole / windows < 2)
    return extent;
  unsigned folds =
      std::min(llvm::Log2_64(whole / windows), llvm::Log2_64_Ceil(tiles));
  return llvm::divideCeilSigned(tiles, int64_t{1} << folds) * tile;
}

/// The exact answer, which is what TensorFlow gives except on a TPU.
static Results takeApproximateTop(const Node &n) {
  int64_t axis = n.getInt("reduction_dimension", -1), count = n.getInt("k");
  // TensorFlow's own kernel, which has only this form, always aggregates.
  bool hasPlainKernel =
      !isUnderXla(n) && axis == -1 && n.getBool("is_max_k", true);
  if (!hasPlainKernel && !n.getBool("aggregate_to_topk", true)) {
    std::optional<int64_t> extent = n[0].dim(axis).getConstant();
    if (!extent)
      rt::fail(
          "without aggregate_to_topk the axis needs a known extent; fix it "
          "with --input-shape");
    count = countCandidates(n, *extent, count);
  }
  Results results =
      takeFirst(moveAxis(n[0], axis, -1), count, n.getBool("is_max_k", true),
                n.getResultElement(1));
  return {moveAxis(results[0], -1, axis), moveAxis(results[1], -1, axis)};
}

/// A prediction that is not finite, or a class that is not there, is a miss.
static Results isInTop(const Node &n) {
  Expr scores = n[0].expectRank(2, "the predictions"),
       targets = toI64(n[1].expectRank(1, "the targets"));
  Dim k = n.inputs.size() > 2 ? toDim(n[2]) : n.getInt("k");
  n.b.unify(scores.dim(0), targets.dim(0),
            "the numbers of predictions and targets");
  Expr isTarget = equal(expand(targets, 1), countAlong(n.b, scores.dim(1)));
  Expr own = n.b.reduce(Add, keepIf(isTarget, scores), {1}, /*keepDims=*/true);
  return (n.b.reduce(Add, toI64(scores > own), {1}) < k) &
         n.b.reduce(And, isFinite(scores), {1}) &
         isBelow(targets, scores.dim(1));
}

static Results bucketize(const Node &n) {
  SmallVector<float> values;
  if (auto list = n.options.getAs<ArrayAttr>("boundaries"))
    for (Attribute item : list)
      values.push_back(
          isa<FloatAttr>(item)
              ? static_cast<float>(cast<FloatAttr>(item).getValueAsDouble())
              : NAN);
  if (!llvm::is_sorted(values))
    rt::fail("the boundaries are not sorted");
  Type f32 = n.b.getOpBuilder().getF32Type();
  Expr boundaries = n.b.constant(DenseElementsAttr::get(
      RankedTensorType::get(std::ssize(values), f32), ArrayRef(values)));
  Expr x = n[0].getElementType().isF64() ? n[0] : convert(n[0], f32);
  return n.b.reduce(
      Add,
      convert(!(expand(x, -1) < convert(boundaries, x.getElementType())),
              n.getResultElement()),
      {-1});
}

void dv::addSortingRules(RuleTable &rules) {
  rules["ApproxTopK"].emit = takeApproximateTop;
  rules["Bucketize"].emit = bucketize;
  rules["InTopK"].emit = rules["InTopKV2"].emit = isInTop;
  for (StringRef kind : {"LowerBound", "UpperBound"})
    addHostOps(rules,
               {{kind, [](const Node &n) { return Shapes{n[1].dims()}; }}});
  rules["NthElement"].emit = [](const Node &n) {
    Dim position = readShape(n.getScalar(1))[0];
    return pick(
        takeFirst(n[0], position + 1, n.getBool("reverse"), n.b.getI64())[0],
        -1, position);
  };
  rules["TopKV2"].emit = [](const Node &n) {
    return takeFirst(n[0], toDim(n[1]),
                     /*descending=*/true, n.getResultElement(1));
  };
}
