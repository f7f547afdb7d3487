// Factorisations in the packed forms of LAPACK, which JAX's programs take
// apart. The rules have checked the shapes.

#include "BuiltinTable.h"
#include "Host/Matrices/Matrices.h"

#include <Eigen/QR>

using namespace dv::rt;

/// Any rectangle, with the row that each step swaps in, counted from 1. Returns
/// the number of the first pivot that is zero, or 0.
template <typename T>
static int64_t eliminate(Matrix<T> &a, std::span<int64_t> swaps) {
  int64_t singularAt = 0;
  for (int64_t k = 0; k < std::ssize(swaps); ++k) {
    int64_t below = a.rows() - k - 1, right = a.cols() - k - 1, pivot = 0;
    const auto column = a.col(k).tail(below + 1);
    (column.real().cwiseAbs() + column.imag().cwiseAbs()).maxCoeff(&pivot);
    swaps[k] = k + pivot + 1;
    a.row(k).swap(a.row(k + pivot));
    if (a(k, k) == T{}) {
      singularAt = singularAt == 0 ? k + 1 : singularAt;
      continue;
    }
    for (int64_t row = k + 1; row < a.rows(); ++row) {
      a(row, k) /= a(k, k);
      a.row(row).tail(right) -= a(row, k) * a.row(k).tail(right);
    }
  }
  return singularAt;
}

/// Adds the packed matrices and a vector for each. Returns how many there are.
static int64_t addPackedResults(Call &call) {
  const Tensor &input = call.input(0);
  int64_t rows = input.dim(input.getRank() - 2),
          columns = input.getShape().back();
  return addBatchedResults(call, {{rows, columns}, {std::min(rows, columns)}});
}

static void factorWithSwaps(Call &call) {
  int64_t count = addPackedResults(call);
  addBatchedResults(call, {Shape()});
  Shape swaps(call.results[1].getShape().back());
  for (int64_t i = 0; i < count; ++i) {
    auto factor = [&](auto a) {
      int64_t info = eliminate(a, swaps);
      writeMatrix(a, call.results[0], i);
      narrow<int64_t>(swaps, call.results[1], i * std::ssize(swaps));
      narrow<int64_t>({&info, 1}, call.results[2], i);
    };
    if (isComplex(call.input(0).getDType()))
      factor(readMatrix<Complex>(call.input(0), i));
    else
      factor(readMatrix<double>(call.input(0), i));
  }
}

static void findReflectors(Call &call) {
  int64_t count = addPackedResults(call);
  for (int64_t i = 0; i < count; ++i) {
    Eigen::HouseholderQR<Matrix<double>> qr(
        readMatrix<double>(call.input(0), i));
    writeMatrix<double>(qr.matrixQR(), call.results[0], i);
    writeMatrix<double>(qr.hCoeffs(), call.results[1], i);
  }
}

static void multiplyReflectors(Call &call) {
  Tensor result = call.addZeros(call.input(0).getShape());
  std::vector<double> factors(call.input(1).getShape().back());
  for (int64_t i = 0; i < countBetween(result, 0, result.getRank() - 2); ++i) {
    Matrix<double> packed = readMatrix<double>(call.input(0), i),
                   q = Matrix<double>::Identity(packed.rows(), packed.cols());
    widen<double>(call.input(1), factors, i * std::ssize(factors));
    for (int64_t k = std::min({std::ssize(factors), q.rows(), q.cols()});
         k-- > 0;) {
      Matrix<double> v = packed.col(k).tail(q.rows() - k),
                     lower = q.bottomRows(q.rows() - k);
      v(0, 0) = 1;
      q.bottomRows(q.rows() - k) -=
          factors[k] * v.lazyProduct(Matrix<double>(v.transpose() * lower));
    }
    writeMatrix(q, result, i);
  }
}

void dv::rt::addLapackBuiltins(BuiltinTable &table) {
  table["lapack.geqrf"] = findReflectors;
  table["lapack.getrf"] = factorWithSwaps;
  table["lapack.orgqr"] = multiplyReflectors;
}
