// What TensorFlow's ops take and give.

#ifndef DV_DIALECT_SCHEMA_H
#define DV_DIALECT_SCHEMA_H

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

struct Schema {
  /// The attributes, such as `T` and `N`, that these types imply.
  mlir::NamedAttrList deriveAttributes(mlir::MLIRContext *context,
                                       mlir::TypeRange operands,
                                       mlir::TypeRange results) const;

  bool allowsAttribute(llvm::StringRef name) const;

  llvm::SmallVector<ArgumentSpec, 0> inputs, outputs;
  llvm::SmallVector<llvm::StringRef, 0> attributes;
  /// The default type numbers and counts of the arguments' attributes.
  llvm::StringMap<int64_t> defaults;
  bool stateful = false;
  bool hasCpuKernel = true;
  /// The first graph version that refuses the op; 0 if none does.
  int retiredAt = 0;
};

/// Null if `kind` is not one of TensorFlow's own ops.
const Schema *findSchema(llvm::StringRef kind);

} // namespace dv

#endif // DV_DIALECT_SCHEMA_H
