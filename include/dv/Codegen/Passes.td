// The passes from kernels to code.

include "mlir/Pass/PassBase.td"

def EmitCpuKernelsPass : Pass<"dv-emit-cpu-kernels", "::mlir::ModuleOp"> {
  let summary = "Replace a plan by the loops of its kernels, for a CPU";
  let description = [{
    Each schedule becomes a function in `scf`, `arith` and `vector`, whose parameters
    are the kernel ABI's and then the number of its task and the count of tasks.
    The micro-kernels that they call are added. Everything else goes.

    With `--dv-form-kernels --dv-choose-schedules --dv-emit-cpu-kernels`,

    ```mlir
    func.func @f(%x: tensor<4xf32>) -> tensor<4xf32> {
      %y = core.map exp %x : tensor<4xf32> -> tensor<4xf32>
      return %y : tensor<4xf32>
    }
    ```

    becomes

    ```mlir
    llvm.func @dv_map_1(%arg0: !llvm.ptr, %arg1: i64, %arg2: !llvm.ptr, %arg3: i64, %arg4: !llvm.ptr, %arg5: i64, %arg6: i64) {
      ...
      scf.for ...
        ... = math.exp ...
        ...
    ```
  }];
  let options = [
    Option<"features", "features", "std::string", "",
           "The processor's features, which decide how integers are multiplied">,
  ];
  let dependentDialects = ["::mlir::LLVM::LLVMDialect", "::mlir::arith::ArithDialect",
    "::mlir::math::MathDialect", "::mlir::scf::SCFDialect",
    "::mlir::vector::VectorDialect"];
}

def ExpandMathPass : Pass<"dv-expand-math", "::mlir::ModuleOp"> {
  let summary = "Replace a CPU kernel's transcendental functions";
  let description = [{
    The common float32 functions become polynomials, which vectorise. Those that
    LLVM has no exact intrinsic for become calls of the C library. A saturating cast
    becomes a clamp and a plain cast, which vectorise too.

    With `--dv-form-kernels --dv-choose-schedules --dv-emit-cpu-kernels --dv-expand-math`,

    ```mlir
    func.func @f(%x: tensor<4xf32>) -> tensor<4xf32> {
      %y = core.map asinh %x : tensor<4xf32> -> tensor<4xf32>
      return %y : tensor<4xf32>
    }
    ```

    becomes

    ```mlir
    ...
        ... = func.call @asinhf(...
        ...
    ```
  }];
  let options = [
    Option<"convertsHalves", "converts-halves", "bool", "true",
           "The processor converts float16, so that needs no formula">,
  ];
  let dependentDialects = ["::mlir::LLVM::LLVMDialect", "::mlir::arith::ArithDialect",
    "::mlir::func::FuncDialect", "::mlir::math::MathDialect",
    "::mlir::vector::VectorDialect"];
}

def EmitGpuKernelsPass : Pass<"dv-emit-gpu-kernels", "::mlir::ModuleOp"> {
  let summary = "Replace a plan by the loops of its kernels, for a GPU";
  let description = [{
    Each schedule becomes a `gpu.func`. Its `plan.grid` has the threads and the bytes
    of shared memory of a block, and the rows and columns of the result that are
    worth one. Everything else goes.

    With `--dv-form-kernels=device --dv-choose-schedules=device --dv-emit-gpu-kernels`,

    ```mlir
    func.func @f(%x: tensor<4xf32>) -> tensor<4xf32> {
      %y = core.map exp %x : tensor<4xf32> -> tensor<4xf32>
      return %y : tensor<4xf32>
    }
    ```

    becomes

    ```mlir
    gpu.module @kernels {
      ...
      gpu.func @dv_map_1(...) kernel attributes {known_block_size = array<i32: 256, 1, 1>, plan.grid = array<i64: 256, 0, 256, 0>} {
        ...
    ```
  }];
  let options = [
    Option<"tensorCores", "tensor-cores", "bool", "true",
           "For sm_80 and later: a kernel's `mma` schedules, and not its others">,
  ];
  let dependentDialects = ["::mlir::LLVM::LLVMDialect", "::mlir::NVVM::NVVMDialect",
    "::mlir::arith::ArithDialect", "::mlir::complex::ComplexDialect",
    "::mlir::gpu::GPUDialect", "::mlir::math::MathDialect",
    "::mlir::scf::SCFDialect"];
}
