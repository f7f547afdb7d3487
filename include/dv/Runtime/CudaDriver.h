// The parts of the CUDA driver API and of cuBLAS that dv uses. They are
// declared here so that the runtime builds without the toolkit; a test holds
// them against cuda.h and cublas_api.h.

#ifndef DV_RUNTIME_CUDADRIVER_H
#define DV_RUNTIME_CUDADRIVER_H

#include <cstddef>

struct CUctx_st;
struct CUfunc_st;
struct CUmod_st;
struct CUstream_st;
struct cublasContext;

namespace dv::rt::cuda {

using Address = unsigned long long;
using ContextHandle = CUctx_st *;
using Function = CUfunc_st *;
using Module = CUmod_st *;
using Stream = CUstream_st *;
using BlasHandle = cublasContext *;

// NOLINTBEGIN(performance-enum-size): each is the size of NVIDIA's.
enum Result : unsigned {
  kSuccess = 0,
  kInvalidValue = 1,
  kOutOfMemory = 2,
  kNotInitialized = 3,
  kStubLibrary = 34,
  kNoDevice = 100,
  kInvalidDevice = 101,
  kInvalidImage = 200,
  kInvalidContext = 201,
  kNoBinaryForGpu = 209,
  kInvalidHandle = 400,
  kNotFound = 500,
  kIllegalAddress = 700,
};

enum DeviceAttribute : unsigned {
  kMultiprocessors = 16,
  kMajorVersion = 75,
  kMinorVersion = 76,
};

enum FunctionAttribute : unsigned { kMaxDynamicSharedBytes = 8 };

enum BlasStatus : unsigned {
  kBlasSuccess = 0,
  kBlasNotInitialized = 1,
  kBlasOutOfMemory = 3,
  kBlasInvalidValue = 7,
  kBlasWrongChip = 8,
  kBlasExecutionFailed = 13,
  kBlasNotSupported = 15,
};
enum BlasLayout : unsigned { kAsStored = 0, kTransposed = 1 };
enum BlasMath : unsigned { kDefaultMath = 0, kTf32Math = 3 };
// NOLINTEND(performance-enum-size)

constexpr unsigned kNonBlockingStream = 1, kMappedToDevice = 2;
/// A function must opt in to more shared memory than this.
constexpr unsigned kDefaultSharedBytes = 48 << 10;

/// X(member, exported symbol, parameters...)
#define DV_CUDA_FUNCTIONS(X)                                                   \
  X(init, cuInit, unsigned)                                                    \
  X(getVersion, cuDriverGetVersion, int *)                                     \
  X(getErrorString, cuGetErrorString, Result, const char **)                   \
  X(countDevices, cuDeviceGetCount, int *)                                     \
  X(getDevice, cuDeviceGet, int *, int)                                        \
  X(getAttribute, cuDeviceGetAttribute, int *, DeviceAttribute, int)           \
  X(retainContext, cuDevicePrimaryCtxRetain, ContextHandle *, int)             \
  X(releaseContext, cuDevicePrimaryCtxRelease_v2, int)                         \
  X(pushContext, cuCtxPushCurrent_v2, ContextHandle)                           \
  X(popContext, cuCtxPopCurrent_v2, ContextHandle *)                           \
  X(loadModule, cuModuleLoadData, Module *, const void *)                      \
  X(unloadModule, cuModuleUnload, Module)                                      \
  X(getFunction, cuModuleGetFunction, Function *, Module, const char *)        \
  X(setFunctionAttribute, cuFuncSetAttribute, Function, FunctionAttribute,     \
    int)                                                                       \
  X(allocate, cuMemAlloc_v2, Address *, size_t)                                \
  X(free, cuMemFree_v2, Address)                                               \
  X(allocatePinned, cuMemHostAlloc, void **, size_t, unsigned)                 \
  X(freePinned, cuMemFreeHost, void *)                                         \
  X(getMapped, cuMemHostGetDevicePointer_v2, Address *, void *, unsigned)      \
  X(createStream, cuStreamCreate, Stream *, unsigned)                          \
  X(destroyStream, cuStreamDestroy_v2, Stream)                                 \
  X(synchronize, cuStreamSynchronize, Stream)                                  \
  X(copyToDevice, cuMemcpyHtoDAsync_v2, Address, const void *, size_t, Stream) \
  X(copyToHost, cuMemcpyDtoHAsync_v2, void *, Address, size_t, Stream)         \
  X(copyOnDevice, cuMemcpyDtoDAsync_v2, Address, Address, size_t, Stream)      \
  X(fill, cuMemsetD8Async, Address, unsigned char, size_t, Stream)             \
  X(launch, cuLaunchKernel, Function, unsigned, unsigned, unsigned, unsigned,  \
    unsigned, unsigned, unsigned, Stream, void **, void **)

#define DV_BLAS_GEMM(T)                                                        \
  BlasHandle, BlasLayout, BlasLayout, int, int, int, const T *, const T *,     \
      int, long long, const T *, int, long long, const T *, T *, int,          \
      long long, int

#define DV_BLAS_FUNCTIONS(X)                                                   \
  X(create, cublasCreate_v2, BlasHandle *)                                     \
  X(destroy, cublasDestroy_v2, BlasHandle)                                     \
  X(setStream, cublasSetStream_v2, BlasHandle, Stream)                         \
  X(setMath, cublasSetMathMode, BlasHandle, BlasMath)                          \
  X(multiplyFloats, cublasSgemmStridedBatched, DV_BLAS_GEMM(float))            \
  X(multiplyDoubles, cublasDgemmStridedBatched, DV_BLAS_GEMM(double))

struct Blas {
#define DV_DECLARE(MEMBER, SYMBOL, ...) BlasStatus (*MEMBER)(__VA_ARGS__);
  DV_BLAS_FUNCTIONS(DV_DECLARE)
#undef DV_DECLARE
};

struct Driver {
#define DV_DECLARE(MEMBER, SYMBOL, ...) Result (*MEMBER)(__VA_ARGS__);
  DV_CUDA_FUNCTIONS(DV_DECLARE)
#undef DV_DECLARE

  /// Null if cuBLAS is not installed.
  const Blas *(*findBlas)();
  /// Tells a driver that checks memory that, from this point of the stream, a
  /// pooled block has `size` bytes and no contents. NVIDIA's has none.
  void (*reuse)(Address block, size_t size, Stream stream);
};

/// NVIDIA's driver. Fails if it is not installed.
const Driver &getSystemDriver();

/// Sets the driver for `cuda-sim` programs, which are refused until then.
void setSimulatedDriver(const Driver &driver);

} // namespace dv::rt::cuda

#endif // DV_RUNTIME_CUDADRIVER_H
