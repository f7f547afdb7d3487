// What a warp's matrix instructions compute, as an H100 was recorded to.

#ifndef DV_LIB_SIMULATOR_MATRICES_H
#define DV_LIB_SIMULATOR_MATRICES_H

#include "dv/Runtime/KernelABI.h"

#include <array>

namespace dv::rt::cuda::sim {

/// For each lane, its operands. The results replace the first four.
using WarpOperands = std::array<uint64_t *, kWarpSize>;

/// `mma.sync`. `kind` is one of the three Multiply requests.
void multiplyMatrices(SimulatedThread::Request kind, const WarpOperands &lanes);

/// `ldmatrix.x4`, given the 16 bytes that each lane's address leads to.
void loadMatrices(const std::array<const void *, kWarpSize> &rows,
                  const WarpOperands &lanes);

} // namespace dv::rt::cuda::sim

#endif // DV_LIB_SIMULATOR_MATRICES_H
