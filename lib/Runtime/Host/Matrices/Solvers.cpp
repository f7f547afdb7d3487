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

void dv::rt::addSolverBuiltins(BuiltinTable &table) {
  table["Cholesky"] = factorCholesky;
  table["LogMatrixDeterminant"] = findLogDeterminant;
  table["MatrixDeterminant"] = findDeterminant;
  table["MatrixSolve"] = solve;
  table["MatrixTriangularSolve"] = solveTriangular;
}
