// Small helpers that several of these passes use.

#ifndef DV_LIB_TRANSFORMS_SUPPORT_H
#define DV_LIB_TRANSFORMS_SUPPORT_H

#include "dv/Analysis/Liveness.h"
#include "dv/Dialect/Graph.h"
#include "dv/Dialect/Spelling.h"
#include "dv/Transforms/Passes.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace dv {

using Values = llvm::SmallVector<mlir::Value>;

inline bool hasContexts(mlir::ModuleOp module) {
  return module.walk([](ScopeOp) { return mlir::WalkResult::interrupt(); })
      .wasInterrupted();
}

/// Moves all but the terminator of `body` in front of `op`.
inline void moveBodyBefore(mlir::Block &body, mlir::Operation *op) {
  op->getBlock()->getOperations().splice(op->getIterator(),
                                         body.getOperations(), body.begin(),
                                         body.back().getIterator());
}

} // namespace dv

#endif // DV_LIB_TRANSFORMS_SUPPORT_H
