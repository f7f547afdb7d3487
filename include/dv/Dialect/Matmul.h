// The kernels that a library's matmul can replace.

#ifndef DV_DIALECT_MATMUL_H
#define DV_DIALECT_MATMUL_H

#include "dv/Dialect/Plan.h"

namespace dv::plan {

bool hasLibraryTypes(core::DotOp dot);

/// Whether a product's operand is a view of memory that holds its transpose.
bool isTransposedMatrix(mlir::Value operand);

/// If `op` adds a vector to each row: the tensor, and the vector's broadcast.
std::pair<mlir::Value, core::BroadcastOp> matchBias(mlir::Operation *op);

/// The options of the `matmul` routine that does the same as `kernel`, or null.
mlir::DictionaryAttr describeMatmul(KernelOp kernel);

} // namespace dv::plan

#endif // DV_DIALECT_MATMUL_H
