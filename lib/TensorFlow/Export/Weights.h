// Decides where a written model holds each of its constants.

#ifndef DV_LIB_TENSORFLOW_EXPORT_WEIGHTS_H
#define DV_LIB_TENSORFLOW_EXPORT_WEIGHTS_H

#include "dv/Dialect/DV.h"

#include "llvm/ADT/SetVector.h"

namespace dv::exporter {

/// The constants that functions capture, where others are nodes of their own.
struct Weights {
  /// The variable that stands for each. Nothing writes it.
  llvm::DenseMap<mlir::Attribute, VariableOp> homes;
  /// Those of the variables that become one Const of the graph, which several
  /// functions share. The rest stay in the checkpoint.
  llvm::SetVector<VariableOp> shared;
};

/// Adds the variables to the module. Throws rt::Error.
Weights placeWeights(mlir::SymbolTable &symbols, bool inlinesAll);

} // namespace dv::exporter

#endif // DV_LIB_TENSORFLOW_EXPORT_WEIGHTS_H
