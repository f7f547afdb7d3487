// --dv-insert-transfers: says in each tensor's type which memory it is in, and
// adds a copy wherever a use needs the other.
//
//   %y = plan.launch @k(%x)        %there = plan.transfer %x
//   return %y                 =>   %y = plan.launch @k(%there)
//                                  return plan.transfer %y

#include "dv/Core/Rewrite.h"
#include "dv/Schedule/Passes.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace dv {
#define GEN_PASS_DEF_INSERTTRANSFERSPASS
#include "dv/Schedule/Passes.h.inc"
} // namespace dv

using namespace mlir;
using namespace dv;

/// Whether a kernel computes `value`, even before types say so.
static bool comesFromDevice(Value value) {
  while (auto reshape = value.getDefiningOp<core::ReshapeOp>())
    value = reshape.getInput();
  Operation *source = value.getDefiningOp();
  if (!isa_and_present<scf::IfOp>(source))
    return isa_and_present<plan::DispatchOpInterface>(source) ||
           plan::isOnDevice(value.getType());
  return llvm::any_of(source->getRegions(), [&](Region &region) {
    return comesFromDevice(region.front().back().getOperand(
        cast<OpResult>(value).getResultNumber()));
  });
}

static bool onlyFeedsKernels(Value value) {
  return llvm::all_of(value.getUsers(), [](Operation *user) {
    return isa<plan::DispatchOpInterface, core::DimOp>(user) ||
           (isa<core::ReshapeOp>(user) && onlyFeedsKernels(user->getResult(0)));
  });
}

/// A variable lives on the device if a kernel writes it, or if only kernels
/// read it. An assignment takes a value from either place, and a read moves it.
static void placeVariables(ModuleOp module) {
  DenseSet<Attribute> written, readByHost;
  module.walk([&](AccessOpInterface access) {
    if (isa<AssignOp>(access) && comesFromDevice(access->getOperand(0)))
      written.insert(access.getVariableAttr());
    if (isa<ReadOp>(access) && !onlyFeedsKernels(access->getResult(0)))
      readByHost.insert(access.getVariableAttr());
  });
  module.walk([&](ReadOp read) {
    Value value = read->getResult(0);
    if (!isHostOnly(value.getType()) &&
        (written.contains(read.getVariableAttr()) ||
         !readByHost.contains(read.getVariableAttr())))
      value.setType(plan::moveType(value.getType(), /*toDevice=*/true));
  });
}

namespace {

class Mover {
public:
  void visit(Block &block) {
    for (Operation &op : llvm::make_early_inc_range(block)) {
      if (auto loop = dyn_cast<scf::WhileOp>(op))
        visit(loop);
      else if (auto branch = dyn_cast<scf::IfOp>(op))
        visit(branch);
      else if (!isa<scf::YieldOp, scf::ConditionOp>(op))
        visit(&op);
    }
  }

private:
  /// What a kernel makes for the next iteration stays on the device.
  void visit(scf::WhileOp loop) {
    for (auto [carried, next, initial] :
         llvm::zip(loop.getBeforeArguments(), loop.getYieldOp().getOperands(),
                   loop.getInitsMutable())) {
      if (comesFromDevice(next))
        carried.setType(plan::moveType(carried.getType(), /*toDevice=*/true));
      place(initial, plan::isOnDevice(carried.getType()));
    }
    visit(*loop.getBeforeBody());
    for (auto [passed, argument, result] :
         llvm::zip(loop.getConditionOp().getArgs(), loop.getAfterArguments(),
                   loop.getResults())) {
      argument.setType(passed.getType());
      result.setType(passed.getType());
    }
    visit(*loop.getAfterBody());
    for (auto [carried, next] : llvm::zip(loop.getBeforeArguments(),
                                          loop.getYieldOp()->getOpOperands()))
      place(next, plan::isOnDevice(carried.getType()));
  }

  void visit(scf::IfOp branch) {
    for (Region &region : branch->getRegions())
      for (Block &block : region)
        visit(block);
    for (OpResult result : branch.getResults()) {
      bool onDevice = comesFromDevice(result);
      for (Region &region : branch->getRegions())
        place(region.front().back().getOpOperand(result.getResultNumber()),
              onDevice);
      if (onDevice)
        result.setType(plan::moveType(result.getType(), /*toDevice=*/true));
    }
  }

  void visit(Operation *op) {
    if (isa<plan::TransferOp, core::DimOp, AssignOp>(op))
      return;
    bool onDevice = isa<plan::DispatchOpInterface>(op) ||
                    (isa<core::ReshapeOp>(op) &&
                     plan::isOnDevice(op->getOperand(0).getType()));
    for (OpOperand &operand : op->getOpOperands())
      place(operand, onDevice);
    if (onDevice)
      for (Value result : op->getResults())
        result.setType(plan::moveType(result.getType(), /*toDevice=*/true));
  }

  void place(OpOperand &operand, bool onDevice) {
    if (Type type = operand.get().getType();
        isa<RankedTensorType>(type) && plan::isOnDevice(type) != onDevice)
      operand.set(getCopy(operand.get(), operand.getOwner()));
  }

  /// `value` in the other memory, for `user`.
  Value getCopy(Value value, Operation *user) {
    Operation *before = user;
    for (Operation *outer = user;
         outer->getBlock() != value.getParentBlock();) {
      outer = outer->getParentOp();
      if (isa<LoopLikeOpInterface>(outer))
        before = outer;
    }
    for (Value copy : copies[value])
      if (copy.getParentBlock()->findAncestorOpInBlock(*user))
        return copy;
    OpBuilder builder(before);
    Type moved =
        plan::moveType(value.getType(), !plan::isOnDevice(value.getType()));
    return copies[value].emplace_back(
        plan::TransferOp::create(builder, user->getLoc(), moved, value));
  }

  DenseMap<Value, SmallVector<Value, 1>> copies;
};

struct InsertTransfers : dv::impl::InsertTransfersPassBase<InsertTransfers> {
  void runOnOperation() override {
    placeVariables(getOperation());
    for (func::FuncOp function : getOperation().getOps<func::FuncOp>())
      for (Block &block : function)
        Mover().visit(block);
  }
};

} // namespace
