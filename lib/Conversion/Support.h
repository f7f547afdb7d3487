// What the conversion passes share.

#ifndef DV_LIB_CONVERSION_SUPPORT_H
#define DV_LIB_CONVERSION_SUPPORT_H

#include "dv/Conversion/Passes.h"
#include "dv/Dialect/Core.h"
#include "dv/Dialect/Plan.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/Iterators.h"

namespace dv {

/// Erases the ops in functions that nothing uses.
inline void eraseUnused(mlir::ModuleOp module) {
  for (mlir::func::FuncOp function : module.getOps<mlir::func::FuncOp>())
    function.walk<mlir::WalkOrder::PostOrder, mlir::ReverseIterator>(
        [](mlir::Operation *op) {
          if (mlir::isOpTriviallyDead(op))
            op->erase();
        });
}

} // namespace dv

#endif // DV_LIB_CONVERSION_SUPPORT_H
