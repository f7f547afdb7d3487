// Follows a kernel's rows back through its ops, so that a reduction of a whole
// row can join the kernel that writes that row.

#ifndef DV_DIALECT_ROWS_H
#define DV_DIALECT_ROWS_H

#include "dv/Dialect/Core.h"

namespace dv::core {

/// How many of a tensor's elements, in row-major order, belong to each row of
/// the kernel's result. ShapedType::kDynamic stands for a dynamic last axis.
/// Nothing if some row needs another row's elements.
using RowWidth = std::optional<int64_t>;

RowWidth getResultRowWidth(mlir::Value result);

/// The width for an operand, given that for its user's result.
RowWidth followRows(mlir::OpOperand &operand, RowWidth width);

/// Whether each row of the last op's result can be computed alone, with every
/// reduction among `ops` giving one number for it.
bool reducesOnlyRows(llvm::ArrayRef<mlir::Operation *> ops);

} // namespace dv::core

#endif // DV_DIALECT_ROWS_H
