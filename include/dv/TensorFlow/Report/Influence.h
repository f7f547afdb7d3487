// Which of a model's outputs some of its ops can affect.

#ifndef DV_TENSORFLOW_REPORT_INFLUENCE_H
#define DV_TENSORFLOW_REPORT_INFLUENCE_H

#include "dv/Dialect/DV.h"

namespace dv {

/// Follows values, and state from one call to any later one. A loop or a branch
/// counts as one op, and calls must have been inlined.
class Influence {
public:
  Influence(mlir::ModuleOp module,
            llvm::function_ref<bool(mlir::Operation *)> isSource);

  bool reaches(llvm::StringRef entry, llvm::StringRef output) const;

private:
  bool isAffected(mlir::Operation *op) const;
  void spread(mlir::Operation *op);

  mlir::ModuleOp module;
  llvm::DenseSet<mlir::Value> values;
  /// Variables and tables.
  llvm::DenseSet<mlir::StringAttr> state;
};

} // namespace dv

#endif // DV_TENSORFLOW_REPORT_INFLUENCE_H
