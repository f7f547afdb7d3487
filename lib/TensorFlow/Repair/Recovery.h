// The steps of --dv-recover-replicas. RecoverReplicas.cpp has their order.

#ifndef DV_LIB_TENSORFLOW_REPAIR_RECOVERY_H
#define DV_LIB_TENSORFLOW_REPAIR_RECOVERY_H

#include "Support.h"

namespace dv {

/// The accesses and handles of one variable in one function, in order.
using Uses = llvm::SmallVector<mlir::Operation *>;

/// Restates evidence from version 1 of the dialect, which had only captures,
/// devices and update scopes, as today's importer would have given it.
void upgradeEvidence(const Uses &uses);

/// What a variable's uses show of its components, from weakest to strongest.
enum class Finding : uint8_t {
  Nothing,
  /// Only replica 0 uses it, or only code outside, in a file with replicas.
  LikelyComponents,
  /// The replicas all use one handle, so it was made outside the strategy.
  OneCopy,
  Components,
};
Finding examineUses(const Uses &uses);

/// Makes each use that means one of `count` components name it. The others are
/// left as accesses across replicas.
mlir::LogicalResult assignComponents(VariableOp variable, const Uses &uses,
                                     unsigned count);

/// The most members that a saved collective in `function` has; 0 if it has
/// none.
unsigned countCollectiveMembers(mlir::func::FuncOp function);

/// Replaces the members of each saved collective by one op across replicas.
mlir::LogicalResult pairCollectives(ScopeOp scope);

/// For each of `ops`, which are in one block, those of them that it must
/// follow.
std::vector<llvm::SetVector<mlir::Operation *>>
findPredecessors(llvm::ArrayRef<mlir::Operation *> ops, unsigned count);

/// Ops that do the same thing, one for each replica in order.
struct Twins {
  llvm::SmallVector<mlir::Operation *, 4> members;
  /// Whether they were traced in an update, and not by the replicas.
  bool isUpdate = false;
};

/// The operands through which values enter `op` or its regions. A branch's
/// `graph.truth` counts as a part of the branch.
llvm::SmallVector<mlir::OpOperand *> getInputs(mlir::Operation *op);

/// The `graph.truth` that gives a branch its condition, or null.
mlir::Operation *getTruth(mlir::Operation *op);

/// For each device of a replica in `scope`, that replica's number.
using DeviceMap = llvm::DenseMap<mlir::Attribute, unsigned>;
DeviceMap findReplicaDevices(ScopeOp scope);

std::vector<Twins> findTwins(mlir::Block &block, const DeviceMap &devices,
                             unsigned count);

/// Replaces twins by one op in a `dv.run` or a `dv.update`.
void raiseTwins(ScopeOp scope);

/// Rewrites TensorFlow's sum or mean of a variable's components as one read.
void raiseAggregatingReads(ScopeOp scope);

/// Rewrites the arithmetic between runs as collectives and merge calls.
void raiseCollectives(ScopeOp scope);

} // namespace dv

#endif // DV_LIB_TENSORFLOW_REPAIR_RECOVERY_H
