// `core` has no quantised types. The integers that hold them stand in, since
// each op is given the scale or the range separately.

#ifndef DV_LIB_TENSORFLOW_RULES_HOLDERS_H
#define DV_LIB_TENSORFLOW_RULES_HOLDERS_H

#include "dv/Dialect/DV.h"

namespace dv {

/// `type`, with integers in place of any quantised elements.
inline mlir::Type getHolderType(mlir::Type type) {
  // TensorFlow's numbers for the types.
  enum : uint8_t { QInt8 = 11, QUInt8, QInt32, QInt16 = 15, QUInt16 };
  auto tensor = llvm::dyn_cast<mlir::TensorType>(type);
  auto foreign =
      tensor ? llvm::dyn_cast<ForeignType>(tensor.getElementType()) : nullptr;
  if (!foreign)
    return type;
  mlir::Builder builder(type.getContext());
  switch (foreign.getNumber()) {
  case QInt8: return tensor.clone(builder.getI8Type());
  case QUInt8: return tensor.clone(builder.getIntegerType(8, false));
  case QInt16: return tensor.clone(builder.getI16Type());
  case QUInt16: return tensor.clone(builder.getIntegerType(16, false));
  case QInt32: return tensor.clone(builder.getI32Type());
  default: return type;
  }
}

inline llvm::SmallVector<mlir::Type> getHolderTypes(mlir::TypeRange types) {
  return llvm::map_to_vector(types, getHolderType);
}

} // namespace dv

#endif // DV_LIB_TENSORFLOW_RULES_HOLDERS_H
