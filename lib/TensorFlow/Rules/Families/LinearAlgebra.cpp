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

static Expr makeIdentity(Expr like, Dim side) {
  CoreBuilder &b = like.getBuilder();
  return convert(equal(countAlong(b, side, 0, 2), countAlong(b, side)),
                 like.getElementType());
}

static Results invert(const Node &n) {
  return solve(n, "MatrixSolve", makeIdentity(n[0], n[0].dim(-1)));
}

static Expr getAdjoint(Expr x) {
  return transposeIf(true, x, /*adjoint=*/true);
}

/// Solves the normal equations of whichever side is the shorter.
static Expr solveRegularized(Expr a, Expr rhs, Expr regularizer) {
  CoreBuilder &b = a.getBuilder();
  Dim isTall = a.dim(-1) <= a.dim(-2);
  // Where the shape is open, the side that is not wanted gets an empty batch.
  auto solveSide = [&](Expr gram, Expr right, Dim isWanted) {
    gram = gram + makeIdentity(gram, gram.dim(-1)) * regularizer;
    auto keep = [&](Expr x) { return narrow(expand(x, 0), 0, 0, isWanted); };
    Expr wanted = keep(right);
    Expr x = b.call("matrix.solve_positive", {keep(gram), wanted}, {},
                    {{right.getElementType(), wanted.dims()}})[0];
    return b.reduce(core::ScalarFn::Add, x, {0});
  };
  Expr adjoint = getAdjoint(a);
  auto byColumns = [&] {
    return solveSide(b.dot(adjoint, a), b.dot(adjoint, rhs), isTall);
  };
  auto byRows = [&] {
    return b.dot(adjoint, solveSide(b.dot(a, adjoint), rhs, !isTall));
  };
  if (isTall.getConstant())
    return isTall.is(1) ? byColumns() : byRows();
  Expr first = byColumns();
  return first + byRows();
}

/// The solution of least norm. `epsilon` says which singular values are zero.
static Expr solveByPseudoinverse(Expr a, Expr rhs, double epsilon) {
  CoreBuilder &b = a.getBuilder();
  Type type = a.getElementType();
  Dim rows = a.dim(-2), columns = a.dim(-1), least = min(rows, columns);
  auto factors = b.call("Svd", a, {},
                        {{type, chain({getBatch(a), least})},
                         {type, chain({getBatch(a), {rows, least}})},
                         {type, chain({getBatch(a), {columns, least}})}});
  Expr values = realPart(factors[0]);
  Expr largest = b.reduce(core::ScalarFn::Max, values, {-1}, /*keepDims=*/true);
  Expr inverses = keepIf(!(values <= largest * least * epsilon), 1 / values);
  return b.dot(factors[2], b.dot(getAdjoint(factors[1]), rhs) *
                               expand(convert(inverses, type), -1));
}

static Results solveLeastSquares(const Node &n) {
  n.b.unify(dimsOf(n[0], 0, n[0].rank() - 1), dimsOf(n[1], 0, n[1].rank() - 1),
            "the batches and the rows of the two sides");
  // The normal equations square the condition number.
  Type wide = n.b.getOpBuilder().getF64Type();
  if (isComplex(n[0]))
    wide = ComplexType::get(wide);
  Expr a = convert(n[0], wide), rhs = convert(n[1], wide);
  double epsilon = n[0].getElementType() == wide
                       ? std::numeric_limits<double>::epsilon()
                       : std::numeric_limits<float>::epsilon();
  requireAll(n.getScalar(2) >= 0, "the regularizer must not be negative");
  return convert(n.getBool("fast", true)
                     ? solveRegularized(a, rhs, convert(n.getScalar(2), wide))
                     : solveByPseudoinverse(a, rhs, epsilon),
                 n.getResultElement());
}

static Shapes solveTridiagonal(const Node &n) {
  if (n.getBool("perturb_singular"))
    rt::fail("perturb_singular is not supported; export the model without it");
  n.b.unify(n[0].dims(), chain({getBatch(n[1]), {3, n[1].dim(-2)}}),
            "the diagonals and the right side");
  return {n[1].dims()};
}

/// The inputs are the diagonals above, on and below the main one, as rows.
static Results multiplyTridiagonal(const Node &n) {
  Expr x = n[3];
  Dim rows = x.dim(-2);
  auto getTerm = [&](size_t position, int64_t shift) {
    n.b.unify(n[position].dims(), chain({getBatch(x), {1, rows}}),
              "a diagonal and the right side");
    // The entry that lies outside the matrix is never read.
    Dim count = max(rows - std::abs(shift), 0);
    Dim first = min(shift < 0 ? 1 : 0, rows),
        source = min(shift > 0 ? 1 : 0, rows);
    Expr term = narrow(moveAxis(n[position], -1, -2), -2, first, count) *
                narrow(x, -2, source, count);
    Dims lows(x.rank(), 0), highs = lows;
    lows[x.rank() - 2] = first;
    highs[x.rank() - 2] = source;
    return reshape(n.b.pad(term, x.like(0), lows, highs), x.dims());
  };
  Expr above = getTerm(0, 1), on = getTerm(1, 0);
  return above + on + getTerm(2, -1);
}

/// Each shape follows the batch axes. Those after the first are of vectors,
/// which are left empty if the attribute `wanted` is false.
static Shapes decompose(const Node &n, Shapes shapes, StringRef wanted) {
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
          {"Lu",
           [](const Node &n) {
             Dims shape = expectSquare(n[0]).dims();
             return Shapes{shape, Dims(ArrayRef(shape).drop_back())};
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
          {"TridiagonalSolve", solveTridiagonal},
      });
  rules["MatrixInverse"] = onHost(invert);
  rules["MatrixSolveLs"] = onHost(solveLeastSquares);
  rules["TridiagonalMatMul"].emit = multiplyTridiagonal;
  rules["MatrixSolve"] = rules["MatrixTriangularSolve"] =
      onHost([](const Node &n) { return solve(n, n.kind, n[1]); });
}
