// Which ops must run on the host, and why.

#include "dv/Analysis/Placement.h"

#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Interfaces/ControlFlowInterfaces.h"

using namespace mlir;
using namespace dv;

static bool isIntegral(Type type) {
  return getElementTypeOrSelf(type).isInteger();
}

/// These only hand values on, which stay wherever they are.
static bool onlyForwards(Operation *op) {
  return op->getNumRegions() != 0 || op->hasTrait<OpTrait::IsTerminator>() ||
         op->hasTrait<OpTrait::ConstantLike>() || isa<HandleOp>(op);
}

/// Why `op` could not run on a device at all.
static HostReason findNeed(Operation *op) {
  if (llvm::any_of(op->getOperandTypes(), isHostOnly) ||
      llvm::any_of(op->getResultTypes(), isHostOnly))
    return HostReason::HostOnlyType;
  auto placed = dyn_cast<PlacementOpInterface>(op);
  if (placed && !placed.getHostReason().empty())
    return HostReason::Requested;
  return HostReason::None;
}

/// Whether an input or a variable is a count or a flag, and not data.
static bool isControl(Value value) {
  auto type = dyn_cast<ShapedType>(value.getType());
  return !type || (type.hasRank() && type.getRank() == 0);
}

// Sending shapes, ids and loop counters to a device and back costs more than
// computing them. So integer arithmetic starts on the host, and leaves it only
// when data reaches it, whether directly or around a loop.
Placement::Placement(Operation *root) {
  DenseSet<Value> data;
  SmallVector<Value> pending;
  auto markData = [&](ValueRange values) {
    for (Value value : values)
      if (data.insert(value).second)
        pending.push_back(value);
  };
  RegionBranchSuccessorMapping successors;
  root->walk([&](Operation *op) {
    if (auto branch = dyn_cast<RegionBranchOpInterface>(op)) {
      branch.getSuccessorOperandInputMapping(successors);
    } else if (op->getNumRegions() != 0 || isa<ReadOp>(op)) {
      for (Region &region : op->getRegions())
        for (Block &block : region)
          markData(llvm::filter_to_vector(ValueRange(block.getArguments()),
                                          std::not_fn(isControl)));
      markData(llvm::filter_to_vector(ValueRange(op->getResults()),
                                      std::not_fn(isControl)));
    }
    if (onlyForwards(op))
      return;
    HostReason need = findNeed(op);
    bool isIntegerArithmetic =
        op->getNumOperands() != 0 &&
        llvm::all_of(op->getOperandTypes(), isIntegral) &&
        llvm::all_of(op->getResultTypes(), isIntegral);
    if (need != HostReason::None)
      reasons[op] = need;
    else if (isIntegerArithmetic)
      reasons[op] = HostReason::ControlArithmetic;
    else if (!isa<ReadOp>(op))
      markData(op->getResults());
  });
  while (!pending.empty())
    for (OpOperand &use : pending.pop_back_val().getUses()) {
      markData(successors.lookup(&use));
      if (reasons.lookup(use.getOwner()) == HostReason::ControlArithmetic) {
        reasons.erase(use.getOwner());
        markData(use.getOwner()->getResults());
      }
    }
}

StringRef Placement::explain(Operation *op) const {
  switch (getHostReason(op)) {
  case HostReason::None: return {};
  case HostReason::HostOnlyType:
    return "a device cannot hold strings, resources or variants";
  case HostReason::Requested:
    return cast<PlacementOpInterface>(op).getHostReason();
  case HostReason::ControlArithmetic:
    return "it is integer arithmetic on values that the host has";
  }
  llvm_unreachable("unknown reason");
}
