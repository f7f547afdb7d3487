// Rules for XLA's Fourier transforms and linear algebra, and for the LAPACK
// routines that JAX calls on a CPU. Those take their options as letters, and
// give an `info` that is 0 on success.

#include "Hlo/Hlo.h"

using namespace mlir;
using namespace dv;

static NamedAttribute makeFlag(const HloOp &op, StringRef name, bool value) {
  return {name, op.b.getOpBuilder().getBoolAttr(value)};
}

static Dims getBatchShape(Expr x) { return dimsOf(x, 0, x.rank() - 2); }

static Results transformFourier(const HloOp &op) {
  Axes lengths = op.getInts("fft_length");
  std::string kind = op.getString("fft_type").str();
  if (lengths.empty() || lengths.size() > 3 ||
      !llvm::is_contained({"FFT", "IFFT", "RFFT", "IRFFT"}, kind))
    rt::fail("it must be a transform along 1 to 3 axes");
  if (lengths.size() > 1)
    kind += std::to_string(lengths.size()) + "D";
  return op.callRule(kind,
                     {op[0], op.b.pack(op.b.getI64(), std::ssize(lengths),
                                       llvm::to_vector_of<Dim>(lengths))});
}

static Expr factorByCholesky(const HloOp &op, Expr a, bool isLower) {
  Expr factor =
      op.callRule("Cholesky", transposeIf(!isLower, a, /*adjoint=*/true), {},
                  a.getElementType())[0];
  return transposeIf(!isLower, factor, /*adjoint=*/true);
}

namespace {
struct Triangle {
  bool isOnLeft, isLower, isTransposed, isConjugated, hasUnitDiagonal;
};
} // namespace

static Expr solveWithTriangle(const HloOp &op, const Triangle &form) {
  Expr a = form.isConjugated ? conjugate(op[0]) : op[0];
  if (form.hasUnitDiagonal)
    a = select(
        equal(countAlong(op.b, a.dim(-2), 0, 2), countAlong(op.b, a.dim(-1))),
        a.like(1), a);
  // x a = b is a' x' = b'.
  bool turns = form.isTransposed == form.isOnLeft;
  Expr x =
      op.callRule("MatrixTriangularSolve",
                  {transposeIf(turns, a), transposeIf(!form.isOnLeft, op[1])},
                  makeFlag(op, "lower", form.isLower != turns))[0];
  return transposeIf(!form.isOnLeft, x);
}

/// Whether each matrix of a result failed, which left NaN in it.
static Expr findInfo(Expr result) {
  CoreBuilder &b = result.getBuilder();
  return convert(b.reduce(core::ScalarFn::Or, differ(result, result), {-2, -1}),
                 b.getOpBuilder().getI32Type());
}

static Results callGetrf(const HloOp &op) {
  Expr a = op[0];
  Type i32 = op.b.getOpBuilder().getI32Type();
  Dims batch = getBatchShape(a);
  return {op.b.call("lapack.getrf", a, {},
                    {{a.getElementType(), a.dims()},
                     {i32, chain({batch, min(a.dim(-2), a.dim(-1))})},
                     {i32, batch}})};
}

static Expr expectRealMatrices(Expr a) {
  if (isComplex(a))
    rt::fail("this decomposition is not supported on complex numbers");
  a.resolveAxis(-2);
  return a;
}

static Results callGeqrf(const HloOp &op) {
  Expr a = expectRealMatrices(op[0]);
  Dims factors = chain({getBatchShape(a), min(a.dim(-2), a.dim(-1))});
  return {op.b.call(
      "lapack.geqrf", a, {},
      {{a.getElementType(), a.dims()}, {a.getElementType(), factors}})};
}

static Results callOrgqr(const HloOp &op) {
  Expr a = expectRealMatrices(op[0]),
       factors = op[1].expectRank(a.rank() - 1, "the factors");
  op.b.unify(getBatchShape(a), dimsOf(factors, 0, a.rank() - 2), "the batches");
  op.b.require(factors.dim(-1) <= min(a.dim(-2), a.dim(-1)),
               "there are too many factors");
  return {op.b.call("lapack.orgqr", {a, factors}, {},
                    {{a.getElementType(), a.dims()}})};
}

static Results callSyevd(const HloOp &op) {
  Expr a = transposeIf(op.getInt("uplo") != 'L', op[0], /*adjoint=*/true);
  Type element = a.getElementType();
  // TensorFlow's op would fail the request, and JAX gives NaN.
  Expr isRead =
      countAlong(op.b, a.dim(-2), 0, 2) >= countAlong(op.b, a.dim(-1));
  Expr info = findInfo(keepIf(isRead, a - a));
  Results found = op.callRule("SelfAdjointEigV2", keepIf(equal(a - a, 0), a),
                              {}, {element, element});
  return {found[1], realPart(found[0]), info};
}

static Results callGesdd(const HloOp &op) {
  Expr a = op[0];
  Type element = a.getElementType();
  // Vectors that are not asked for still have the declared shapes.
  auto isSquare = [&](size_t position) {
    op.getResultElement(position);
    ArrayRef<int64_t> shape = op.resultTypes[position].getShape();
    return shape.size() >= 2 && llvm::all_equal(shape.take_back(2));
  };
  bool isFull = op.getInt("mode") == 'N' ? isSquare(2) && isSquare(3)
                                         : op.getInt("mode") == 'A';
  Results found = op.callRule("Svd", a, makeFlag(op, "full_matrices", isFull),
                              {element, element, element});
  return {a, realPart(found[0]), found[1],
          transposeIf(true, found[2], /*adjoint=*/true),
          findInfo(expand(found[0], -1))};
}

static Results callPotrf(const HloOp &op) {
  Expr factor = factorByCholesky(op, op[0], op.getInt("uplo") == 'L');
  return {factor, findInfo(factor)};
}

static Results callTrsm(const HloOp &op) {
  int64_t form = op.getInt("trans_x");
  Expr x = solveWithTriangle(op, {op.getInt("side") == 'L',
                                  op.getInt("uplo") == 'L', form != 'N',
                                  form == 'C', op.getInt("diag") == 'U'});
  return op.inputs.size() > 2 ? x * op[2] : x;
}

namespace {
struct LapackRoutine {
  StringRef name;
  Results (*rule)(const HloOp &);
  /// Before 2025 a call began with this many scalars. The first ones were the
  /// options, each a position in its list of letters.
  size_t scalars;
  SmallVector<std::pair<StringRef, StringRef>> options;
};
} // namespace

static Results callInOldForm(const LapackRoutine &routine, const HloOp &old) {
  HloOp op = old;
  op.inputs =
      old.getInputs(routine.scalars, old.inputs.size() - routine.scalars);
  for (auto [i, option] : llvm::enumerate(routine.options)) {
    auto [name, letters] = option;
    auto position =
        static_cast<size_t>(toDim(old[i]).getConstant().value_or(-1));
    if (position >= letters.size())
      rt::fail("its option '", name.str(), "' is not a known constant");
    op.attributes.set(name,
                      op.b.getOpBuilder().getI64IntegerAttr(letters[position]));
  }
  if (routine.name == "trsm")
    std::rotate(op.inputs.begin(), op.inputs.begin() + 1, op.inputs.end());
  Results results = routine.rule(op);
  if (routine.name.ends_with("qr") || routine.name == "geqrf")
    results.push_back(findInfo(results[0]));
  // The rest were work space.
  while (results.size() < op.resultTypes.size()) {
    TensorType type = op.resultTypes[results.size()];
    Dims shape;
    for (int64_t extent : type.getShape())
      shape.push_back(std::max<int64_t>(extent, 0));
    results.push_back(filled(toScalar(op.b, 0, op.b.getI64()), shape));
    results.back() = convert(results.back(), type.getElementType());
  }
  return results;
}

static void addLapackRules(HloRuleTable &rules) {
  const LapackRoutine routines[] = {
      {"geqrf", callGeqrf, 4, {}},
      {"gesdd", callGesdd, 6, {{"mode", "SA"}}},
      {"getrf", callGetrf, 3, {}},
      {"heevd", callSyevd, 3, {{"uplo", "UL"}}},
      {"orgqr", callOrgqr, 5, {}},
      {"potrf", callPotrf, 3, {{"uplo", "UL"}}},
      {"syevd", callSyevd, 3, {{"uplo", "UL"}}},
      {"trsm",
       callTrsm,
       7,
       {{"side", "RL"}, {"uplo", "UL"}, {"trans_x", "NTC"}, {"diag", "NU"}}}};
  for (StringRef type : {"s", "d", "c", "z"}) {
    rules[("@lapack_" + type + "gesvd_ffi").str()] = callGesdd;
    for (const LapackRoutine &routine : routines) {
      std::string name = (type + routine.name).str();
      rules["@lapack_" + name + "_ffi"] = routine.rule;
      rules[(routine.name == "trsm" ? "@blas_" : "@lapack_") + name] =
          [routine](const HloOp &op) { return callInOldForm(routine, op); };
    }
  }
}

void dv::addHloMatrixRules(HloRuleTable &rules) {
  addLapackRules(rules);
  rules["cholesky"] = [](const HloOp &op) {
    return factorByCholesky(op, op[0], op.getInt("lower", 0) != 0);
  };
  rules["fft"] = transformFourier;
  rules["triangular_solve"] = [](const HloOp &op) {
    StringRef form = op.getString("transpose_a");
    return solveWithTriangle(op, {op.getInt("left_side") != 0,
                                  op.getInt("lower") != 0,
                                  form != "NO_TRANSPOSE", form == "ADJOINT",
                                  op.getInt("unit_diagonal") != 0});
  };
}
