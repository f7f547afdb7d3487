// QR, singular values and eigenvalues.

#include "BuiltinTable.h"
#include "Host/Matrices/Matrices.h"

#include <Eigen/Eigenvalues>
#include <Eigen/QR>
#include <Eigen/SVD>

using namespace dv::rt;

namespace {
struct Extents {
  explicit Extents(const Call &call)
      : rows(call.input(0).dim(call.input(0).getRank() - 2)),
        columns(call.input(0).getShape().back()),
        minExtent(std::min(rows, columns)),
        isFull(call.get<int64_t>("full_matrices", 0)) {}

  int64_t rows, columns, minExtent;
  bool isFull;
};
} // namespace

template <typename T>
static void factorQr(Call &call) {
  auto [rows, columns, minExtent, isFull] = Extents(call);
  int64_t inner = isFull ? rows : minExtent,
          count = addBatchedResults(call, {{rows, inner}, {inner, columns}});
  for (int64_t i = 0; i < count; ++i) {
    Eigen::HouseholderQR<Matrix<T>> qr(readMatrix<T>(call.input(0), i));
    writeMatrix<T>(qr.householderQ() * Matrix<T>::Identity(rows, inner),
                   call.results[0], i);
    writeMatrix<T>(
        qr.matrixQR().topRows(inner).template triangularView<Eigen::Upper>(),
        call.results[1], i);
  }
}

/// Vectors that were not asked for are an empty result.
static void dropVectors(Call &call) {
  for (Tensor &result : std::span(call.results).subspan(1))
    result = Tensor::allocate(result.getDType(), {0});
}

template <typename T, typename Svd>
static void factorSvd(Call &call) {
  auto [rows, columns, minExtent, isFull] = Extents(call);
  int64_t count =
      addBatchedResults(call, {{minExtent},
                               {rows, isFull ? rows : minExtent},
                               {columns, isFull ? columns : minExtent}});
  bool hasVectors = call.get<int64_t>("compute_uv", 1);
  unsigned vectors = isFull ? Eigen::ComputeFullU | Eigen::ComputeFullV
                            : Eigen::ComputeThinU | Eigen::ComputeThinV;
  for (int64_t i = 0; i < count; ++i) {
    // Eigen refuses an empty matrix. Its full bases are the standard ones.
    if (minExtent == 0) {
      if (!isFull || !hasVectors)
        break;
      writeMatrix<T>(Matrix<T>::Identity(rows, rows), call.results[1], i);
      writeMatrix<T>(Matrix<T>::Identity(columns, columns), call.results[2], i);
      continue;
    }
    Svd svd(readMatrix<T>(call.input(0), i), hasVectors ? vectors : 0);
    if (svd.info() != Eigen::Success) {
      for (const Tensor &result : call.results)
        narrow<double>(std::vector<double>(result.size() / count, NAN), result,
                       i * result.size() / count);
      continue;
    }
    writeMatrix<double>(svd.singularValues(), call.results[0], i);
    if (hasVectors) {
      writeMatrix<T>(svd.matrixU(), call.results[1], i);
      writeMatrix<T>(svd.matrixV(), call.results[2], i);
    }
  }
  if (!hasVectors)
    dropVectors(call);
}

template <typename T>
static void factorSymmetric(Call &call) {
  int64_t size = Extents(call).rows,
          count = addBatchedResults(call, {{size}, {size, size}});
  for (int64_t i = 0; i < count && size > 0; ++i) {
    Eigen::SelfAdjointEigenSolver<Matrix<T>> solver(
        readMatrix<T>(call.input(0), i));
    if (solver.info() != Eigen::Success)
      fail("the eigenvalues did not converge");
    writeMatrix<double>(solver.eigenvalues(), call.results[0], i);
    writeMatrix<T>(solver.eigenvectors(), call.results[1], i);
  }
  if (!call.get<int64_t>("compute_v", 1))
    dropVectors(call);
}

static bool takesComplex(const Call &call) {
  return isComplex(call.input(0).getDType());
}

void dv::rt::addDecompositionBuiltins(BuiltinTable &table) {
  table["Qr"] = [](Call &call) {
    if (takesComplex(call))
      factorQr<Complex>(call);
    else
      factorQr<double>(call);
  };
  table["SelfAdjointEigV2"] = [](Call &call) {
    if (takesComplex(call))
      factorSymmetric<Complex>(call);
    else
      factorSymmetric<double>(call);
  };
  table["Svd"] = [](Call &call) {
    // Jacobi's method is slower on large matrices, and much less code to build.
    if (takesComplex(call))
      factorSvd<Complex, Eigen::JacobiSVD<Matrix<Complex>,
                                          Eigen::HouseholderQRPreconditioner>>(
          call);
    else
      factorSvd<double, Eigen::BDCSVD<Eigen::MatrixXd>>(call);
  };
}
