// --dv-check-phase: ends each phase of the back end, so that the next may rely
// on its contract whether the IR came from a pass or from a file.

#include "Lifetimes.h"
#include "dv/Dialect/Evidence.h"
#include "dv/Schedule/Passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace dv {
#define GEN_PASS_DEF_CHECKPHASEPASS
#include "dv/Schedule/Passes.h.inc"
} // namespace dv

using namespace mlir;
using namespace dv;
using plan::Phase;

static bool isAllowed(Operation *op, Phase phase) {
  if (isa<core::CompositeOp, core::YieldOp>(op))
    return phase <= Phase::Core;
  if (isa<plan::DispatchOpInterface, plan::TransferOp>(op))
    return phase >= Phase::Scheduled;
  if (isa<ReadOp, AssignOp>(op))
    return !getComponent(op) && !hasEvidence(op);
  if (auto constant = dyn_cast<arith::ConstantOp>(op))
    return constant.getType().isIntOrIndex();
  return isa<core::CoreDialect>(op->getDialect()) ||
         isa<ConstantOp, HandleOp, plan::CallOp, arith::IndexCastOp, scf::IfOp,
             scf::WhileOp, scf::YieldOp, scf::ConditionOp, func::ReturnOp>(op);
}

static bool isPlainType(Type type) {
  return isa<RankedTensorType, IndexType>(type) || type.isInteger(1);
}

/// What the user of dv-opt has probably left out.
static StringRef findMissingStep(Operation *op) {
  StringRef dialect = op->getName().getDialectNamespace();
  if (dialect == "dv" || dialect == "func")
    return "; run --dv-pipeline and --dv-lower first";
  if (dialect == "graph")
    return "; run --dv-lower first";
  if (isa<core::CompositeOp, core::YieldOp>(op))
    return "; run --dv-schedule first";
  return "";
}

static LogicalResult checkOp(Operation *op, Phase phase, bool isForGpu) {
  if (!op->isRegistered() || !isAllowed(op, phase))
    return op->emitOpError("cannot be left after the phase ")
           << plan::getName(phase) << findMissingStep(op);
  if (!llvm::all_of(op->getResultTypes(), isPlainType))
    return op->emitOpError("must give ranked tensors or indices");
  if (isa<plan::DispatchOpInterface>(op) &&
      plan::isOnDevice(op->getResult(0).getType()) != isForGpu)
    return op->emitOpError(
        "has its tensors in the wrong memory for the target");
  return success();
}

static LogicalResult checkFunction(func::FuncOp function, Phase phase,
                                   bool isForGpu, const SymbolTable &symbols) {
  if (!function.getBody().hasOneBlock() ||
      !llvm::all_of(function.getArgumentTypes(), isPlainType))
    return function.emitOpError(
        "must have one block, and ranked arguments; run --dv-lower first");
  WalkResult walked = function.front().walk(
      [&](Operation *op) { return WalkResult(checkOp(op, phase, isForGpu)); });
  if (walked.wasInterrupted())
    return failure();
  return phase == Phase::Plan ? checkSlots(function.front(), symbols)
                              : success();
}

static LogicalResult checkKernel(plan::KernelOp kernel, bool isForGpu) {
  if (!kernel.getSchedules() ||
      llvm::any_of(
          kernel.getSchedulesAttr().getAsRange<plan::ScheduleAttr>(),
          [&](auto schedule) { return schedule.isForGpu() != isForGpu; }))
    return kernel.emitOpError(
        "needs schedules for the target; run --dv-choose-schedules first");
  return success();
}

static LogicalResult checkModule(ModuleOp module, Phase phase) {
  auto target = module->getAttrOfType<plan::TargetAttr>(plan::kTargetAttr);
  if (phase >= Phase::Scheduled && !target)
    return module.emitOpError(
        "must say which target it was scheduled for; run --dv-schedule first");
  bool isForGpu = target && target.getName() == "cuda";
  for (plan::KernelOp kernel : module.getOps<plan::KernelOp>())
    if (failed(checkKernel(kernel, isForGpu)))
      return failure();
  SymbolTable symbols(module);
  for (func::FuncOp function : module.getOps<func::FuncOp>())
    if (failed(checkFunction(function, phase, isForGpu, symbols)))
      return failure();
  return success();
}

namespace {

struct CheckPhase : dv::impl::CheckPhasePassBase<CheckPhase> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    Phase reached = plan::findPhase(phase).value_or(Phase::Graph);
    if (reached == Phase::Graph) {
      emitError(module.getLoc(),
                "the phase must be lowered, core, scheduled or plan");
      return signalPassFailure();
    }
    if (!target.empty())
      module->setAttr(plan::kTargetAttr,
                      plan::TargetAttr::get(&getContext(), target, features));
    if (failed(checkModule(module, reached)))
      return signalPassFailure();
    module->setAttr(plan::kPhaseAttr, StringAttr::get(&getContext(), phase));
    markAllAnalysesPreserved();
  }
};

} // namespace
