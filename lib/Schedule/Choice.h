// What the choices of schedule for a CPU and for a GPU share.

#ifndef DV_LIB_SCHEDULE_CHOICE_H
#define DV_LIB_SCHEDULE_CHOICE_H

#include "dv/Dialect/Schedules.h"

namespace dv {

/// A product of some of a kernel's extents: a known number, times those that
/// only a launch knows.
class Size {
public:
  Size() = default;
  /// Of the axes from `begin` to `end` of a tensor in a kernel.
  Size(mlir::Value tensor, size_t begin, size_t end);
  /// Of all that a reduction combines for one result.
  explicit Size(core::ReductionOpInterface op);

  Size &operator*=(const Size &other);
  bool isStatic() const { return arguments.empty(); }
  bool mayReach(int64_t least) const { return !isStatic() || known >= least; }
  /// Holds if the factors that are not known multiply to `limit` or less.
  plan::GuardAttr guardDynamicPart(mlir::MLIRContext *context,
                                   int64_t limit) const;

  int64_t known = 1;
  /// The other factors, as in a guard.
  llvm::SmallVector<int64_t> arguments, axes;
};

/// A contraction as [batches, M, K] by [batches, K, N].
struct GemmSizes {
  explicit GemmSizes(core::ReductionOpInterface op);

  Size batches, m, n, k, all;
};

/// The fields of a plan::ScheduleAttr.
struct Choice {
  plan::Loops loops;
  int64_t threads = 0, lanes = 1, vector = 1;
  llvm::SmallVector<int64_t> tile;
  plan::GuardAttr when;
  int64_t splits = 0;
  bool tf32 = false;
};

using Choices = llvm::SmallVector<Choice, 1>;

/// How products use tensor cores.
struct MmaOptions {
  bool tf32 = false;
  /// These take the choice from the launch.
  std::optional<plan::MmaTile> tile;
  int64_t splits = 0;
};

// These give nothing if no loops suit the kernel.

Choices chooseForCpu(plan::KernelOp kernel, int64_t vectorBytes,
                     int64_t vectorRegisters);
Choices chooseForGpu(plan::KernelOp kernel, const MmaOptions &options);

} // namespace dv

#endif // DV_LIB_SCHEDULE_CHOICE_H
