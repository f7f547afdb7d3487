// Rules for sparse tensors. Arithmetic on the entries is gathers and scatters.

#include "Families/Rules.h"

using namespace mlir;
using namespace dv;
using enum core::ScalarFn;

namespace {

/// Three of a node's inputs.
struct Sparse {
  Sparse(const Node &n, size_t first)
      : indices(n[first].expectRank(2, "the indices")),
        values(n[first + 1].expectRank(1, "the values")),
        shape(readShape(n[first + 2].expectRank(1, "the dense shape"))) {
    indices =
        reshape(indices, n.b.unify(indices.dims(), {values.dim(0), rank()},
                                   "the indices and the entries"));
  }

  int64_t rank() const { return std::ssize(shape); }
  /// The coordinates along some axes.
  Expr getColumns(const Axes &axes) const {
    CoreBuilder &b = indices.getBuilder();
    return b.gather(
        indices,
        b.pack(b.getI64(), std::ssize(axes), llvm::to_vector_of<Dim>(axes)), 1);
  }

  Expr indices, values;
  Dims shape;
};

/// The distinct rows of a matrix of coordinates, and each row's place in them.
struct Groups {
  explicit Groups(Expr indices) {
    CoreBuilder &b = indices.getBuilder();
    auto results = b.call("sparse.group", indices, {},
                          {{b.getI64(), {unknown(), indices.dim(1)}},
                           {b.getI64(), {indices.dim(0)}}});
    distinct = results[0];
    ids = results[1];
  }

  Expr combine(core::ScalarFn fn, Expr values,
               std::optional<Expr> at = {}) const {
    CoreBuilder &b = values.getBuilder();
    return b.scatter(
        filled(b.identity(fn, values.getElementType()), distinct.dim(0)),
        at.value_or(ids), values, fn);
  }

  Expr distinct, ids;
};

} // namespace

static Results densify(const Node &n) {
  Dims shape = readShape(n[1].expectRank(1, "the shape"));
  Expr indices = n[0].rank() == 2 ? n[0] : reshape(n[0], {n[0].size(), 1});
  Expr offsets = linearize(indices, shape);
  Dim pairs = max(offsets.dim(0) - 1, 0);
  if (n.getBool("validate_indices", true))
    requireAll(narrow(offsets, 0, 0, pairs) <
                   narrow(offsets, 0, offsets.dim(0) - pairs, pairs),
               "the indices are out of order, repeated or out of range");
  return reshape(
      n.b.scatter(filled(n[3].expectRank(0, "the default"), product(shape)),
                  offsets, n[2], std::nullopt),
      shape);
}

static Results multiplyByDense(const Node &n) {
  Sparse a(n, 0);
  bool adjoint = n.getBool("adjoint_a");
  Expr b = transposeIf(n.getBool("adjoint_b"), n[3].expectRank(2, "b"),
                       /*adjoint=*/true);
  n.b.unify(a.rank(), 2, "the rank of a and 2");
  int64_t rowAxis = adjoint ? 1 : 0;
  int64_t innerAxis = adjoint ? 0 : 1;
  n.b.unify(a.shape[innerAxis], b.dim(0), "the inner extents of a product");
  Expr terms = expand(adjoint ? conjugate(a.values) : a.values, 1) *
               n.b.gather(b, pick(a.indices, 1, innerAxis), 0);
  return n.b.scatter(filled(b.like(0), {a.shape[rowAxis], b.dim(1)}),
                     pick(a.indices, 1, rowAxis), terms, Add);
}

static Results combineWithDense(const Node &n, core::ScalarFn fn) {
  Sparse x(n, 0);
  if (n[3].rank() > x.rank())
    rt::fail("the dense operand has more axes than the sparse one");
  Dims tail(ArrayRef(x.shape).take_back(n[3].rank()));
  // Only what is read is checked, since the broadcast may be huge.
  Dims steps;
  for (auto [own, full] : llvm::zip(n[3].dims(), tail)) {
    n.b.require(equal(own, full) | equal(own, 1),
                "cannot broadcast the extent {} to {}", {own, full});
    steps.push_back(!equal(own, 1));
  }
  Expr at = narrow(x.indices, 1, x.rank() - n[3].rank(), n[3].rank()) *
            n.b.pack(n.b.getI64(), n[3].rank(), steps);
  return apply(fn, {x.values, gatherNd(n[3], at)});
}

static Results reduce(const Node &n) {
  Sparse x(n, 0);
  core::ScalarFn fn = n.kind.contains("Max") ? Max : Add;
  Axes reduced = n.b.getIntegers(n[3], "the axes"), kept;
  for (int64_t &axis : reduced) {
    n.b.require((-x.rank() <= Dim(axis)) & (Dim(axis) < x.rank()),
                "there is no axis {}", Dim(axis));
    if (axis < 0)
      axis += x.rank();
  }
  Dims shape, steps;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    bool stays = !llvm::is_contained(reduced, axis);
    if (!stays && !n.getBool("keep_dims"))
      continue;
    kept.push_back(axis);
    shape.push_back(stays ? x.shape[axis] : 1);
    // A step of 0 sends every coordinate of a reduced axis to 0.
    steps.push_back(stays ? 1 : 0);
  }
  auto pack = [&](const Dims &values) {
    return n.b.pack(n.b.getI64(), std::ssize(values), values);
  };
  Groups groups(x.getColumns(kept) * pack(steps));
  Expr totals = groups.combine(fn, x.values);
  if (n.kind.ends_with("Sparse"))
    return {groups.distinct, totals, pack(shape)};
  return scatterNd(filled(totals.like(0), shape), groups.distinct, totals,
                   std::nullopt);
}

static Results softmaxSparse(const Node &n) {
  Sparse x(n, 0);
  n.b.require(Dim(1) < x.rank(), "the input needs two axes");
  Groups rows(narrow(x.indices, 1, 0, x.rank() - 1));
  Expr powers =
      exp(x.values - n.b.gather(rows.combine(Max, x.values), rows.ids, 0));
  return powers / n.b.gather(rows.combine(Add, powers), rows.ids, 0);
}

/// Gives the entries that either operand has, with zero for one that is absent.
static Results combineBoth(const Node &n, core::ScalarFn fn) {
  Sparse a(n, 0), b(n, 3);
  n.b.unify(a.shape, b.shape, "the operands");
  Groups all(n.b.concat({a.indices, b.indices}, 0));
  Dim count = a.values.dim(0);
  return {all.distinct,
          apply(fn, {all.combine(Add, a.values, narrow(all.ids, 0, 0, count)),
                     all.combine(Add, b.values,
                                 narrow(all.ids, 0, count, b.values.dim(0)))})};
}

/// The threshold drops only sums of two entries.
static Results addSparse(const Node &n) {
  Results sum = combineBoth(n, Add);
  Groups all(n.b.concat({n[0], n[3]}, 0));
  Expr terms = reshape(
      all.combine(Add, filled(all.ids.like(1), all.ids.dims())), sum[1].dims());
  Expr kept =
      n.b.call("Where", (terms < 2) | (n.getScalar(6) <= realPart(abs(sum[1]))),
               {}, {{n.b.getI64(), {unknown(), 1}}})[0];
  return {gatherNd(sum[0], kept), gatherNd(sum[1], kept), n[2]};
}

static Shapes getSparseShapes(Dim rank) {
  return {{unknown(), rank}, {unknown()}, {rank}};
}

static Results splitSparse(const Node &n) {
  Sparse x(n, 1);
  int64_t axis = n.getAxis(0), count = std::ssize(n.resultTypes) / 3;
  if (axis < 0)
    axis += x.rank();
  n.b.require((0 <= Dim(axis)) & (Dim(axis) < x.rank()), "there is no axis {}",
              Dim(axis));
  Dim extent = x.shape[axis], usual = floorDiv(extent, count);
  n.b.require(count <= extent, "cannot split an extent of {} into {} parts",
              {extent, count});
  Dims start(x.rank(), 0), size = x.shape;
  Results results(3 * count);
  for (int64_t i = 0; i < count; ++i) {
    // The first parts take one more each, until the remainder is used up.
    Dim extra = i < extent - usual * count;
    size[axis] = usual + extra;
    Dim rank = x.rank();
    auto part =
        n.b.call("SparseSlice",
                 {n[1], n[2], n[3], n.b.pack(n.b.getI64(), x.rank(), start),
                  n.b.pack(n.b.getI64(), x.rank(), size)},
                 {},
                 {{n.b.getI64(), {unknown(), rank}},
                  {x.values.getElementType(), {unknown()}},
                  {n.b.getI64(), {rank}}});
    for (int64_t j = 0; j < 3; ++j)
      results[j * count + i] = part[j];
    start[axis] = start[axis] + size[axis];
  }
  return results;
}

static Results reshapeEntries(const Node &n) {
  Dim rank = n[2].expectRank(1, "the new shape").dim(0);
  Results results = callHost(n, {{n[0].dim(0), rank}, {rank}});
  // The extents that were given stay recognisable.
  if (rank.getConstant()) {
    Dims shape = n.b.getElements(results[1]);
    for (auto [dim, given] : llvm::zip(shape, n.b.getElements(n[2])))
      if (given.getConstant().value_or(-1) >= 0)
        dim = given;
    results[1] = n.b.pack(n.b.getI64(), std::ssize(shape), shape);
  }
  return results;
}

static Shapes crossSparse(const Node &) { return getSparseShapes(2); }

static Shapes decodeLabels(const Node &n) {
  int64_t paths = std::ssize(n.resultTypes) / 3;
  Shapes shapes;
  for (const Dims &shape : getSparseShapes(2))
    shapes.append(paths, shape);
  shapes.push_back({n[0].dim(1), paths});
  return shapes;
}

void dv::addSparseRules(RuleTable &rules) {
  addHostOps(
      rules,
      {
          {"CTCBeamSearchDecoder", decodeLabels},
          {"CTCGreedyDecoder", decodeLabels},
          {"DenseToDenseSetOperation",
           [](const Node &n) { return getSparseShapes(n[0].rank()); }},
          {"DenseToSparseSetOperation",
           [](const Node &n) { return getSparseShapes(n[0].rank()); }},
          {"EditDistance",
           [](const Node &n) {
             return Shapes{
                 Dims(std::max<size_t>(n.b.getElements(n[2]).size(), 1) - 1,
                      unknown())};
           }},
          {"SetSize",
           [](const Node &n) {
             return Shapes{
                 Dims(std::max<size_t>(n.b.getElements(n[2]).size(), 1) - 1,
                      unknown())};
           }},
          {"SparseConcat",
           [](const Node &n) {
             return getSparseShapes(n[n.inputs.size() - 1].dim(0));
           }},
          {"SparseCross", crossSparse},
          {"SparseCrossHashed", crossSparse},
          {"SparseCrossV2", crossSparse},
          {"SparseFillEmptyRows",
           [](const Node &n) {
             return Shapes{{unknown(), n[2].dim(0)},
                           {unknown()},
                           {unknown()},
                           n[1].dims()};
           }},
          {"SparseReorder",
           [](const Node &n) { return Shapes{n[0].dims(), n[1].dims()}; }},
          {"SparseSlice",
           [](const Node &n) { return getSparseShapes(n[2].dim(0)); }},
          {"SparseToSparseSetOperation",
           [](const Node &n) { return getSparseShapes(n[2].dim(0)); }},
      });
  rules["SparseAdd"] = onHost(addSparse);
  for (auto [kind, fn] : {std::pair{"SparseDenseCwiseAdd", Add},
                          {"SparseDenseCwiseDiv", Div},
                          {"SparseDenseCwiseMul", Mul}})
    rules[kind].emit = [fn](const Node &n) { return combineWithDense(n, fn); };
  rules["SparseFillEmptyRowsGrad"].emit =
      rules["RaggedFillEmptyRowsGrad"].emit = [](const Node &n) {
        Expr isFiller = n.b.scatter(filled(n[0].like(1), n[1].dims()), n[0],
                                    n[0].like(0), std::nullopt);
        return Results{n.b.gather(n[1], n[0], 0),
                       reduceAll(Add, keepIf(isFiller > 0, n[1]))};
      };
  for (StringRef kind : {"SparseReduceMax", "SparseReduceMaxSparse",
                         "SparseReduceSum", "SparseReduceSumSparse"})
    rules[kind] = onHost(reduce);
  rules["SparseReshape"] = onHost(reshapeEntries);
  rules["SparseSoftmax"] = onHost(softmaxSparse);
  rules["SparseSparseMaximum"] =
      onHost([](const Node &n) { return combineBoth(n, Max); });
  rules["SparseSparseMinimum"] =
      onHost([](const Node &n) { return combineBoth(n, Min); });
  rules["SparseSplit"] = onHost(splitSparse);
  rules["SparseTensorDenseAdd"].emit = [](const Node &n) {
    Sparse a(n, 0);
    n.b.unify(a.shape, n[3].dims(), "the operands");
    return scatterNd(n[3], a.indices, a.values, Add);
  };
  rules["SparseTensorDenseMatMul"].emit = multiplyByDense;
  rules["SparseToDense"].emit = densify;
}
