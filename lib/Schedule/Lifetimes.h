// How long the memory of a kernel's result is needed.

#ifndef DV_LIB_SCHEDULE_LIFETIMES_H
#define DV_LIB_SCHEDULE_LIFETIMES_H

#include "dv/Dialect/Plan.h"

namespace dv {

/// The last op in the result's block that reads it, or that holds one which
/// does. Null if its memory may be needed after the block, or becomes another
/// value's.
mlir::Operation *findLastReader(mlir::OpResult result,
                                const mlir::SymbolTable &symbols);

/// Reports a slot that is given a result while it still holds another.
mlir::LogicalResult checkSlots(mlir::Block &block,
                               const mlir::SymbolTable &symbols);

} // namespace dv

#endif // DV_LIB_SCHEDULE_LIFETIMES_H
