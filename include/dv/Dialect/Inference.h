// How the dv passes reach what a dialect knows about its own ops.

#ifndef DV_DIALECT_INFERENCE_H
#define DV_DIALECT_INFERENCE_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/DialectInterface.h"

namespace dv {

/// For a dialect whose constants and shapes follow from a whole function, and
/// so cannot be left to the folder of each op.
class InferenceInterface
    : public mlir::DialectInterface::Base<InferenceInterface> {
public:
  explicit InferenceInterface(mlir::Dialect *dialect) : Base(dialect) {}

  /// Replaces results and conditions that are known by constants.
  virtual void foldConstants(mlir::ModuleOp module) const = 0;
  /// Gives results the most exact types that are known.
  virtual void refineShapes(mlir::ModuleOp module) const = 0;
};

using InferenceInterfaces =
    mlir::DialectInterfaceCollection<InferenceInterface>;

/// Refines shapes by every loaded dialect that can.
inline void refineShapes(mlir::ModuleOp module) {
  for (const InferenceInterface &dialect :
       InferenceInterfaces(module.getContext()))
    dialect.refineShapes(module);
}

} // namespace dv

#endif // DV_DIALECT_INFERENCE_H
