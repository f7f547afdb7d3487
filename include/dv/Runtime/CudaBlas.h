// The parts of cuBLASLt that dv uses. They are declared here so that the
// runtime builds without the toolkit; a test holds them against cublasLt.h.

#ifndef DV_RUNTIME_CUDABLAS_H
#define DV_RUNTIME_CUDABLAS_H

#include "dv/Runtime/CudaDriver.h"

#include <cstdint>

struct cublasLtContext;

namespace dv::rt::cuda {

using BlasHandle = cublasLtContext *;
using BlasOperation = struct OpaqueBlasOperation *;
using BlasMatrix = struct OpaqueBlasMatrix *;
using BlasPreference = struct OpaqueBlasPreference *;

// NOLINTBEGIN(performance-enum-size): each is the size of NVIDIA's.
enum BlasStatus : unsigned {
  kBlasSuccess = 0,
  kBlasNotInitialized = 1,
  kBlasOutOfMemory = 3,
  kBlasInvalidValue = 7,
  kBlasWrongChip = 8,
  kBlasExecutionFailed = 13,
  kBlasNotSupported = 15,
};

enum BlasType : unsigned {
  kBlasF32 = 0,
  kBlasF64 = 1,
  kBlasF16 = 2,
  kBlasBF16 = 14
};
enum BlasCompute : unsigned {
  kCompute32 = 68,
  kCompute64 = 70,
  kComputeTf32 = 77
};
enum BlasLayout : unsigned { kAsStored = 0, kTransposed = 1 };
enum BlasEpilogue : unsigned { kNoEpilogue = 1, kAddBias = 4 };

enum BlasOperationKey : unsigned {
  kLayoutOfA = 3,   ///< A BlasLayout.
  kLayoutOfB = 4,   ///< A BlasLayout.
  kEpilogue = 7,    ///< A BlasEpilogue.
  kBiasAddress = 8, ///< A pointer.
};
enum BlasMatrixKey : unsigned {
  kBatchCount = 5,  ///< An int32_t.
  kBatchStride = 6, ///< An int64_t, in elements.
};
enum BlasPreferenceKey : unsigned {
  kMaxWorkspaceBytes = 1, ///< A uint64_t.
  kReductionSchemes = 3,  ///< A uint32_t with a bit for each way to split K.
};
// NOLINTEND(performance-enum-size)

constexpr uint32_t kReduceInComputeType = 2;

struct BlasAlgorithm {
  uint64_t data[8];
};

struct BlasHeuristic {
  BlasAlgorithm algorithm;
  size_t workspaceBytes;
  BlasStatus state;
  float waves;
  int reserved[4];
};

/// X(member, exported symbol, parameters...)
#define DV_BLAS_FUNCTIONS(X)                                                   \
  X(create, cublasLtCreate, BlasHandle *)                                      \
  X(destroy, cublasLtDestroy, BlasHandle)                                      \
  X(createOperation, cublasLtMatmulDescCreate, BlasOperation *, BlasCompute,   \
    BlasType)                                                                  \
  X(setOperation, cublasLtMatmulDescSetAttribute, BlasOperation,               \
    BlasOperationKey, const void *, size_t)                                    \
  X(destroyOperation, cublasLtMatmulDescDestroy, BlasOperation)                \
  X(createMatrix, cublasLtMatrixLayoutCreate, BlasMatrix *, BlasType,          \
    uint64_t, uint64_t, int64_t)                                               \
  X(setMatrix, cublasLtMatrixLayoutSetAttribute, BlasMatrix, BlasMatrixKey,    \
    const void *, size_t)                                                      \
  X(destroyMatrix, cublasLtMatrixLayoutDestroy, BlasMatrix)                    \
  X(createPreference, cublasLtMatmulPreferenceCreate, BlasPreference *)        \
  X(setPreference, cublasLtMatmulPreferenceSetAttribute, BlasPreference,       \
    BlasPreferenceKey, const void *, size_t)                                   \
  X(destroyPreference, cublasLtMatmulPreferenceDestroy, BlasPreference)        \
  X(getHeuristic, cublasLtMatmulAlgoGetHeuristic, BlasHandle, BlasOperation,   \
    BlasMatrix, BlasMatrix, BlasMatrix, BlasMatrix, BlasPreference, int,       \
    BlasHeuristic *, int *)                                                    \
  X(multiply, cublasLtMatmul, BlasHandle, BlasOperation, const void *,         \
    const void *, BlasMatrix, const void *, BlasMatrix, const void *,          \
    const void *, BlasMatrix, void *, BlasMatrix, const BlasAlgorithm *,       \
    void *, size_t, Stream)

struct Blas {
#define DV_DECLARE(MEMBER, SYMBOL, ...) BlasStatus (*MEMBER)(__VA_ARGS__);
  DV_BLAS_FUNCTIONS(DV_DECLARE)
#undef DV_DECLARE
};

} // namespace dv::rt::cuda

#endif // DV_RUNTIME_CUDABLAS_H
