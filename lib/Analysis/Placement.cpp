// Which ops must run on the host, and why.

#include "dv/Analysis/Placement.h"

#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace dv;

Placement::Placement(Operation *root) {
  root->walk([&](Operation *op) {
    if (StringRef reason = decide(op); !reason.empty())
      reasons[op] = reason;
  });
}

static bool isIntegral(Type type) {
  return getElementTypeOrSelf(type).isInteger();
}

StringRef Placement::decide(Operation *op) const {
  // These only hand values on, which stay wherever they are.
  if (op->getNumRegions() != 0 || op->hasTrait<OpTrait::IsTerminator>() ||
      op->hasTrait<OpTrait::ConstantLike>() || isa<HandleOp>(op))
    return {};
  if (llvm::any_of(op->getOperandTypes(), isHostOnly) ||
      llvm::any_of(op->getResultTypes(), isHostOnly))
    return "a device cannot hold strings, resources or variants";
  if (auto placed = dyn_cast<PlacementOpInterface>(op);
      placed && !placed.getHostReason().empty())
    return placed.getHostReason();

  // Sending shapes and ids to a device and back costs more than computing them.
  bool follows = false;
  for (Value operand : op->getOperands()) {
    if (matchPattern(operand, m_Constant()))
      continue;
    if (!isIntegral(operand.getType()) ||
        !reasons.contains(operand.getDefiningOp()))
      return {};
    follows = true;
  }
  if (follows && llvm::all_of(op->getResultTypes(), isIntegral))
    return "it is integer arithmetic on values that the host has";
  return {};
}
