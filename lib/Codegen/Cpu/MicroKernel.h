// The innermost loops of matrix products and convolutions. Every kernel of a
// model calls the same few, which are compiled once.

#ifndef DV_LIB_CODEGEN_CPU_MICROKERNEL_H
#define DV_LIB_CODEGEN_CPU_MICROKERNEL_H

#include "Emitter.h"
#include "dv/Dialect/Plan.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace dv::codegen {

/// Multiplies a few rows by a panel of weights, in strips of `width` columns.
class MicroKernel {
public:
  MicroKernel(mlir::Operation *contraction, plan::ScheduleAttr schedule,
              int64_t width, llvm::StringRef features);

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

  /// Emits the calls, and the function if the module lacks it.
  void call(Emitter &e, const Arguments &arguments) const;

  /// As generated code holds them.
  const mlir::Type inputType, weightType, sumType;

private:
  mlir::LLVM::LLVMFuncOp define(mlir::ModuleOp module) const;
  mlir::Value loadWeights(Emitter &e, mlir::Value panel, Int offset) const;
  mlir::Value loadInput(Emitter &e, mlir::Value source, Int step) const;
  Values addStep(Emitter &e, mlir::ValueRange sources, mlir::Value panel,
                 Int step, mlir::ValueRange sums) const;
  void emitRows(Emitter &e, const Arguments &arguments, int64_t count) const;

  bool hasUnsignedInputs;
  llvm::StringRef features;
  int64_t height, width, panelWidth, interleave;
  /// The elements of one register, and the registers across the tile.
  int64_t lanes, vectors;
  std::string name;
};

} // namespace dv::codegen

#endif // DV_LIB_CODEGEN_CPU_MICROKERNEL_H
