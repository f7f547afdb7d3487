// Linear systems and determinants. The rules have checked the shapes, broadcast
// the batches and taken any adjoint.

#include "BuiltinTable.h"
#include "Host/Matrices/Matrices.h"

#include <Eigen/Cholesky>
#include <Eigen/LU>

using namespace dv::rt;

/// Calls `solve` with each matrix of the first input and its number.
template <typename Solver>
static void forEachMatrix(Call &call, std::initializer_list<Shape> resultShapes,
                          Solver &&solve) {
  int64_t count = addBatchedResults(call, resultShapes);
  // Eigen's solvers take the address of the first element.
  if (call.results[0].size() == 0)
    return;
  for (int64_t i = 0; i < count; ++i) {
    if (isComplex(call.input(0).getDType()))
      solve(readMatrix<Complex>(call.input(0), i), i);
    else
      solve(readMatrix<double>(call.input(0), i), i);
  }
}

/// The same for work that is often large, and twice as fast in float32.
template <typename Solver>
static void forEachLargeMatrix(Call &call, const Shape &resultShape,
                               Solver &&solve) {
  constexpr int64_t kLarge = 64;
  const Tensor &input = call.input(0);
  if (input.getDType() != DType::F32 || input.getShape().back() < kLarge)
    return forEachMatrix(call, {resultShape}, solve);
  int64_t count = addBatchedResults(call, {resultShape});
  for (int64_t i = 0; i < count; ++i)
    solve(readMatrix<float>(input, i), i);
}

static Shape getMatrixShape(const Tensor &tensor) {
  return {tensor.dim(tensor.getRank() - 2), tensor.getShape().back()};
}

static void factorCholesky(Call &call) {
  forEachLargeMatrix(
      call, getMatrixShape(call.input(0)),
      [&]<typename T>(const Matrix<T> &a, int64_t i) {
        Eigen::LLT<Matrix<T>> factors(a);
        Matrix<T> lower = factors.matrixL();
        if (factors.info() != Eigen::Success)
          lower.template triangularView<Eigen::Lower>().setConstant(NAN);
        writeMatrix(lower, call.results[0], i);
      });
}

template <typename T>
static void checkPivots(const Matrix<T> &triangles) {
  if (!(triangles.diagonal().array().abs() > 0).all())
    fail("the matrix is not invertible");
}

static void solve(Call &call) {
  forEachLargeMatrix(call, getMatrixShape(call.input(1)),
                     [&]<typename T>(const Matrix<T> &a, int64_t i) {
                       if (call.results[0].size() == 0)
                         return;
                       Eigen::PartialPivLU<Matrix<T>> factors(a);
                       checkPivots(factors.matrixLU());
                       writeMatrix<T>(
                           factors.solve(readMatrix<T>(call.input(1), i)),
                           call.results[0], i);
                     });
}

static void solveTriangular(Call &call) {
  bool isLower = call.get<int64_t>("lower");
  forEachMatrix(call, {getMatrixShape(call.input(1))},
                [&]<typename T>(const Matrix<T> &a, int64_t i) {
                  Matrix<T> x = readMatrix<T>(call.input(1), i);
                  if (isLower)
                    a.template triangularView<Eigen::Lower>().solveInPlace(x);
                  else
                    a.template triangularView<Eigen::Upper>().solveInPlace(x);
                  writeMatrix(x, call.results[0], i);
                });
}

/// The determinant's sign, and the logarithm of its magnitude.
static void findLogDeterminant(Call &call) {
  forEachMatrix(call, {{}, {}}, [&]<typename T>(const Matrix<T> &a, int64_t i) {
    T sign = 1, logarithm = 0;
    if (a.size() != 0) {
      Eigen::PartialPivLU<Matrix<T>> factors(a);
      sign = static_cast<double>(factors.permutationP().determinant());
      for (T pivot : factors.matrixLU().diagonal()) {
        sign *= pivot == 0.0 ? 0.0 : pivot / std::abs(pivot);
        logarithm += std::log(std::abs(pivot));
      }
    }
    narrow<T>({&sign, 1}, call.results[0], i);
    narrow<T>({&logarithm, 1}, call.results[1], i);
  });
}

static void findDeterminant(Call &call) {
  forEachMatrix(call, {Shape()},
                [&]<typename T>(const Matrix<T> &a, int64_t i) {
                  T value = a.determinant();
                  narrow<T>({&value, 1}, call.results[0], i);
                });
}

static void factorLu(Call &call) {
  Shape shape = getMatrixShape(call.input(0));
  forEachMatrix(call, {shape, {shape[0]}},
                [&]<typename T>(const Matrix<T> &a, int64_t i) {
                  Eigen::PartialPivLU<Matrix<T>> factors(a);
                  checkPivots(factors.matrixLU());
                  writeMatrix<T>(factors.matrixLU(), call.results[0], i);
                  // The row of the input that each row of the factors is from.
                  Shape sources(a.rows());
                  for (int64_t row = 0; row < a.rows(); ++row)
                    sources[factors.permutationP().indices()[row]] = row;
                  narrow<int64_t>(sources, call.results[1], i * a.rows());
                });
}

/// Gaussian elimination. The rows of `bands` are the diagonals above, on and
/// below the main one, and exchanging rows fills a second one above. Returns
/// false if it meets a zero pivot.
template <typename T>
static bool eliminateBands(Matrix<T> bands, Matrix<T> &x, bool pivots) {
  int64_t size = x.rows();
  auto above = bands.row(0), on = bands.row(1), below = bands.row(2);
  std::vector<T> farAbove(size);
  for (int64_t i = 0; i + 1 < size; ++i) {
    if (pivots && std::abs(below[i + 1]) > std::abs(on[i])) {
      std::swap(on[i], below[i + 1]);
      std::swap(above[i], on[i + 1]);
      std::swap(farAbove[i], above[i + 1]);
      x.row(i).swap(x.row(i + 1));
    }
    T factor = below[i + 1] / on[i];
    on[i + 1] -= factor * above[i];
    above[i + 1] -= factor * farAbove[i];
    x.row(i + 1) -= factor * x.row(i);
  }
  for (int64_t i = size - 1; i >= 0; --i) {
    if (on[i] == 0.0)
      return false;
    if (i + 1 < size)
      x.row(i) -= above[i] * x.row(i + 1);
    if (i + 2 < size)
      x.row(i) -= farAbove[i] * x.row(i + 2);
    x.row(i) /= on[i];
  }
  return true;
}

static void solveTridiagonal(Call &call) {
  bool pivots = call.get<int64_t>("partial_pivoting", 1);
  forEachMatrix(call, {getMatrixShape(call.input(1))},
                [&]<typename T>(const Matrix<T> &bands, int64_t i) {
                  Matrix<T> x = readMatrix<T>(call.input(1), i);
                  if (!eliminateBands(bands, x, pivots))
                    x.setConstant(NAN);
                  writeMatrix(x, call.results[0], i);
                });
}

/// The rule has formed the normal equations of a least-squares problem.
static void solvePositive(Call &call) {
  forEachMatrix(call, {getMatrixShape(call.input(1))},
                [&]<typename T>(const Matrix<T> &a, int64_t i) {
                  Eigen::LLT<Matrix<T>> factors(a);
                  if (factors.info() != Eigen::Success)
                    fail("the matrix is rank deficient or ill-conditioned; use "
                         "an l2_regularizer, or fast=False");
                  Matrix<T> x = readMatrix<T>(call.input(1), i);
                  factors.solveInPlace(x);
                  writeMatrix(x, call.results[0], i);
                });
}

void dv::rt::addSolverBuiltins(BuiltinTable &table) {
  table["Cholesky"] = factorCholesky;
  table["LogMatrixDeterminant"] = findLogDeterminant;
  table["Lu"] = factorLu;
  table["MatrixDeterminant"] = findDeterminant;
  table["MatrixSolve"] = solve;
  table["MatrixTriangularSolve"] = solveTriangular;
  table["TridiagonalSolve"] = solveTridiagonal;
  table["matrix.solve_positive"] = solvePositive;
}
