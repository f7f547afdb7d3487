// --dv-prune: keeps the chosen entries, and removes the ops, functions and
// state that they do not need.

#include "Support.h"

namespace dv {
#define GEN_PASS_DEF_PRUNEPASS
#include "dv/Transforms/Passes.h.inc"
} // namespace dv

using namespace mlir;
using namespace dv;

namespace {

struct Prune : dv::impl::PrunePassBase<Prune> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    SmallVector<EntryOp> all(module.getOps<EntryOp>());
    auto keys =
        llvm::map_to_vector(all, [](EntryOp entry) { return entry.getKey(); });
    for (const std::string &wanted : entries)
      if (!llvm::is_contained(keys, wanted)) {
        emitError(UnknownLoc::get(&getContext()))
            << "there is no entry '" << wanted
            << "'; the model has: " << llvm::join(keys, ", ");
        return signalPassFailure();
      }
    for (EntryOp entry : all)
      if (!entries.empty() && !llvm::is_contained(entries, entry.getKey()))
        entry.erase();

    eraseDeadCode(module, [&](VariableOp) { return !dropUnreadState; });

    SymbolTable symbols(module);
    for (InitializerOp initializer :
         llvm::make_early_inc_range(module.getOps<InitializerOp>())) {
      Operation *function = symbols.lookup(initializer.getFunction());
      if (llvm::hasSingleElement(function->getRegion(0).getOps()))
        initializer.erase();
    }
    eraseDeadCode(module);
  }
};

} // namespace
