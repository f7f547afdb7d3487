// The parts of the CUDA driver API that dv uses. They are declared here so that
// the runtime builds without the toolkit; a test holds them against cuda.h.

#ifndef DV_RUNTIME_CUDADRIVER_H
#define DV_RUNTIME_CUDADRIVER_H

#include <bit>
#include <cstddef>

struct CUctx_st;
struct CUfunc_st;
struct CUgraph_st;
struct CUgraphExec_st;
struct CUmod_st;
struct CUstream_st;

namespace dv::rt::cuda {

using Address = unsigned long long;
using ContextHandle = CUctx_st *;
using Function = CUfunc_st *;
using Graph = CUgraph_st *;
using GraphExec = CUgraphExec_st *;
using Module = CUmod_st *;
using Stream = CUstream_st *;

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
  kIllegalState = 401,
  kNotFound = 500,
  kIllegalAddress = 700,
  kCaptureUnsupported = 900,
  kCaptureInvalidated = 901,
  kCaptureWrongThread = 908,
};

enum DeviceAttribute : unsigned {
  kMultiprocessors = 16,
  kMajorVersion = 75,
  kMinorVersion = 76,
};

enum FunctionAttribute : unsigned { kMaxDynamicSharedBytes = 8 };

enum PointerAttribute : unsigned {
  kMemoryType = 2, ///< An unsigned.
  kBufferId = 7,   ///< An unsigned long long.
};
enum CaptureMode : unsigned {
  kGlobalCapture = 0,
  kThreadLocalCapture = 1,
  kRelaxedCapture = 2
};
// NOLINTEND(performance-enum-size)

constexpr unsigned kNonBlockingStream = 1, kMappedToDevice = 2;
/// Values of kMemoryType.
constexpr unsigned kHostMemory = 1, kDeviceMemory = 2;
/// A function must opt in to more shared memory than this.
constexpr unsigned kDefaultSharedBytes = 48 << 10;

/// The legacy default stream, with which other libraries order their work.
inline Stream getDefaultStream() { return std::bit_cast<Stream>(size_t{1}); }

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
  X(getPointerAttribute, cuPointerGetAttribute, void *, PointerAttribute,      \
    Address)                                                                   \
  X(createStream, cuStreamCreate, Stream *, unsigned)                          \
  X(destroyStream, cuStreamDestroy_v2, Stream)                                 \
  X(synchronize, cuStreamSynchronize, Stream)                                  \
  X(copyToDevice, cuMemcpyHtoDAsync_v2, Address, const void *, size_t, Stream) \
  X(copyToHost, cuMemcpyDtoHAsync_v2, void *, Address, size_t, Stream)         \
  X(copyOnDevice, cuMemcpyDtoDAsync_v2, Address, Address, size_t, Stream)      \
  X(fill, cuMemsetD8Async, Address, unsigned char, size_t, Stream)             \
  X(beginCapture, cuStreamBeginCapture_v2, Stream, CaptureMode)                \
  X(endCapture, cuStreamEndCapture, Stream, Graph *)                           \
  X(destroyGraph, cuGraphDestroy, Graph)                                       \
  X(launchGraph, cuGraphLaunch, GraphExec, Stream)                             \
  X(destroyGraphExec, cuGraphExecDestroy, GraphExec)                           \
  X(launch, cuLaunchKernel, Function, unsigned, unsigned, unsigned, unsigned,  \
    unsigned, unsigned, unsigned, Stream, void **, void **)

/// These are null in a driver that lacks them, as one before CUDA 11.4 does.
#define DV_OPTIONAL_CUDA_FUNCTIONS(X)                                          \
  X(instantiateGraph, cuGraphInstantiateWithFlags, GraphExec *, Graph,         \
    unsigned long long)

struct Blas;

struct Driver {
#define DV_DECLARE(MEMBER, SYMBOL, ...) Result (*MEMBER)(__VA_ARGS__);
  DV_CUDA_FUNCTIONS(DV_DECLARE)
  DV_OPTIONAL_CUDA_FUNCTIONS(DV_DECLARE)
#undef DV_DECLARE

  /// Null if cuBLASLt is not installed.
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
