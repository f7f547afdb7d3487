// What the passes on `core` share.

#ifndef DV_CORE_REWRITE_H
#define DV_CORE_REWRITE_H

#include "dv/Core/Builder.h"
#include "dv/Dialect/Core.h"
#include "dv/Dialect/Plan.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace dv {

/// Erases the ops in functions that nothing uses.
void eraseUnused(mlir::ModuleOp module);

using Rewrite = llvm::function_ref<void(mlir::Operation *, CoreBuilder &)>;

/// Calls `rewrite` with each chosen op, and a builder that stands before it.
/// Then erases what is unused.
mlir::LogicalResult
rewriteOps(mlir::ModuleOp module,
           llvm::function_ref<bool(mlir::Operation *)> isChosen,
           Rewrite rewrite);

/// Whether `op` is a contraction that is all in float32 or all in float64.
bool isUniformFloat(mlir::Operation *op);
/// `rewriteOps` for each of those.
mlir::LogicalResult rewriteContractions(mlir::ModuleOp module, Rewrite rewrite);
/// Whether `op` is a contraction of float32 by weights of i8.
bool hasByteWeights(mlir::Operation *op);

/// A copy of a contraction with other operands, and sums of the type `sum`.
Expr redoContraction(mlir::Operation *op, Expr input, Expr weights,
                     mlir::Type sum);
/// Gives the uses of `op`'s result to `replacement`.
void replace(mlir::Operation *op, Expr replacement);

/// Puts the decomposition in the composite's place.
void inlineComposite(core::CompositeOp composite);

/// The constant behind a value or behind its reshape, or null.
ConstantOp findConstant(mlir::Value value);
/// Whether that is float32 or float64, with no NaN or infinity.
bool isFiniteConstant(mlir::Value value);

} // namespace dv

#endif // DV_CORE_REWRITE_H
