// Rules for solvers and decompositions.

#include "Families/Rules.h"

using namespace mlir;
using namespace dv;

static Dims getBatch(Expr x) { return dimsOf(x, 0, x.rank() - 2); }

static Expr expectSquare(Expr x) {
  Dim side =
      x.getBuilder().unify(x.dim(-2), x.dim(-1), "the rows and the columns");
  return reshape(x, chain({getBatch(x), {side, side}}));
}

static Expr solve(const Node &n, StringRef builtin, Expr rhs) {
  bool adjoint = n.getBool("adjoint");
  Expr matrix = transposeIf(adjoint, expectSquare(n[0]), /*adjoint=*/true);
  n.b.unify(matrix.dim(-1), rhs.dim(-2), "the rows of the two sides");
  Dims batch = n.b.broadcastShapes(getBatch(matrix), getBatch(rhs));
  auto spread = [&](Expr x) {
    return filled(x, chain({batch, dimsOf(x, x.rank() - 2)}));
  };
  rhs = spread(rhs);
  Builder &builder = n.b.getOpBuilder();
  bool isLower = n.getBool("lower", true);
  // The adjoint of a lower triangle is an upper one.
  if (adjoint)
    isLower = !isLower;
  NamedAttribute lower("lower", builder.getBoolAttr(isLower));
  return n.b.call(builtin, {spread(matrix), rhs},
                  builder.getDictionaryAttr(lower),
                  {{rhs.getElementType(), rhs.dims()}})[0];
}

static Results invert(const Node &n) {
  Dim side = n[0].dim(-1);
  return solve(
      n, "MatrixSolve",
      convert(equal(countAlong(n.b, side, 0, 2), countAlong(n.b, side)),
              n[0].getElementType()));
}

/// Each shape follows the batch axes. Those after the first are of vectors,
/// which are left empty if the attribute `wanted` is false.
static Shapes decompose(const Node &n, Shapes shapes, StringRef wanted) {
  if (isComplex(n[0]))
    rt::fail("this decomposition is not supported on complex numbers");
  for (auto [i, shape] : llvm::enumerate(shapes))
    shape = i == 0 || n.getBool(wanted, true) ? chain({getBatch(n[0]), shape})
                                              : Dims{0};
  return shapes;
}

static Shapes factorQr(const Node &n) {
  Dim rows = n[0].dim(-2), columns = n[0].dim(-1),
      inner = n.getBool("full_matrices") ? rows : min(rows, columns);
  return decompose(n, {{rows, inner}, {inner, columns}}, "");
}

static Shapes factorSvd(const Node &n) {
  Dim rows = n[0].dim(-2), columns = n[0].dim(-1), least = min(rows, columns);
  bool isFull = n.getBool("full_matrices");
  return decompose(n,
                   {{least},
                    {rows, isFull ? rows : least},
                    {columns, isFull ? columns : least}},
                   "compute_uv");
}

void dv::addLinearAlgebraRules(RuleTable &rules) {
  addHostOps(
      rules,
      {
          {"Cholesky",
           [](const Node &n) { return Shapes{expectSquare(n[0]).dims()}; }},
          {"LogMatrixDeterminant",
           [](const Node &n) {
             return Shapes(2, getBatch(expectSquare(n[0])));
           }},
          {"MatrixDeterminant",
           [](const Node &n) { return Shapes{getBatch(expectSquare(n[0]))}; }},
          {"Qr", factorQr},
          {"SelfAdjointEigV2",
           [](const Node &n) {
             Dim side = expectSquare(n[0]).dim(-1);
             return decompose(n, {{side}, {side, side}}, "compute_v");
           }},
          {"Svd", factorSvd},
      });
  rules["MatrixInverse"] = onHost(invert);
  rules["MatrixSolve"] = rules["MatrixTriangularSolve"] =
      onHost([](const Node &n) { return solve(n, n.kind, n[1]); });
}
