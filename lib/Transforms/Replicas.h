// The helpers of --dv-expand-replicas and --dv-keep-one-replica, the two passes
// that remove replica contexts.

#ifndef DV_LIB_TRANSFORMS_REPLICAS_H
#define DV_LIB_TRANSFORMS_REPLICAS_H

#include "Support.h"

#include "llvm/ADT/MapVector.h"

namespace dv {

/// The variables with components that some context uses, and for each a scope
/// that does.
llvm::MapVector<VariableOp, ScopeOp> findDistributed(mlir::ModuleOp module);

/// The scope's own number of replicas, or else the one that was asked for.
inline unsigned countReplicas(ScopeOp scope, unsigned requested) {
  return scope.getReplicas().value_or(requested);
}

/// Refuses a module whose contexts cannot be removed with that many replicas.
mlir::LogicalResult checkRemovable(mlir::ModuleOp module, unsigned requested);

/// Rewrites a cross-replica read of a whole variable as reads of components.
void resolveRead(ReadOp read, VariableOp variable);

/// Rewrites each access to a variable with components so that it names one,
/// `[own]` or `[k]`, and leaves all aggregation to collectives.
mlir::LogicalResult localizeAccesses(mlir::ModuleOp module, unsigned requested);

/// The value with which each component starts when a stored one is restored
/// onto `count` replicas. Null if the variable has none.
mlir::FailureOr<mlir::TypedAttr> restoreComponent(VariableOp variable,
                                                  unsigned count);

/// Whether the variable starts as its stored value and zeros.
inline bool startsUnevenly(VariableOp variable, ScopeOp scope) {
  return scope.getReplicas() && variable.getInitial() &&
         variable.getReadReduction() == Reduction::Sum;
}

/// Makes a variable an ordinary one that stands for one component.
void clearPolicy(VariableOp variable);

/// The type of `count` parts that are joined along `axis`.
mlir::TensorType getJoinedType(mlir::Type part, int64_t axis, int64_t count);

/// `value` as `f64` if a reduction of type `result` needs that.
mlir::Value convertForReduction(mlir::OpBuilder &builder, mlir::Value value,
                                mlir::TensorType result);

} // namespace dv

#endif // DV_LIB_TRANSFORMS_REPLICAS_H
