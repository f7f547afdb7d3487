// Finds the ops and symbols that can affect what a client sees, by marking
// backward from the entries.
//
// An initializer's write is live only once its variable or table is, so state
// that no entry uses goes away together with the code that fills it.

#include "dv/Analysis/Liveness.h"

#include "dv/Dialect/Evidence.h"

#include "mlir/IR/TypeUtilities.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

using namespace mlir;
using namespace dv;

Liveness::Liveness(ModuleOp module, function_ref<bool(VariableOp)> isSeen)
    : symbols(module) {
  bool hasEntries = !module.getOps<EntryOp>().empty();
  for (InitializerOp initializer : module.getOps<InitializerOp>())
    initializers.insert(symbols.lookup(initializer.getFunction()));
  for (Operation &op : module.getOps()) {
    auto function = dyn_cast<FunctionOpInterface>(op);
    if (function) {
      // With no entries, a client may call any public function.
      if (!hasEntries && function.isPublic())
        mark(&op);
    } else if (!isa<VariableOp, TableOp, AssetOp>(op)) {
      mark(&op);
    }
  }
  while (!pending.empty()) {
    Operation *op = pending.pop_back_val();
    if (isa<FunctionOpInterface>(op))
      seed(op, isSeen);
    visit(op);
  }
}

void Liveness::mark(Operation *op) {
  if (op && !isa<ModuleOp>(op) && live.insert(op).second)
    pending.push_back(op);
}

void Liveness::visit(Operation *op) {
  mark(op->getParentOp());
  for (Value operand : op->getOperands())
    mark(operand.getDefiningOp());
  for (Region &region : op->getRegions())
    for (Block &block : region)
      if (!block.empty() &&
          block.back().mightHaveTrait<OpTrait::IsTerminator>())
        mark(&block.back());
  for (NamedAttribute attribute : op->getAttrDictionary())
    if (!isa<TypedAttr>(attribute.getValue()))
      attribute.getValue().walk([&](SymbolRefAttr ref) {
        mark(symbols.lookup(ref.getRootReference()));
      });
  for (Operation *writer : writers.lookup(op))
    mark(writer);
}

/// Marks the effects of a function that has just become live.
void Liveness::seed(Operation *function,
                    function_ref<bool(VariableOp)> isSeen) {
  bool atLoad = initializers.contains(function);
  // The writer is live if its symbol is, now or later.
  auto markWith = [&](Operation *symbol, Operation *writer) {
    if (isLive(symbol))
      mark(writer);
    else
      writers[symbol].push_back(writer);
  };
  function->walk([&](Operation *op) {
    // Even an unused read can tell which component its neighbours mean.
    if (isa<ReadOp>(op) && hasEvidence(op))
      return mark(op);
    if (op == function || op->hasTrait<OpTrait::HasRecursiveMemoryEffects>() ||
        op->hasTrait<OpTrait::IsTerminator>() || wouldOpBeTriviallyDead(op))
      return;
    if (auto write = dyn_cast<AccessOpInterface>(op)) {
      auto variable =
          symbols.lookup<VariableOp>(write.getVariableAttr().getAttr());
      if (!atLoad && isSeen(variable))
        mark(op);
      else
        markWith(variable, op);
      return;
    }
    // At load, an op that takes handles is there to fill those tables.
    bool fills = false;
    for (Value operand : op->getOperands())
      if (auto handle = operand.getDefiningOp<HandleOp>();
          handle && atLoad &&
          isa<ResourceType>(getElementTypeOrSelf(operand))) {
        markWith(symbols.lookup(handle.getResource()), op);
        fills = true;
      }
    if (!fills)
      mark(op);
  });
}

void dv::eraseDeadCode(ModuleOp module, function_ref<bool(VariableOp)> isSeen) {
  Liveness liveness(module, isSeen);
  SmallVector<Operation *> dead;
  module.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (op == module || liveness.isLive(op))
      return WalkResult::advance();
    dead.push_back(op);
    return WalkResult::skip();
  });
  for (Operation *op : dead)
    op->dropAllReferences();
  for (Operation *op : dead)
    op->erase();
}
