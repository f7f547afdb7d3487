// QR, singular values and eigenvalues, of real matrices.

#include "BuiltinTable.h"
#include "Host/Matrices/Matrices.h"

#include <Eigen/Eigenvalues>
#include <Eigen/QR>
#include <Eigen/SVD>

using namespace dv::rt;

using Reals = Matrix<double>;

namespace {
struct Extents {
  explicit Extents(const Call &call)
      : rows(call.input(0).dim(call.input(0).getRank() - 2)),
        columns(call.input(0).getShape().back()),
        least(std::min(rows, columns)),
        isFull(call.get<int64_t>("full_matrices", 0)) {}

  int64_t rows, columns, least;
  bool isFull;
};
} // namespace

static void factorQr(Call &call) {
  auto [rows, columns, least, isFull] = Extents(call);
  int64_t inner = isFull ? rows : least,
          count = addBatchedResults(call, {{rows, inner}, {inner, columns}});
  for (int64_t i = 0; i < count; ++i) {
    Eigen::HouseholderQR<Reals> qr(readMatrix<double>(call.input(0), i));
    writeMatrix<double>(qr.householderQ() * Reals::Identity(rows, inner),
                        call.results[0], i);
    writeMatrix<double>(
        qr.matrixQR().topRows(inner).triangularView<Eigen::Upper>(),
        call.results[1], i);
  }
}

/// Vectors that were not asked for are an empty result.
static void dropVectors(Call &call) {
  for (Tensor &result : std::span(call.results).subspan(1))
    result = Tensor::allocate(result.getDType(), {0});
}

static void factorSvd(Call &call) {
  auto [rows, columns, least, isFull] = Extents(call);
  int64_t count =
      addBatchedResults(call, {{least},
                               {rows, isFull ? rows : least},
                               {columns, isFull ? columns : least}});
  bool hasVectors = call.get<int64_t>("compute_uv", 1);
  unsigned vectors = isFull ? Eigen::ComputeFullU | Eigen::ComputeFullV
                            : Eigen::ComputeThinU | Eigen::ComputeThinV;
  for (int64_t i = 0; i < count && least > 0; ++i) {
    Eigen::BDCSVD<Eigen::MatrixXd> svd(readMatrix<double>(call.input(0), i),
                                       hasVectors ? vectors : 0);
    if (svd.info() != Eigen::Success) {
      for (const Tensor &result : call.results)
        narrow<double>(std::vector<double>(result.size() / count, NAN), result,
                       i * result.size() / count);
      continue;
    }
    writeMatrix<double>(svd.singularValues(), call.results[0], i);
    if (hasVectors) {
      writeMatrix<double>(svd.matrixU(), call.results[1], i);
      writeMatrix<double>(svd.matrixV(), call.results[2], i);
    }
  }
  if (!hasVectors)
    dropVectors(call);
}

static void factorSymmetric(Call &call) {
  int64_t size = Extents(call).rows,
          count = addBatchedResults(call, {{size}, {size, size}});
  for (int64_t i = 0; i < count && size > 0; ++i) {
    Eigen::SelfAdjointEigenSolver<Reals> solver(
        readMatrix<double>(call.input(0), i));
    if (solver.info() != Eigen::Success)
      fail("the eigenvalues did not converge");
    writeMatrix<double>(solver.eigenvalues(), call.results[0], i);
    writeMatrix<double>(solver.eigenvectors(), call.results[1], i);
  }
  if (!call.get<int64_t>("compute_v", 1))
    dropVectors(call);
}

void dv::rt::addDecompositionBuiltins(BuiltinTable &table) {
  table["Qr"] = factorQr;
  table["SelfAdjointEigV2"] = factorSymmetric;
  table["Svd"] = factorSvd;
}
