// Rules for the reductions over segments of rows.

#include "Families/Rules.h"

using namespace mlir;
using namespace dv;
using enum core::ScalarFn;

Expr dv::combineSegments(core::ScalarFn fn, Expr initial, Expr data, Expr ids,
                         Dim count) {
  // Negative ids are dropped, by way of an extra row in front.
  Expr rows = filled(initial, chain({count + 1, dimsOf(data, ids.rank())}));
  return narrow(
      data.getBuilder().scatter(rows, max(toI64(ids) + 1, 0), data, fn), 0, 1,
      count);
}

/// What an empty segment holds. TensorFlow starts a maximum at the lowest
/// finite number.
static Expr getInitial(core::ScalarFn fn, Expr data) {
  auto type = dyn_cast<FloatType>(data.getElementType());
  if (!type || fn == Add || fn == Mul)
    return data.getBuilder().identity(fn, data.getElementType());
  return data.like(APFloat::getLargest(type.getFloatSemantics(), fn == Max)
                       .convertToDouble());
}

/// The number of segments: the given one, or else one more than the last id.
static Dim countSorted(Expr ids, std::optional<Expr> given) {
  Dim size = ids.expectRank(1, "the segment ids").dim(0);
  Expr before =
      narrow(ids.getBuilder().pad(ids, ids.like(0), {1}, {0}), 0, 0, size);
  requireAll(before <= ids, "the segment ids must rise from 0");
  return given ? readShape(*given)[0] : max(toDim(reduceAll(Max, ids)), -1) + 1;
}

/// How many rows each segment has, shaped to broadcast against `data`.
static Expr countRows(Expr data, Expr ids, Dim count) {
  return alongAxis(
      sumSegments(filled(toI64(ids).like(1), ids.dims()), ids, count), 0,
      data.rank());
}

/// What a mean, or a sum over the square root, divides by.
static Expr normalize(const Node &n, Expr sums, Expr rows) {
  if (!n.kind.contains("Mean") && !n.kind.contains("SqrtN"))
    return sums;
  Expr divisor = convert(max(rows, 1), sums.getElementType());
  return sums / (n.kind.contains("Mean") ? divisor : sqrt(divisor));
}

static Results reduceSorted(const Node &n, core::ScalarFn fn) {
  Dim count = countSorted(n[1], std::nullopt);
  Expr totals = combineSegments(fn, n.b.identity(fn, n[0].getElementType()),
                                n[0], n[1], count);
  Expr rows = countRows(n[0], n[1], count);
  if (fn == Max || fn == Min)
    return keepIf(rows > 0, totals);
  return normalize(n, totals, rows);
}

static Results reduceSelected(const Node &n) {
  Dim count = countSorted(
      n[2], n.inputs.size() > 3 ? std::optional(n.getScalar(3)) : std::nullopt);
  Expr rows = widenHalf(n.b.gather(n[0], n[1].expectRank(1, "the indices"), 0));
  return convert(normalize(n, sumSegments(rows, n[2], count),
                           countRows(rows, n[2], count)),
                 n.getResultElement());
}

static Results differentiateSelected(const Node &n) {
  Expr ids = n[2].expectRank(1, "the segment ids");
  Expr rows =
      n.b.gather(normalize(n, n[0], countRows(n[0], ids, n[0].dim(0))), ids, 0);
  if (!n.kind.ends_with("V2"))
    return sumAlong(rows, n[1], 0, readShape(n.getScalar(3))[0]);
  requireAll(isBelow(n[1], toDim(n[3])), "an index is out of range");
  auto groups = n.b.call(
      "sparse.group", expand(n[1], 1), {},
      {{n[1].getElementType(), {unknown(), 1}}, {n.b.getI64(), n[1].dims()}});
  return {sumAlong(rows, groups[1], 0, groups[0].dim(0)),
          flatten(groups[0], 0, 2)};
}

void dv::addSegmentRules(RuleTable &rules) {
  for (const auto &[name, fn] :
       {std::pair<std::string, core::ScalarFn>{"Sum", Add},
        {"Prod", Mul},
        {"Max", Max},
        {"Min", Min}}) {
    rules["Segment" + name].emit = [fn](const Node &n) {
      return reduceSorted(n, fn);
    };
    rules["UnsortedSegment" + name].emit = [fn](const Node &n) {
      Dim count = readShape(n.getScalar(2))[0];
      Expr ids = n[1];
      if (isUnderXla(n))
        ids = select(toI64(ids) < count, ids, ids.like(-1));
      return combineSegments(fn, getInitial(fn, n[0]), n[0], ids, count);
    };
    // Only XLA has this one, and there the ids' order makes no difference.
    rules["Segment" + name + "V2"] = Rule(rules["UnsortedSegment" + name]);
  }
  rules["SegmentMean"].emit = rules["SegmentSum"].emit;
  for (std::string kind :
       {"SparseSegmentSum", "SparseSegmentMean", "SparseSegmentSqrtN"}) {
    rules[kind].emit = rules[kind + "WithNumSegments"].emit = reduceSelected;
    rules[kind + "Grad"].emit = rules[kind + "GradV2"].emit =
        differentiateSelected;
  }
}
