// Large matmuls through cuBLAS.

#ifndef DV_LIB_RUNTIME_CUDA_MATMUL_H
#define DV_LIB_RUNTIME_CUDA_MATMUL_H

#include "Cuda/Stream.h"
#include "Device.h"

namespace dv::rt::cuda {

/// A cuBLAS handle that is bound to one stream.
class BlasMatmul {
public:
  BlasMatmul(PooledStream &stream, const Blas &blas, bool allowsTf32);
  BlasMatmul(const BlasMatmul &) = delete;
  BlasMatmul &operator=(const BlasMatmul &) = delete;
  ~BlasMatmul();

  /// Returns false if cuBLAS cannot take these operands, or has been found not
  /// to work here.
  bool multiply(const MatmulOperands &operands);

private:
  void giveUp(BlasStatus status);

  PooledStream &stream;
  const Blas &blas;
  BlasHandle handle = nullptr;
  bool isReady = false;
};

} // namespace dv::rt::cuda

#endif // DV_LIB_RUNTIME_CUDA_MATMUL_H
