// Converts types, tensors and attributes to TensorFlow's form.

#ifndef DV_LIB_TENSORFLOW_EXPORT_PROTOS_H
#define DV_LIB_TENSORFLOW_EXPORT_PROTOS_H

#include "dv/Dialect/DV.h"
#include "dv/TensorFlow/Format/graph.pb.h"

namespace dv::exporter {

// Each throws rt::Error for what TensorFlow cannot express.

/// The element type of a tensor type, or an element type itself.
format::DataType exportDType(mlir::Type type);
format::Shape exportShape(mlir::Type type);
format::Tensor exportTensor(mlir::TypedAttr value);
/// About how much of a graph the constant would take.
int64_t countStoredBytes(mlir::TypedAttr value);
void makeConstant(format::Node &node, mlir::TypedAttr value);
void setAttr(format::Node &node, llvm::StringRef name, mlir::Attribute value);

inline void setCallee(format::Node &node, const std::string &name,
                      const std::string &function) {
  (*node.mutable_attr())[name].mutable_func()->set_name(function);
}

/// Appends the element types of `types` to the list attribute `name`.
void setTypeList(format::Node &node, llvm::StringRef name,
                 mlir::TypeRange types);

/// Hands out node names that TensorFlow accepts, each only once.
class Names {
public:
  std::string take(llvm::StringRef wanted);

private:
  llvm::StringMap<unsigned> uses;
};

} // namespace dv::exporter

#endif // DV_LIB_TENSORFLOW_EXPORT_PROTOS_H
