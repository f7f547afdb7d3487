// How long the memory of a kernel's result is needed.

#include "Lifetimes.h"

using namespace mlir;
using namespace dv;

static std::optional<uint64_t> findDestination(Operation *op,
                                               const SymbolTable &symbols) {
  auto launch = dyn_cast<plan::LaunchOp>(op);
  if (!launch)
    return std::nullopt;
  return symbols.lookup<plan::KernelOp>(launch.getKernel()).getDestination();
}

/// Whether the user is done with the memory when it ends. A host op may keep
/// it, as a list does.
static bool onlyReads(OpOperand &use, const SymbolTable &symbols) {
  Operation *user = use.getOwner();
  if (isa<plan::DispatchOpInterface>(user))
    return findDestination(user, symbols) != use.getOperandNumber();
  if (user->hasTrait<core::UpdatesInput>())
    return use.getOperandNumber() != 0;
  return isa<core::TensorOpInterface, core::DimOp, core::ExtractOp,
             plan::TransferOp>(user);
}

Operation *dv::findLastReader(OpResult result, const SymbolTable &symbols) {
  Operation *last = result.getOwner();
  if (findDestination(last, symbols))
    return nullptr;
  Block *block = last->getBlock();
  for (SmallVector<Value> aliases = {result}; !aliases.empty();) {
    for (OpOperand &use : aliases.pop_back_val().getUses()) {
      if (!onlyReads(use, symbols))
        return nullptr;
      if (auto reshape = dyn_cast<core::ReshapeOp>(use.getOwner()))
        aliases.push_back(reshape);
      Operation *reader = block->findAncestorOpInBlock(*use.getOwner());
      if (last->isBeforeInBlock(reader))
        last = reader;
    }
  }
  return last;
}

static LogicalResult checkSlots(Block &block, const SymbolTable &symbols,
                                DenseSet<int32_t> &held) {
  DenseMap<Operation *, SmallVector<int32_t>> freedAfter;
  for (Operation &op : block) {
    auto dispatch = dyn_cast<plan::DispatchOpInterface>(op);
    if (dispatch && dispatch.getSlotsAttr()) {
      for (auto [result, slot] :
           llvm::zip(op.getResults(), dispatch.getSlotsAttr().asArrayRef())) {
        if (slot < 0)
          continue;
        Operation *last = findLastReader(result, symbols);
        if (!last)
          return op.emitOpError(
              "has a slot for a result that outlives its block");
        if (!held.insert(slot).second)
          return op.emitOpError("takes slot ") << slot << ", which is in use";
        freedAfter[last].push_back(slot);
      }
    }
    for (Region &region : op.getRegions())
      for (Block &nested : region)
        if (failed(checkSlots(nested, symbols, held)))
          return failure();
    for (int32_t slot : freedAfter.lookup(&op))
      held.erase(slot);
  }
  return success();
}

LogicalResult dv::checkSlots(Block &block, const SymbolTable &symbols) {
  DenseSet<int32_t> held;
  return ::checkSlots(block, symbols, held);
}
