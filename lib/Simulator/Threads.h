// Runs a simulated kernel's threads, and checks how they work together.

#ifndef DV_LIB_SIMULATOR_THREADS_H
#define DV_LIB_SIMULATOR_THREADS_H

#include "Memory.h"
#include "dv/Runtime/KernelABI.h"

struct CUfunc_st {
  dv::rt::SimulatedKernel start;
  dv::rt::SimulatedResume resume;
  dv::rt::SimulatedThread *thread;
  /// How many bytes each parameter has.
  std::vector<uint8_t> parameterSizes;
};

namespace dv::rt::cuda::sim {

struct Launch {
  CUfunc_st function;
  uint32_t blocks, threads, sharedBytes;
  /// A word for each parameter.
  std::vector<uint64_t> arguments;
};

/// Runs one block after another, and stops at the first fault in `memory`.
void run(Launch launch, Memory &memory);

} // namespace dv::rt::cuda::sim

#endif // DV_LIB_SIMULATOR_THREADS_H
