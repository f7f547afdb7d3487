// Holds dv's declarations against NVIDIA's headers, at compile time.

#include "dv/Runtime/CudaBlas.h"

#if __has_include(<cuda.h>) && __has_include(<cublasLt.h>)
#include <cstddef>
#include <cublasLt.h>
#include <cuda.h>
#include <type_traits>

using namespace dv::rt::cuda;

// dv has its own names for enumerations, and for the structs that have none.
template <typename T>
struct Theirs {
  using Type = T;
};

template <typename T>
struct Theirs<T *> {
  using Type = typename Theirs<T>::Type *;
};
template <typename T>
struct Theirs<const T> {
  using Type = const typename Theirs<T>::Type;
};

#define DV_SAME(OURS, THEIRS)                                                  \
  static_assert(sizeof(OURS) == sizeof(THEIRS));                               \
  template <>                                                                  \
  struct Theirs<OURS> {                                                        \
    using Type = THEIRS;                                                       \
  }
DV_SAME(Result, CUresult);
DV_SAME(DeviceAttribute, CUdevice_attribute);
DV_SAME(FunctionAttribute, CUfunction_attribute);
DV_SAME(PointerAttribute, CUpointer_attribute);
DV_SAME(CaptureMode, CUstreamCaptureMode);
DV_SAME(BlasStatus, cublasStatus_t);
DV_SAME(BlasType, cudaDataType_t);
DV_SAME(BlasCompute, cublasComputeType_t);
DV_SAME(BlasLayout, cublasOperation_t);
DV_SAME(BlasEpilogue, cublasLtEpilogue_t);
DV_SAME(BlasOperationKey, cublasLtMatmulDescAttributes_t);
DV_SAME(BlasMatrixKey, cublasLtMatrixLayoutAttribute_t);
DV_SAME(BlasPreferenceKey, cublasLtMatmulPreferenceAttributes_t);
DV_SAME(BlasOperation, cublasLtMatmulDesc_t);
DV_SAME(BlasMatrix, cublasLtMatrixLayout_t);
DV_SAME(BlasPreference, cublasLtMatmulPreference_t);
DV_SAME(BlasAlgorithm, cublasLtMatmulAlgo_t);
DV_SAME(BlasHeuristic, cublasLtMatmulHeuristicResult_t);
static_assert(offsetof(BlasHeuristic, workspaceBytes) ==
              offsetof(cublasLtMatmulHeuristicResult_t, workspaceSize));
static_assert(offsetof(BlasHeuristic, state) ==
              offsetof(cublasLtMatmulHeuristicResult_t, state));

template <typename Returned, typename... Parameters>
using TheirFunction = Returned(typename Theirs<Parameters>::Type...);

#define DV_CHECK_DRIVER(MEMBER, SYMBOL, ...)                                   \
  static_assert(                                                               \
      std::is_same_v<decltype(SYMBOL), TheirFunction<CUresult, __VA_ARGS__>>);
#define DV_CHECK_BLAS(MEMBER, SYMBOL, ...)                                     \
  static_assert(std::is_same_v<decltype(SYMBOL),                               \
                               TheirFunction<cublasStatus_t, __VA_ARGS__>>);
DV_CUDA_FUNCTIONS(DV_CHECK_DRIVER)
DV_OPTIONAL_CUDA_FUNCTIONS(DV_CHECK_DRIVER)
DV_BLAS_FUNCTIONS(DV_CHECK_BLAS)

static_assert(+kSuccess == +CUDA_SUCCESS);
static_assert(+kInvalidValue == +CUDA_ERROR_INVALID_VALUE);
static_assert(+kOutOfMemory == +CUDA_ERROR_OUT_OF_MEMORY);
static_assert(+kNotInitialized == +CUDA_ERROR_NOT_INITIALIZED);
static_assert(+kStubLibrary == +CUDA_ERROR_STUB_LIBRARY);
static_assert(+kNoDevice == +CUDA_ERROR_NO_DEVICE);
static_assert(+kInvalidDevice == +CUDA_ERROR_INVALID_DEVICE);
static_assert(+kInvalidImage == +CUDA_ERROR_INVALID_IMAGE);
static_assert(+kInvalidContext == +CUDA_ERROR_INVALID_CONTEXT);
static_assert(+kNoBinaryForGpu == +CUDA_ERROR_NO_BINARY_FOR_GPU);
static_assert(+kInvalidHandle == +CUDA_ERROR_INVALID_HANDLE);
static_assert(+kNotFound == +CUDA_ERROR_NOT_FOUND);
static_assert(+kIllegalAddress == +CUDA_ERROR_ILLEGAL_ADDRESS);
static_assert(+kIllegalState == +CUDA_ERROR_ILLEGAL_STATE);
static_assert(+kCaptureUnsupported == +CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
static_assert(+kCaptureInvalidated == +CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
static_assert(+kCaptureWrongThread == +CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD);
static_assert(+kGlobalCapture == +CU_STREAM_CAPTURE_MODE_GLOBAL);
static_assert(+kThreadLocalCapture == +CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
static_assert(+kRelaxedCapture == +CU_STREAM_CAPTURE_MODE_RELAXED);
static_assert(+kMemoryType == +CU_POINTER_ATTRIBUTE_MEMORY_TYPE);
static_assert(+kBufferId == +CU_POINTER_ATTRIBUTE_BUFFER_ID);
static_assert(+kHostMemory == +CU_MEMORYTYPE_HOST);
static_assert(+kDeviceMemory == +CU_MEMORYTYPE_DEVICE);
static_assert(+kMultiprocessors == +CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
static_assert(+kMajorVersion == +CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
static_assert(+kMinorVersion == +CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
static_assert(+kMaxDynamicSharedBytes ==
              +CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
static_assert(kNonBlockingStream == CU_STREAM_NON_BLOCKING);
static_assert(kMappedToDevice == CU_MEMHOSTALLOC_DEVICEMAP);
static_assert(+kBlasSuccess == +CUBLAS_STATUS_SUCCESS);
static_assert(+kBlasNotInitialized == +CUBLAS_STATUS_NOT_INITIALIZED);
static_assert(+kBlasOutOfMemory == +CUBLAS_STATUS_ALLOC_FAILED);
static_assert(+kBlasInvalidValue == +CUBLAS_STATUS_INVALID_VALUE);
static_assert(+kBlasWrongChip == +CUBLAS_STATUS_ARCH_MISMATCH);
static_assert(+kBlasNotSupported == +CUBLAS_STATUS_NOT_SUPPORTED);
static_assert(+kBlasExecutionFailed == +CUBLAS_STATUS_EXECUTION_FAILED);
static_assert(+kAsStored == +CUBLAS_OP_N && +kTransposed == +CUBLAS_OP_T);
static_assert(+kBlasF32 == +CUDA_R_32F);
static_assert(+kBlasF64 == +CUDA_R_64F);
static_assert(+kBlasF16 == +CUDA_R_16F);
static_assert(+kBlasBF16 == +CUDA_R_16BF);
static_assert(+kCompute32 == +CUBLAS_COMPUTE_32F);
static_assert(+kCompute64 == +CUBLAS_COMPUTE_64F);
static_assert(+kComputeTf32 == +CUBLAS_COMPUTE_32F_FAST_TF32);
static_assert(+kNoEpilogue == +CUBLASLT_EPILOGUE_DEFAULT);
static_assert(+kAddBias == +CUBLASLT_EPILOGUE_BIAS);
static_assert(+kLayoutOfA == +CUBLASLT_MATMUL_DESC_TRANSA);
static_assert(+kLayoutOfB == +CUBLASLT_MATMUL_DESC_TRANSB);
static_assert(+kEpilogue == +CUBLASLT_MATMUL_DESC_EPILOGUE);
static_assert(+kBiasAddress == +CUBLASLT_MATMUL_DESC_BIAS_POINTER);
static_assert(+kBatchCount == +CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT);
static_assert(+kBatchStride == +CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET);
static_assert(+kMaxWorkspaceBytes == +CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES);
static_assert(+kReductionSchemes ==
              +CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK);
static_assert(+kReduceInComputeType == +CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE);
#endif
