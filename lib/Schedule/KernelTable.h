// What the runtime needs to know of a kernel in order to launch it.

#ifndef DV_LIB_SCHEDULE_KERNELTABLE_H
#define DV_LIB_SCHEDULE_KERNELTABLE_H

#include "dv/Dialect/Plan.h"
#include "dv/Runtime/Program.h"

namespace dv {

/// The kernel must have schedules. Code generation fills in the grids.
rt::Kernel describeKernel(plan::KernelOp kernel);

} // namespace dv

#endif // DV_LIB_SCHEDULE_KERNELTABLE_H
