// Factorisations in the packed forms of LAPACK, which JAX's programs take
// apart. The rules have checked the shapes.

#include "BuiltinTable.h"
#include "Host/Matrices/Matrices.h"

#include <Eigen/QR>

using namespace dv::rt;

/// LU with partial pivoting, in place. Eigen's takes only square matrices. As
/// in LAPACK, `pivots` count from 1, and the result is the number of the first
/// pivot that is zero, or else 0.
template <typename T>
static int64_t factorLuInPlace(Matrix<T> &a, std::span<int64_t> pivots) {
  int64_t singularAt = 0;
  for (int64_t k = 0; k < std::ssize(pivots); ++k) {
    int64_t below = a.rows() - k - 1, right = a.cols() - k - 1, pivot = 0;
    const auto column = a.col(k).tail(below + 1);
    (column.real().cwiseAbs() + column.imag().cwiseAbs()).maxCoeff(&pivot);
    pivots[k] = k + pivot + 1;
    a.row(k).swap(a.row(k + pivot));
    if (a(k, k) == T{}) {
      if (singularAt == 0)
        singularAt = k + 1;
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

static void runGetrf(Call &call) {
  int64_t count = addPackedResults(call);
  addBatchedResults(call, {Shape()});
  Shape pivots(call.results[1].getShape().back());
  for (int64_t i = 0; i < count; ++i) {
    auto factor = [&](auto a) {
      int64_t info = factorLuInPlace(a, pivots);
      writeMatrix(a, call.results[0], i);
      narrow<int64_t>(pivots, call.results[1], i * std::ssize(pivots));
      narrow<int64_t>({&info, 1}, call.results[2], i);
    };
    if (isComplex(call.input(0).getDType()))
      factor(readMatrix<Complex>(call.input(0), i));
    else
      factor(readMatrix<double>(call.input(0), i));
  }
}

/// QR, with Q left as Householder reflectors.
static void runGeqrf(Call &call) {
  int64_t count = addPackedResults(call);
  for (int64_t i = 0; i < count; ++i) {
    Eigen::HouseholderQR<Matrix<double>> qr(
        readMatrix<double>(call.input(0), i));
    writeMatrix<double>(qr.matrixQR(), call.results[0], i);
    writeMatrix<double>(qr.hCoeffs(), call.results[1], i);
  }
}

/// Forms Q from its reflectors, each of which is I - tau v v^T.
static void runOrgqr(Call &call) {
  Tensor result = call.addZeros(call.input(0).getShape());
  std::vector<double> tau(call.input(1).getShape().back());
  for (int64_t i = 0; i < countBetween(result, 0, result.getRank() - 2); ++i) {
    Matrix<double> packed = readMatrix<double>(call.input(0), i),
                   q = Matrix<double>::Identity(packed.rows(), packed.cols());
    widen<double>(call.input(1), tau, i * std::ssize(tau));
    for (int64_t k = std::min({std::ssize(tau), q.rows(), q.cols()});
         k-- > 0;) {
      Matrix<double> v = packed.col(k).tail(q.rows() - k),
                     lower = q.bottomRows(q.rows() - k);
      v(0, 0) = 1;
      q.bottomRows(q.rows() - k) -=
          tau[k] * v.lazyProduct(Matrix<double>(v.transpose() * lower));
    }
    writeMatrix(q, result, i);
  }
}

void dv::rt::addLapackBuiltins(BuiltinTable &table) {
  table["lapack.geqrf"] = runGeqrf;
  table["lapack.getrf"] = runGetrf;
  table["lapack.orgqr"] = runOrgqr;
}
