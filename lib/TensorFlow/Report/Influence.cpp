// Finds which of a model's outputs some of its ops can affect. Influence flows
// forward through results and through the state that an affected op writes,
// until nothing changes. A branch or a loop counts as one op.

#include "dv/TensorFlow/Report/Influence.h"

#include "dv/TensorFlow/Report/Survey.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

using namespace mlir;
using namespace dv;

static bool anyWithin(Operation *op, function_ref<bool(Operation *)> test) {
  return op
      ->walk([&](Operation *inner) {
        return test(inner) ? WalkResult::interrupt() : WalkResult::advance();
      })
      .wasInterrupted();
}

Influence::Influence(ModuleOp module, function_ref<bool(Operation *)> isSource)
    : module(module) {
  size_t known = 0;
  do {
    known = state.size();
    for (func::FuncOp function : module.getOps<func::FuncOp>())
      for (Operation &op : function.getOps())
        if (anyWithin(&op, [&](Operation *inner) {
              return isSource(inner) || isAffected(inner);
            }))
          spread(&op);
  } while (state.size() != known);
}

bool Influence::isAffected(Operation *op) const {
  return state.contains(getResourceName(op)) ||
         llvm::any_of(op->getOperands(),
                      [&](Value operand) { return values.contains(operand); });
}

void Influence::spread(Operation *op) {
  values.insert_range(op->getResults());
  op->walk([&](Operation *inner) {
    if (isa<AccessOpInterface>(inner) && mayWrite(inner))
      state.insert(getResourceName(inner));
    if (getKind(inner) == "LookupTableFindV2")
      return;
    for (Value operand : inner->getOperands())
      if (auto handle = operand.getDefiningOp<HandleOp>())
        state.insert(getResourceName(handle));
  });
}

bool Influence::reaches(StringRef key, StringRef output) const {
  ModuleOp owner = module;
  for (EntryOp entry : owner.getOps<EntryOp>()) {
    if (entry.getKey() != key)
      continue;
    auto function = owner.lookupSymbol<func::FuncOp>(entry.getFunction());
    for (auto [name, result] :
         llvm::zip(entry.getOutputs().getAsValueRange<StringAttr>(),
                   function.back().back().getOperands()))
      if (name == output)
        return values.contains(result);
  }
  return false;
}
