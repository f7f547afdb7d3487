// Follows a kernel's rows back through its ops, so that a reduction of a whole
// row can join the kernel that writes that row.

#ifndef DV_LIB_SCHEDULE_ROWS_H
#define DV_LIB_SCHEDULE_ROWS_H

#include "mlir/IR/Value.h"

namespace dv {

/// How many of a tensor's elements, in row-major order, belong to each row of
/// the kernel's result. ShapedType::kDynamic stands for a dynamic last axis.
/// Nothing if some row needs another row's elements.
using RowWidth = std::optional<int64_t>;

RowWidth getResultRowWidth(mlir::Value result);

/// The width for an operand, given that for its user's result.
RowWidth followRows(mlir::OpOperand &operand, RowWidth width);

} // namespace dv

#endif // DV_LIB_SCHEDULE_ROWS_H
