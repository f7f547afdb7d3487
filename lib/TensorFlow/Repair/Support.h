// The helpers of the passes that know TensorFlow's nodes.

#ifndef DV_LIB_TENSORFLOW_REPAIR_SUPPORT_H
#define DV_LIB_TENSORFLOW_REPAIR_SUPPORT_H

#include "dv/Analysis/Liveness.h"
#include "dv/Dialect/NodeBuilder.h"
#include "dv/Dialect/Spelling.h"
#include "dv/TensorFlow/Repair/Passes.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace dv {

using Values = llvm::SmallVector<mlir::Value>;
using graph::matchInteger;
using graph::NodeBuilder;

/// Replaces a CudnnRNN node by a loop.
mlir::LogicalResult expandCudnnRnn(graph::NodeOp node);

/// Replaces a node that TensorFlow has retired. Returns false for any other.
bool rewriteRetiredOp(graph::NodeOp node);

} // namespace dv

#endif // DV_LIB_TENSORFLOW_REPAIR_SUPPORT_H
