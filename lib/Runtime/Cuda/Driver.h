// The part of the CUDA driver API that dv uses. It is declared here so that the
// runtime builds without the toolkit; a test holds it against cuda.h.

#ifndef DV_LIB_RUNTIME_CUDA_DRIVER_H
#define DV_LIB_RUNTIME_CUDA_DRIVER_H

#include <cstddef>

struct CUctx_st;
struct CUfunc_st;
struct CUmod_st;
struct CUstream_st;

namespace dv::rt::cuda {

using Address = unsigned long long;
using Context = CUctx_st *;
using Function = CUfunc_st *;
using Module = CUmod_st *;
using Stream = CUstream_st *;

// NOLINTNEXTLINE(performance-enum-size): it is the size of CUresult.
enum Result : unsigned {
  kSuccess = 0,
  kInvalidValue = 1,
  kOutOfMemory = 2,
  kNotInitialized = 3,
  kNoDevice = 100,
  kInvalidDevice = 101,
  kInvalidImage = 200,
  kInvalidContext = 201,
  kNoBinaryForGpu = 209,
  kNotFound = 500,
  kIllegalAddress = 700,
};

/// X(member, exported symbol, parameters...)
#define DV_CUDA_FUNCTIONS(X)                                                   \
  X(init, cuInit, unsigned)                                                    \
  X(getErrorString, cuGetErrorString, Result, const char **)                   \
  X(getDevice, cuDeviceGet, int *, int)                                        \
  X(retainContext, cuDevicePrimaryCtxRetain, Context *, int)                   \
  X(releaseContext, cuDevicePrimaryCtxRelease_v2, int)                         \
  X(setContext, cuCtxSetCurrent, Context)                                      \
  X(loadModule, cuModuleLoadData, Module *, const void *)                      \
  X(unloadModule, cuModuleUnload, Module)                                      \
  X(getFunction, cuModuleGetFunction, Function *, Module, const char *)        \
  X(allocate, cuMemAlloc_v2, Address *, size_t)                                \
  X(free, cuMemFree_v2, Address)                                               \
  X(setWords, cuMemsetD32_v2, Address, unsigned, size_t)                       \
  X(copyToDevice, cuMemcpyHtoD_v2, Address, const void *, size_t)              \
  X(copyToHost, cuMemcpyDtoH_v2, void *, Address, size_t)                      \
  X(launch, cuLaunchKernel, Function, unsigned, unsigned, unsigned, unsigned,  \
    unsigned, unsigned, unsigned, Stream, void **, void **)

struct Driver {
#define DV_DECLARE(MEMBER, SYMBOL, ...) Result (*MEMBER)(__VA_ARGS__);
  DV_CUDA_FUNCTIONS(DV_DECLARE)
#undef DV_DECLARE
};

/// NVIDIA's driver. Fails if it is not installed.
const Driver &getSystemDriver();

/// A driver whose memory the host cannot touch and whose modules are kernels
/// retargeted to the CPU.
const Driver &getSimulatedDriver();

} // namespace dv::rt::cuda

#endif // DV_LIB_RUNTIME_CUDA_DRIVER_H
