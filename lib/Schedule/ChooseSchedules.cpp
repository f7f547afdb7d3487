// --dv-choose-schedules: writes on each kernel what CpuSchedules.cpp or
// GpuSchedules.cpp chooses. Code generation then decides nothing.

#include "Choice.h"
#include "dv/Schedule/Passes.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

namespace dv {
#define GEN_PASS_DEF_CHOOSESCHEDULESPASS
#include "dv/Schedule/Passes.h.inc"
} // namespace dv

using namespace mlir;
using namespace dv;

Size::Size(Value tensor, size_t begin, size_t end) {
  SmallVector<int64_t> constants;
  for (size_t axis = begin; axis < end; ++axis) {
    OpFoldResult extent = core::getExtent(tensor, axis);
    if (!extent) {
      arguments.push_back(cast<BlockArgument>(tensor).getArgNumber());
      axes.push_back(static_cast<int64_t>(axis));
    } else if (std::optional<int64_t> constant = getConstantIntValue(extent)) {
      constants.push_back(*constant);
    } else {
      arguments.push_back(
          cast<BlockArgument>(cast<Value>(extent)).getArgNumber());
      axes.push_back(0);
    }
  }
  known = plan::countKnownElements(constants);
}

Size::Size(core::ReductionOpInterface op) {
  if (auto reduce = dyn_cast<core::ReduceOp>(*op)) {
    for (int64_t axis : reduce.getAxes())
      *this *= Size(reduce.getInput(), axis, axis + 1);
  } else if (op->hasTrait<core::Contraction>()) {
    // K is the weights' axes before the last, less a product's batch axes.
    size_t end = core::getShape(op->getOperand(1)).size() - 1;
    *this = Size(op->getOperand(1), end - op.getReducedShape().size(), end);
  } else {
    known = plan::countKnownElements(op.getReducedShape());
  }
}

Size &Size::operator*=(const Size &other) {
  known = plan::countKnownElements({known, other.known});
  llvm::append_range(arguments, other.arguments);
  llvm::append_range(axes, other.axes);
  return *this;
}

plan::GuardAttr Size::guardDynamicPart(MLIRContext *context,
                                       int64_t limit) const {
  return plan::GuardAttr::get(context,
                              DenseI64ArrayAttr::get(context, arguments),
                              DenseI64ArrayAttr::get(context, axes), limit);
}

GemmSizes::GemmSizes(core::ReductionOpInterface op) : k(op) {
  Value result = op->getResult(0);
  size_t rank = core::getShape(result).size();
  size_t firstOfM = isa<core::WindowOpInterface>(*op) ? 0 : rank - 2;
  batches = Size(result, 0, firstOfM);
  m = Size(result, firstOfM, rank - 1);
  n = Size(result, rank - 1, rank);
  all = Size(result, 0, rank);
}

namespace {

struct ChooseSchedules : dv::impl::ChooseSchedulesPassBase<ChooseSchedules> {
  using Base::Base;

  void runOnOperation() override {
    Builder builder(&getContext());
    MmaOptions mma{tf32, plan::findMmaTile(tile), splits};
    if (!mma.tile && !tile.empty()) {
      getOperation().emitError() << "there is no tile '" << tile << "'";
      return signalPassFailure();
    }
    for (plan::KernelOp kernel : getOperation().getOps<plan::KernelOp>()) {
      if (kernel.getSchedules())
        continue;
      Choices choices =
          device ? chooseForGpu(kernel, mma)
                 : chooseForCpu(kernel, vectorBytes, vectorRegisters);
      if (choices.empty()) {
        kernel.emitOpError("has ops that no one schedule can compute together; "
                           "let --dv-form-kernels group them");
        return signalPassFailure();
      }
      SmallVector<Attribute> schedules;
      for (const Choice &choice : choices)
        schedules.push_back(plan::ScheduleAttr::get(
            &getContext(), choice.loops, choice.threads, choice.lanes,
            choice.vector,
            choice.tile.empty() ? nullptr
                                : builder.getDenseI64ArrayAttr(choice.tile),
            choice.splits, choice.tf32, choice.when));
      kernel.setSchedulesAttr(builder.getArrayAttr(schedules));
    }
  }
};

} // namespace
