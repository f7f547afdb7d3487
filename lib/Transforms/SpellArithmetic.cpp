// --dv-spell-arithmetic: replaces the dv dialect's own arithmetic by ops of the
// dialect that the module computes in. `dv.combine sum %a, %b` becomes:
//
//   graph       "AddN"(%a, %b)          lib/Dialect/Graph/Spelling.cpp
//   upstream    arith.addf %a, %b       SpellUpstream.cpp
//   stablehlo   stablehlo.add %a, %b    SpellStableHlo.cpp

#include "Spellers.h"
#include "Support.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace dv {
#define GEN_PASS_DEF_SPELLARITHMETICPASS
#include "dv/Transforms/Passes.h.inc"
} // namespace dv

using namespace mlir;
using namespace dv;

/// The dialect that the module's own arithmetic is in.
static StringRef chooseDialect(ModuleOp module) {
  llvm::SmallDenseSet<StringRef> used;
  module.walk([&](Operation *op) {
    if (!isa<tensor::CastOp>(op))
      used.insert(op->getName().getDialectNamespace());
  });
  for (StringRef neutral : {"builtin", "dv", "func", "scf"})
    used.erase(neutral);
  if (used.empty() || used.contains("graph"))
    return "graph";
  return used.contains("stablehlo") ? "stablehlo" : "upstream";
}

static LogicalResult spell(ModuleOp module, StringRef dialect) {
  if (dialect == "upstream")
    return spellInUpstream(module);
  if (dialect == "stablehlo")
    return spellInStableHlo(module);
  if (dialect != "graph")
    return module.emitError("cannot spell arithmetic in '")
           << dialect << "'; choose graph, upstream or stablehlo";
  spellInGraph(module);
  return success();
}

namespace {

struct SpellArithmetic : dv::impl::SpellArithmeticPassBase<SpellArithmetic> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    StringRef chosen = dialect;
    if (chosen.empty())
      chosen = chooseDialect(module);
    if (failed(spell(module, chosen)))
      signalPassFailure();
  }
};

} // namespace
