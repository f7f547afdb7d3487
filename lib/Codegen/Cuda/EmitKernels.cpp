// --dv-emit-gpu-kernels: a `gpu.func` for each schedule of each kernel.

#include "Cuda/GpuEmitter.h"
#include "dv/Codegen/Passes.h"

#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace dv {
#define GEN_PASS_DEF_EMITGPUKERNELSPASS
#include "dv/Codegen/Passes.h.inc"
} // namespace dv

using namespace mlir;
using namespace dv;
using namespace dv::codegen;

static void emitGpuLoops(GpuEmitter &e) {
  using enum plan::Loops;
  Operation *root = e.getRoot();
  switch (e.getSchedule().getLoops()) {
  case Flat: return emitFlat(e);
  case Nest: return emitNest(e);
  case Transpose: return emitTiledTranspose(e);
  case Reduce:
  case Columns:
  case Rows: return emitLaneGroups(e);
  case Gemm: return emitGemm(e);
  case Mma: return emitMmaGemm(e);
  case Attention: return emitAttention(e);
  case Update: return emitUpdate(e, cast<core::UpdateSliceOp>(root));
  case Scatter: return emitScatter(e, cast<core::ScatterOp>(root));
  case Scan: return emitScan(e, cast<core::ScanOp>(root));
  case Sort: return emitSort(e, cast<core::SortOp>(root));
  default: llvm_unreachable("the verifier allows no other loops on a GPU");
  }
}

/// A kernel with `mma` schedules has either those or its others.
static bool isForChip(plan::KernelOp kernel, plan::ScheduleAttr schedule,
                      bool hasTensorCores) {
  auto last =
      cast<plan::ScheduleAttr>(kernel.getSchedulesAttr().getValue().back());
  if (last.getLoops() != plan::Loops::Mma)
    return true;
  return (schedule.getLoops() == plan::Loops::Mma) == hasTensorCores;
}

static void emitGpuKernel(gpu::GPUModuleOp module, bool hasTensorCores,
                          plan::KernelOp kernel, plan::ScheduleAttr schedule,
                          StringRef name) {
  if (!isForChip(kernel, schedule, hasTensorCores))
    return;
  auto builder = OpBuilder::atBlockEnd(module.getBody());
  auto function = gpu::GPUFuncOp::create(
      builder, kernel.getLoc(), name,
      builder.getFunctionType(GpuEmitter::getParameterTypes(kernel, schedule),
                              {}));
  function->setAttr(gpu::GPUDialect::getKernelFuncAttrName(),
                    builder.getUnitAttr());
  builder.setInsertionPointToStart(&function.front());
  GpuEmitter e(builder, kernel, schedule, function.getArguments(),
               hasTensorCores);
  if (hasElements(kernel.getResults()[0]))
    emitGpuLoops(e);
  e.emitStatus();
  gpu::ReturnOp::create(builder, e.loc);
  // It keeps ptxas within the registers that so many threads can have.
  function.setKnownBlockSize({{static_cast<int32_t>(e.grid.threads), 1, 1}});
  function->setAttr(plan::kGridAttr, builder.getDenseI64ArrayAttr(
                                         {e.grid.threads, e.grid.sharedBytes,
                                          e.grid.rows, e.grid.columns}));
}

namespace {

struct EmitGpuKernels : dv::impl::EmitGpuKernelsPassBase<EmitGpuKernels> {
  using Base::Base;

  void runOnOperation() override {
    OpBuilder builder(&getContext());
    Location loc = getOperation().getLoc();
    OwningOpRef<gpu::GPUModuleOp> kernels =
        gpu::GPUModuleOp::create(builder, loc, "kernels");
    builder.setInsertionPointToStart(kernels->getBody());
    LLVM::GlobalOp::create(builder, loc,
                           LLVM::LLVMArrayType::get(builder.getI8Type(), 0),
                           /*isConstant=*/false, LLVM::Linkage::External,
                           GpuEmitter::kSharedSymbol, Attribute(),
                           /*alignment=*/128, GpuEmitter::kSharedSpace);
    if (failed(replaceKernels(
            getOperation(), /*isForGpu=*/true,
            std::bind_front(emitGpuKernel, *kernels, tensorCores.getValue()))))
      return signalPassFailure();
    getOperation().push_back(kernels.release());
  }
};

} // namespace
