// --dv-insert-transfers

#include "Support.h"

#include "mlir/Interfaces/LoopLikeInterface.h"

namespace dv {
#define GEN_PASS_DEF_INSERTTRANSFERSPASS
#include "dv/Conversion/Passes.h.inc"
} // namespace dv

using namespace mlir;
using namespace dv;

namespace {

class Mover {
public:
  void visit(Operation *op) {
    if (isa<plan::TransferOp, core::DimOp>(op))
      return;
    bool onDevice = isa<plan::LaunchOp>(op) ||
                    (isa<core::ReshapeOp>(op) &&
                     plan::isOnDevice(op->getOperand(0).getType()));
    for (OpOperand &operand : op->getOpOperands())
      if (Type type = operand.get().getType();
          isa<RankedTensorType>(type) && plan::isOnDevice(type) != onDevice)
        operand.set(getCopy(operand.get(), op));
    if (onDevice)
      op->getResult(0).setType(
          plan::moveType(op->getResult(0).getType(), /*toDevice=*/true));
  }

private:
  /// `value` in the other memory, for `user`.
  Value getCopy(Value value, Operation *user) {
    Operation *place = user;
    for (Operation *outer = user;
         outer->getBlock() != value.getParentBlock();) {
      outer = outer->getParentOp();
      if (isa<LoopLikeOpInterface>(outer))
        place = outer;
    }
    for (Value copy : copies[value])
      if (copy.getParentBlock()->findAncestorOpInBlock(*user))
        return copy;
    OpBuilder builder(place);
    Type moved =
        plan::moveType(value.getType(), !plan::isOnDevice(value.getType()));
    return copies[value].emplace_back(
        plan::TransferOp::create(builder, user->getLoc(), moved, value));
  }

  DenseMap<Value, SmallVector<Value, 1>> copies;
};

struct InsertTransfers : dv::impl::InsertTransfersPassBase<InsertTransfers> {
  void runOnOperation() override {
    for (func::FuncOp function : getOperation().getOps<func::FuncOp>()) {
      Mover mover;
      function.walk<WalkOrder::PreOrder>(
          [&](Operation *op) { mover.visit(op); });
    }
  }
};

} // namespace
