// The stand-in for NVIDIA's driver that runs `cuda-sim` programs.

#ifndef DV_SIMULATOR_SIMULATOR_H
#define DV_SIMULATOR_SIMULATOR_H

#include "dv/Runtime/CudaDriver.h"

namespace dv::rt::cuda {

/// A driver whose memory the host cannot touch and whose modules are kernels
/// retargeted to the CPU.
const Driver &getSimulatedDriver();

/// Lets the runtime load `cuda-sim` programs from now on.
inline void enableSimulator() { setSimulatedDriver(getSimulatedDriver()); }

} // namespace dv::rt::cuda

#endif // DV_SIMULATOR_SIMULATOR_H
