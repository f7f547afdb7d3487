// Holds dv's declarations against NVIDIA's headers, at compile time.

#include "dv/Runtime/CudaDriver.h"

#if __has_include(<cuda.h>) && __has_include(<cublas_api.h>)
#include <cublas_v2.h>
#include <cuda.h>
#include <type_traits>

using namespace dv::rt::cuda;

// Enumerations are the only types that dv spells differently.
template <typename T>
struct Theirs {
  using Type = T;
};

#define DV_ENUMERATION(OURS, THEIRS)                                           \
  static_assert(sizeof(OURS) == sizeof(THEIRS));                               \
  template <>                                                                  \
  struct Theirs<OURS> {                                                        \
    using Type = THEIRS;                                                       \
  }
DV_ENUMERATION(Result, CUresult);
DV_ENUMERATION(DeviceAttribute, CUdevice_attribute);
DV_ENUMERATION(FunctionAttribute, CUfunction_attribute);
DV_ENUMERATION(BlasStatus, cublasStatus_t);
DV_ENUMERATION(BlasLayout, cublasOperation_t);
DV_ENUMERATION(BlasMath, cublasMath_t);

template <typename Returned, typename... Parameters>
using TheirFunction = Returned(typename Theirs<Parameters>::Type...);

#define DV_CHECK_DRIVER(MEMBER, SYMBOL, ...)                                   \
  static_assert(                                                               \
      std::is_same_v<decltype(SYMBOL), TheirFunction<CUresult, __VA_ARGS__>>);
#define DV_CHECK_BLAS(MEMBER, SYMBOL, ...)                                     \
  static_assert(std::is_same_v<decltype(SYMBOL),                               \
                               TheirFunction<cublasStatus_t, __VA_ARGS__>>);
DV_CUDA_FUNCTIONS(DV_CHECK_DRIVER)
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
static_assert(+kDefaultMath == +CUBLAS_DEFAULT_MATH);
static_assert(+kTf32Math == +CUBLAS_TF32_TENSOR_OP_MATH);
#endif
