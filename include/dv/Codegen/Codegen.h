// Generates native code for the kernels of a plan.

#ifndef DV_CODEGEN_CODEGEN_H
#define DV_CODEGEN_CODEGEN_H

#include "dv/Runtime/Program.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/PassManager.h"

namespace dv {

/// What the CPU back end needs to know of a processor.
struct CpuTarget {
  static constexpr llvm::StringLiteral kNames =
      "native, sse2, avx2, avx2-vnni, avx512, avx512-vnni, neon or "
      "neon-dotprod";

  /// One of `kNames`. `native` has the processor's dot-product instructions
  /// only if they are wanted, so that other files do not depend on them.
  static std::optional<CpuTarget> find(llvm::StringRef name,
                                       bool wantsDotProducts = false);
  /// For names with commas between them. The widest comes first, and there are
  /// none if a name is unknown.
  static std::vector<CpuTarget> findAll(llvm::StringRef names,
                                        bool wantsDotProducts = false);

  /// As LLVM names them: "+avx,+avx2".
  std::string features;
  unsigned vectorBytes = 16;
  unsigned vectorRegisters = 16;
  /// The inputs of its dot-product instruction, "ui8" or "i8", if it has one.
  std::string byteInputs;

  /// The vectors across a register tile. The rest of the registers hold six
  /// rows of sums, and the value being broadcast.
  unsigned getTileVectors() const { return vectorRegisters / 8; }
};

/// Called after each stage, with its name and a function that prints its IR.
using StageViewer =
    std::function<void(llvm::StringRef stage,
                       llvm::function_ref<void(llvm::raw_ostream &)> print)>;

struct CudaTarget {
  /// One cubin for each, such as "sm_90". Other chips use the PTX.
  std::vector<std::string> architectures;
  /// Also retarget the kernels to the CPU, and keep only that.
  bool simulated = false;
  StageViewer show = [](auto, auto) {};
};

/// Adds the dialects and translations that code generation uses.
void registerCodegenDialects(mlir::DialectRegistry &registry);

// These take a plan to the LLVM dialect, and to NVVM.

void buildCpuPipeline(mlir::OpPassManager &passes,
                      llvm::StringRef features = "+f16c");
void buildCudaPipeline(mlir::OpPassManager &passes);

// These add code to the program that was built from `plan`.

/// One shared object with a function for each schedule, for the processor in
/// `plan.target`.
mlir::LogicalResult generateCpuCode(mlir::ModuleOp plan,
                                    llvm::StringRef features,
                                    rt::Program &program);

/// Cubins and then PTX. Needs the CUDA Toolkit, at CUDA_HOME if that is set.
mlir::LogicalResult generateCudaCode(mlir::ModuleOp plan,
                                     const CudaTarget &target,
                                     rt::Program &program);

} // namespace dv

#endif // DV_CODEGEN_CODEGEN_H
