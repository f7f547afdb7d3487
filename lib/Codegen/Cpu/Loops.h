// The loop nests of CPU kernels.

#ifndef DV_LIB_CODEGEN_CPU_LOOPS_H
#define DV_LIB_CODEGEN_CPU_LOOPS_H

#include "Elements.h"

namespace dv::codegen {

/// Which of the equal parts of a kernel's work a call is to do.
struct Task {
  Int number, count;

  /// The bounds of this task's part of `total` items.
  Int begin(Int total) const { return total * number / count; }
  Int end(Int total) const { return total * (number + 1) / count; }
};

/// Emits the result's columns from `begin` to `end` in one row. `getReduced`
/// gives the reduction's element for a column, if the caller has computed it.
void emitRow(KernelEmitter &e, Int row, Int begin, Int end,
             llvm::function_ref<mlir::Value(Int)> getReduced = nullptr);

/// The loops that the kernel's schedule names, for a processor's features.
void emitLoops(KernelEmitter &e, Task task, llvm::StringRef features);

/// A contraction over panels, in register tiles. It adds its micro-kernel to
/// the module.
void emitGemm(KernelEmitter &e, Task task, llvm::StringRef features);
/// The same for a range of a convolution's pixels.
void emitGemmRows(KernelEmitter &e, Int begin, Int end,
                  llvm::StringRef features);

void emitSmallWindow(KernelEmitter &e, Task task);
/// A convolution and a small window, with a band of lines between them.
void emitBand(KernelEmitter &e, Task task, llvm::StringRef features);
void emitCpuAttention(KernelEmitter &e, Task task);
void emitCpuTranspose(KernelEmitter &e, Task task);

} // namespace dv::codegen

#endif // DV_LIB_CODEGEN_CPU_LOOPS_H
