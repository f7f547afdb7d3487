// Which values and variables are the same on every replica.

#ifndef DV_ANALYSIS_UNIFORMITY_H
#define DV_ANALYSIS_UNIFORMITY_H

#include "dv/Dialect/DV.h"

#include "llvm/ADT/MapVector.h"

namespace dv {

class Uniformity {
public:
  /// `differs` says whose components may be unequal.
  Uniformity(mlir::ModuleOp module,
             llvm::function_ref<bool(VariableOp)> differs);
  /// Takes the mirrors of `on_write` variables to agree.
  explicit Uniformity(mlir::ModuleOp module);

  /// Whether every replica that runs `op` does so with the same operands.
  bool isUniform(mlir::Operation *op) const;

  /// Whether `op`, with its regions, does exactly the same in every replica.
  bool isUniformThroughout(mlir::Operation *op) const {
    return !unalike.contains(op);
  }

private:
  void visit(mlir::Region &region, bool inReplica);
  void visitContext(mlir::Operation *op);
  void visitInReplica(mlir::Operation *op);
  bool hasVaryingOperand(mlir::Operation *op) const;

  llvm::DenseSet<mlir::StringAttr> differing;
  llvm::DenseSet<mlir::Value> varying;
  llvm::DenseSet<mlir::Operation *> unalike;
};

/// The variables whose components are not proven to stay equal. With each is a
/// write that can make them differ, or null if they may differ from the start.
llvm::MapVector<VariableOp, mlir::Operation *>
findDivergent(mlir::ModuleOp module);

/// Whether a write waits for the other replicas and aggregates their operands.
bool isAggregating(AccessOpInterface access, VariableOp variable);

/// Whether `op` runs once for each replica or component.
bool isInReplica(mlir::Operation *op);

} // namespace dv

#endif // DV_ANALYSIS_UNIFORMITY_H
