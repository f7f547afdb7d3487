// What a `graph.op` gives, what effects it has and where it can run.

#ifndef DV_TENSORFLOW_RULES_NODES_H
#define DV_TENSORFLOW_RULES_NODES_H

#include "dv/Dialect/Schema.h"

namespace dv {

/// One tensor that a node gives.
struct OutputSpec {
  llvm::StringRef name;
  mlir::Type elementType;
};

/// Fails if an attribute that the outputs depend on is missing or unsound.
mlir::FailureOr<llvm::SmallVector<OutputSpec>>
listOutputs(const Schema &schema, mlir::DictionaryAttr attributes);

/// Gives `graph.op` its effects and its placement, which depend on its kind.
void registerNodeInterfaces(mlir::DialectRegistry &registry);

} // namespace dv

#endif // DV_TENSORFLOW_RULES_NODES_H
