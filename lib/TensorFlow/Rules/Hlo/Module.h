// Runs the rules over StableHLO's functions and regions.

#ifndef DV_LIB_TENSORFLOW_RULES_HLO_MODULE_H
#define DV_LIB_TENSORFLOW_RULES_HLO_MODULE_H

#include "Families/Rules.h"

namespace dv {

/// Inlines `@main`. Tokens, which only order effects, are left out of the
/// arguments and the results.
Results lowerHloModule(CoreBuilder &b, mlir::SymbolTable &symbols,
                       mlir::ModuleOp module, llvm::ArrayRef<Expr> arguments);

/// For an op that stands among others. `lookup` gives what a value from outside
/// it has become.
Results lowerHloOp(CoreBuilder &b, mlir::SymbolTable &symbols,
                   mlir::Operation *op,
                   llvm::function_ref<mlir::Value(mlir::Value)> lookup);

} // namespace dv

#endif // DV_LIB_TENSORFLOW_RULES_HLO_MODULE_H
