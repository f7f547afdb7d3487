// Rules for bin counts and histograms.

#include "Families/Rules.h"

using namespace mlir;
using namespace dv;

/// Counts the first input into a row of bins for each of `count` rows.
static Expr countBins(const Node &n, Expr values, Expr rows, Dim count,
                      size_t sizeInput) {
  Dim bins = readShape(n[sizeInput].expectRank(0, "the size"))[0];
  Expr given = flatten(n[sizeInput + 1], 0, n[sizeInput + 1].rank());
  Dim size = values.size(), isWeighted = 0 < given.dim(0);
  n.b.require(equal(given.dim(0), size) | !isWeighted,
              "there are {} weights for {} values", {given.dim(0), size});
  requireAll(values >= 0, "cannot count a negative value");
  values = toI64(values);
  Expr ids = reshape(
      select(values < bins, rows * bins + values, values.like(-1)), size);
  bool isBinary = n.getBool("binary_output");
  Expr weights =
      isBinary || isWeighted.is(0)
          ? filled(given.like(1), size)
          : narrow(n.b.pad(given, given.like(1), {0}, size), 0, 0, size);
  Expr sums =
      combineSegments(isBinary ? core::ScalarFn::Max : core::ScalarFn::Add,
                      given.like(0), weights, ids, count * bins);
  return reshape(sums, {count, bins});
}

static Results countDense(const Node &n) {
  if (n.kind == "DenseBincount" && n[0].rank() >= 2)
    return countBins(n, n[0].expectRank(2, "the input"),
                     countAlong(n.b, n[0].dim(0), 0, 2), n[0].dim(0), 1);
  return flatten(countBins(n, n[0], toScalar(n.b, 0, n.b.getI64()), 1, 1), 0,
                 2);
}

static Results countSparse(const Node &n) {
  Dims shape = readShape(n[2]);
  if (shape.size() < 2)
    return flatten(countBins(n, n[1], n[0].like(0), 1, 3), 0, 2);
  Expr rows = pick(n[0].expectRank(2, "the indices"), 1, 0);
  n.b.unify(n[0].dims(), {n[1].size(), std::ssize(shape)},
            "the indices and the entries");
  requireAll(isBelow(rows, shape[0]), "an index is out of range");
  return countBins(n, n[1], rows, shape[0], 3);
}

static Results countRagged(const Node &n) {
  Dim size = n[1].size();
  Expr rows = n.b.call("ragged.rows", {n[0], toScalar(n.b, size, n.b.getI64())},
                       {}, {{n.b.getI64(), {size}}})[0];
  return countBins(n, reshape(n[1], size), rows, max(n[0].dim(0) - 1, 0), 2);
}

static Results makeHistogram(const Node &n) {
  Type wide = n.b.getOpBuilder().getF64Type();
  n.b.unify(n[1].dims(), {2}, "the range and a pair");
  Expr low = convert(pick(n[1], 0, 0), wide),
       high = convert(pick(n[1], 0, 1), wide);
  Dim bins = toDim(n[2]);
  n.b.require((0 < bins) & toDim(low < high),
              "the range and the bins must not be empty");
  requireAll(equal(n[0], n[0]), "a value is NaN");
  Expr offsets = convert(max(n[0], pick(n[1], 0, 0)) - pick(n[1], 0, 0), wide);
  Expr ids = toI64(min(offsets / ((high - low) / bins), bins - 1));
  return sumSegments(filled(n.b.scalar(n.getResultElement(), 1), ids.dims()),
                     ids, bins);
}

void dv::addCountingRules(RuleTable &rules) {
  rules["Bincount"].emit = rules["DenseBincount"].emit = countDense;
  rules["HistogramFixedWidth"].emit = makeHistogram;
  rules["RaggedBincount"].emit = countRagged;
  rules["SparseBincount"].emit = countSparse;
}
