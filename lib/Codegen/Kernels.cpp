// What the passes that replace a plan by code have in common.

#include "Elements.h"

using namespace mlir;
using namespace dv;

OwningOpRef<ModuleOp> codegen::cloneKernels(ModuleOp plan) {
  OwningOpRef<ModuleOp> module = ModuleOp::create(plan.getLoc());
  for (plan::KernelOp kernel : plan.getOps<plan::KernelOp>())
    module->push_back(kernel.clone());
  return module;
}

LogicalResult codegen::replaceKernels(
    ModuleOp module, bool isForGpu,
    function_ref<void(plan::KernelOp, plan::ScheduleAttr, StringRef)> emit) {
  OwningOpRef<ModuleOp> old = ModuleOp::create(module.getLoc());
  old->getBody()->getOperations().splice(old->end(),
                                         module.getBody()->getOperations());
  for (plan::KernelOp kernel : old->getOps<plan::KernelOp>()) {
    if (!kernel.getSchedules())
      return kernel.emitOpError("needs --dv-choose-schedules first");
    for (auto [position, schedule] : llvm::enumerate(
             kernel.getSchedulesAttr().getAsRange<plan::ScheduleAttr>())) {
      if (schedule.isForGpu() != isForGpu)
        return kernel.emitOpError("was scheduled for another target");
      emit(kernel, schedule, kernel.getVariantName(position));
    }
  }
  return success();
}
