// The innermost loops of matrix products and convolutions. Every kernel of a
// model calls the same few, which are compiled once.

#ifndef DV_LIB_CODEGEN_CPU_MICROKERNEL_H
#define DV_LIB_CODEGEN_CPU_MICROKERNEL_H

#include "Emitter.h"
#include "dv/Dialect/Plan.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace dv::codegen {

/// Multiplies a few rows by one panel of weights.
class MicroKernel {
public:
  MicroKernel(mlir::Type type, plan::ScheduleAttr schedule);

  struct Arguments {
    /// From 1 to the height.
    Int rows;
    /// For each tap, `getHeight()` pointers to `length` consecutive inputs.
    mlir::Value sources;
    Int taps, length;
    mlir::Value panel;
    /// Where the sums go, and the elements from one of their rows to the next.
    mlir::Value sums;
    Int stride;
    /// Memory that will be needed soon, and how far to advance in it for each
    /// K.
    mlir::Value upcoming;
    Int prefetchStride;
  };

  int64_t getHeight() const { return height; }

  /// Emits a call, and the function if the module lacks it.
  void call(Emitter &e, const Arguments &arguments) const;

private:
  mlir::LLVM::LLVMFuncOp define(mlir::ModuleOp module) const;
  void emitRows(Emitter &e, const Arguments &arguments, int64_t count) const;

  mlir::Type type;
  int64_t height, width, vectors;
  std::string name;
};

} // namespace dv::codegen

#endif // DV_LIB_CODEGEN_CPU_MICROKERNEL_H
