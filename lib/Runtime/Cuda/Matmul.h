// Large matmuls through cuBLASLt.

#ifndef DV_LIB_RUNTIME_CUDA_MATMUL_H
#define DV_LIB_RUNTIME_CUDA_MATMUL_H

#include "Cuda/Stream.h"
#include "Device.h"
#include "dv/Runtime/CudaBlas.h"

namespace dv::rt::cuda {

/// A batch of row-major matrices, as it is stored.
struct StoredMatrices {
  auto operator<=>(const StoredMatrices &) const = default;

  int64_t rows, columns;
  /// Elements from one matrix to the next; 0 if one serves every batch.
  int64_t stride;
  BlasType type;
  BlasLayout layout;
};

/// All that the choice of an algorithm depends on.
struct MatmulProblem {
  auto operator<=>(const MatmulProblem &) const = default;

  StoredMatrices lhs, rhs, result;
  int64_t batches;
  BlasCompute compute;
  BlasEpilogue epilogue;
};

/// A cuBLASLt handle for one stream. It is made when it is first needed.
class BlasMatmul {
public:
  explicit BlasMatmul(PooledStream &stream) : stream(stream) {}
  BlasMatmul(const BlasMatmul &) = delete;
  BlasMatmul &operator=(const BlasMatmul &) = delete;
  ~BlasMatmul();

  /// Returns false if the generated kernel is to do the work: because it is the
  /// faster, or because the library is missing or cannot take these operands.
  bool multiply(const MatmulOperands &operands, bool allowsTf32,
                bool kernelUsesTensorCores);

private:
  bool open();
  /// Nothing if the library has no algorithm for it.
  std::optional<BlasHeuristic> choose(const MatmulProblem &problem,
                                      const void *bias);

  PooledStream &stream;
  const Blas *blas = nullptr;
  BlasHandle handle = nullptr;
  std::map<MatmulProblem, std::optional<BlasHeuristic>> choices;
};

} // namespace dv::rt::cuda

#endif // DV_LIB_RUNTIME_CUDA_MATMUL_H
