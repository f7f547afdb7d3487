// What TensorFlow's ops take and give.

#ifndef DV_OPS_SCHEMA_H
#define DV_OPS_SCHEMA_H

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/OperationSupport.h"
#include "llvm/ADT/StringMap.h"

namespace dv {

/// One named argument, which may stand for several tensors.
struct ArgumentSpec {
  std::string name;
  /// The element type is fixed, or named by `typeAttr`, or one for each tensor
  /// is named by `listAttr`.
  int dtype = 0;
  std::string typeAttr, listAttr;
  /// The attribute that says how many tensors there are, if there is one.
  std::string countAttr;
  bool isRef = false;
};

/// One tensor that a node gives.
struct OutputSpec {
  llvm::StringRef name;
  mlir::Type elementType;
};

struct Schema {
  /// The attributes, such as `T` and `N`, that these types imply.
  mlir::NamedAttrList deriveAttributes(mlir::MLIRContext *context,
                                       mlir::TypeRange operands,
                                       mlir::TypeRange results) const;

  /// Fails if an attribute that the outputs depend on is missing or unsound.
  mlir::FailureOr<llvm::SmallVector<OutputSpec>>
  listOutputs(mlir::DictionaryAttr attributes) const;

  llvm::SmallVector<ArgumentSpec, 0> inputs, outputs;
  /// The default type numbers and counts of the outputs' attributes.
  llvm::StringMap<int64_t> defaults;
  bool stateful = false;
};

/// Null if `kind` is not one of TensorFlow's own ops.
const Schema *findSchema(llvm::StringRef kind);

/// Gives `graph.op` its effects and its placement, which depend on its kind.
void registerNodeInterfaces(mlir::DialectRegistry &registry);

} // namespace dv

#endif // DV_OPS_SCHEMA_H
