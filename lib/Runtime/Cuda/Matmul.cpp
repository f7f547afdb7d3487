// Large matmuls through cuBLAS.

#include "Cuda/Matmul.h"

#include <algorithm>
#include <climits>
#include <iostream>

using namespace dv::rt;
using namespace dv::rt::cuda;

BlasMatmul::BlasMatmul(PooledStream &stream, const Blas &blas, bool allowsTf32)
    : stream(stream), blas(blas) {
  // A handle belongs to the context that is current when it is made.
  Entered entered = stream.gpu->enter();
  BlasHandle created = nullptr;
  BlasStatus status = stream.retry(
      [&](const Driver &) { return blas.create(&created); }, kBlasOutOfMemory);
  if (status == kBlasSuccess) {
    handle = created;
    status = blas.setStream(handle, stream.use());
  }
  if (status == kBlasSuccess)
    status = blas.setMath(handle, allowsTf32 ? kTf32Math : kDefaultMath);
  isReady = status == kBlasSuccess;
  // Another stream may yet find the memory.
  if (!isReady && status != kBlasOutOfMemory)
    giveUp(status);
}

BlasMatmul::~BlasMatmul() {
  if (handle)
    stream.close([&](const Driver &) { blas.destroy(handle); });
}

// The library that was found may be older than the chip.
void BlasMatmul::giveUp(BlasStatus status) {
  if (stream.gpu->isBlasBroken.exchange(true))
    return;
  std::cerr
      << "dv: warning: the installed cuBLAS does not work on this GPU (status "
      << +status << "), so generated kernels do the large matmuls\n";
}

namespace {

/// A row-major batch of matrices, as the matmul sees it.
struct MatrixBatch {
  MatrixBatch(const Tensor &tensor, bool isTransposed)
      : rows(tensor.dim(tensor.getRank() - 2)),
        columns(tensor.getShape().back()), leading(columns),
        stride(rows * columns), layout(isTransposed ? kTransposed : kAsStored),
        batchShape(std::span(tensor.getShape()).first(tensor.getRank() - 2)) {
    if (isTransposed)
      std::swap(rows, columns);
    // One matrix serves every batch.
    if (tensor.size() == stride)
      stride = 0;
  }

  bool fitsBatchesOf(const MatrixBatch &result) const {
    return stride == 0 || std::ranges::equal(batchShape, result.batchShape);
  }

  int64_t rows, columns, leading, stride;
  BlasLayout layout;
  std::span<const int64_t> batchShape;
};

} // namespace

bool BlasMatmul::multiply(const MatmulOperands &operands) {
  Gpu &gpu = *stream.gpu;
  DType dtype = operands.result.getDType();
  if (!isReady || gpu.isBlasBroken ||
      (dtype != DType::F32 && dtype != DType::F64))
    return false;
  for (const Tensor *tensor : {&operands.lhs, &operands.rhs, &operands.result})
    if (tensor->getDType() != dtype || tensor->getRank() < 2 ||
        tensor->size() == 0)
      return false;

  MatrixBatch lhs(operands.lhs, operands.transposeLhs),
      rhs(operands.rhs, operands.transposeRhs), result(operands.result, false);
  int64_t m = result.rows, n = result.columns, k = lhs.columns,
          batches = operands.result.size() / (m * n);
  bool shapesAgree = lhs.rows == m && rhs.rows == k && rhs.columns == n &&
                     lhs.fitsBatchesOf(result) && rhs.fitsBatchesOf(result);
  if (!shapesAgree || std::max({m, n, k, batches}) > INT_MAX)
    return false;

  // cuBLAS is column-major, so it sees each matrix transposed. It is asked for
  // the transpose of the result, which is the matmul in the other order.
  auto gemm = [&]<typename T>(auto function, T one) {
    T zero = 0;
    stream.use();
    return function(handle, rhs.layout, lhs.layout, static_cast<int>(n),
                    static_cast<int>(m), static_cast<int>(k), &one,
                    std::bit_cast<const T *>(getAddress(operands.rhs)),
                    static_cast<int>(rhs.leading), rhs.stride,
                    std::bit_cast<const T *>(getAddress(operands.lhs)),
                    static_cast<int>(lhs.leading), lhs.stride, &zero,
                    std::bit_cast<T *>(getAddress(operands.result)),
                    static_cast<int>(n), m * n, static_cast<int>(batches));
  };
  BlasStatus status = stream.retry(
      [&](const Driver &) {
        return dtype == DType::F32 ? gemm(blas.multiplyFloats, 1.0F)
                                   : gemm(blas.multiplyDoubles, 1.0);
      },
      kBlasOutOfMemory);
  if (status == kBlasWrongChip || status == kBlasNotSupported) {
    giveUp(status);
    return false;
  }
  // The generated kernel needs no memory of its own.
  if (status == kBlasOutOfMemory)
    return false;
  if (status != kBlasSuccess)
    fail("cuBLAS failed with status ", +status,
         "; compile with --no-cublas to do without it");
  ++gpu.launches;
  ++gpu.libraryCalls;
  return true;
}
