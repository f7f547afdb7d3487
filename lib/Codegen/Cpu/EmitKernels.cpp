// --dv-emit-cpu-kernels: a function for each schedule of each kernel.

#include "Cpu/Loops.h"
#include "dv/Codegen/Passes.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace dv {
#define GEN_PASS_DEF_EMITCPUKERNELSPASS
#include "dv/Codegen/Passes.h.inc"
} // namespace dv

using namespace mlir;
using namespace dv;
using namespace dv::codegen;

static void emitCpuKernel(ModuleOp module, StringRef features,
                          plan::KernelOp kernel, plan::ScheduleAttr schedule,
                          StringRef name) {
  auto builder = OpBuilder::atBlockEnd(module.getBody());
  SmallVector<Type> types = KernelEmitter::getParameterTypes(kernel);
  types.append(2, builder.getI64Type());
  auto function = LLVM::LLVMFuncOp::create(
      builder, kernel.getLoc(), name,
      LLVM::LLVMFunctionType::get(builder.getType<LLVM::LLVMVoidType>(),
                                  types));
  builder.setInsertionPointToStart(function.addEntryBlock(builder));
  KernelEmitter e(builder, kernel, schedule,
                  function.getArguments().drop_back(2));
  Task task{{e, function.getArgument(types.size() - 2)},
            {e, function.getArguments().back()}};
  if (hasElements(kernel.getResults()[0]))
    emitLoops(e, task, features);
  e.emitStatus();
  LLVM::ReturnOp::create(builder, e.loc, ValueRange());
}

namespace {

struct EmitCpuKernels : dv::impl::EmitCpuKernelsPassBase<EmitCpuKernels> {
  using Base::Base;

  void runOnOperation() override {
    if (failed(replaceKernels(getOperation(), /*isForGpu=*/false,
                              std::bind_front(emitCpuKernel, getOperation(),
                                              StringRef(features)))))
      signalPassFailure();
  }
};

} // namespace
