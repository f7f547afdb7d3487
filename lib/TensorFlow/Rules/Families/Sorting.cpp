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
