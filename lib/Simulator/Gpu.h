// The state that the simulated driver and the simulated cuBLAS share.

#ifndef DV_LIB_SIMULATOR_GPU_H
#define DV_LIB_SIMULATOR_GPU_H

#include "Memory.h"
#include "dv/Simulator/Simulator.h"

#include <functional>
#include <map>
#include <mutex>
#include <set>

/// Work runs only when the host waits for it, so a result is not visible
/// before.
struct CUstream_st {
  std::vector<std::function<void()>> queue;
};

struct CUctx_st {
  int references = 0;
  dv::rt::cuda::sim::Memory memory;
  std::set<CUstream_st *> streams;
  std::set<CUmod_st *> modules;
  /// The shared memory that functions have opted in to.
  std::map<CUfunc_st *, unsigned> sharedLimits;
  std::map<cublasContext *, std::shared_ptr<cublasContext>> handles;
};

namespace dv::rt::cuda::sim {

/// What the driver claims to run on. Tests may change it between contexts.
struct Hardware {
  static constexpr int kMaxDevices = 2;

  int driverVersion = 13000;
  int devices = kMaxDevices;
  int chip = 90;
  /// Few, so that small tensors already make kernels stride over the grid.
  int multiprocessors = 1;
  size_t memoryBytes = size_t{16} << 30;
  /// The most that a function may opt in to.
  int sharedBytes = 232'448;
  bool hasBlas = true;
  /// What each of cuBLAS's GEMMs gives.
  BlasStatus blasStatus = kBlasSuccess;
};

Hardware &getHardware();

/// What contexts still held when they ended. If a process ends without having
/// taken this, it prints it and fails.
std::string takeLeaks();

/// Held during every call.
std::mutex &getMutex();
/// The calling thread's context if it is alive, or else null.
ContextHandle getCurrent();

const Blas &getBlas();

} // namespace dv::rt::cuda::sim

#endif // DV_LIB_SIMULATOR_GPU_H
