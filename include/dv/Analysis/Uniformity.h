// Which values are the same on every replica.

#ifndef DV_ANALYSIS_UNIFORMITY_H
#define DV_ANALYSIS_UNIFORMITY_H

#include "dv/Dialect/DV.h"

namespace dv {

class Uniformity {
public:
  explicit Uniformity(mlir::ModuleOp module);

  /// Whether every replica that runs `op` does so with the same operands. The
  /// mirrors of `on_write` variables are taken to agree.
  bool isUniform(mlir::Operation *op) const;

private:
  llvm::DenseSet<mlir::Value> varying;
};

} // namespace dv

#endif // DV_ANALYSIS_UNIFORMITY_H
