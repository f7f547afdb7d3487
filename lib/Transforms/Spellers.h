// The arithmetics that --dv-spell-arithmetic can write, besides TensorFlow's.

#ifndef DV_LIB_TRANSFORMS_SPELLERS_H
#define DV_LIB_TRANSFORMS_SPELLERS_H

#include "dv/Dialect/Spelling.h"

namespace dv {

inline mlir::RankedTensorType getType(mlir::Value value) {
  return llvm::cast<mlir::RankedTensorType>(value.getType());
}

/// In `arith`, `tensor` and `scf`.
mlir::LogicalResult spellInUpstream(mlir::ModuleOp module);

/// In StableHLO, whose ops are built by name.
mlir::LogicalResult spellInStableHlo(mlir::ModuleOp module);

/// Whether every operand and result of `op` has a known rank.
inline bool isRanked(mlir::Operation *op) {
  auto hasRank = llvm::IsaPred<mlir::RankedTensorType>;
  return llvm::all_of(op->getOperandTypes(), hasRank) &&
         llvm::all_of(op->getResultTypes(), hasRank);
}

} // namespace dv

#endif // DV_LIB_TRANSFORMS_SPELLERS_H
