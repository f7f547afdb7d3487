// Conversions between the IR's types and attributes and the runtime's.

#ifndef DV_CORE_DATA_H
#define DV_CORE_DATA_H

#include "dv/Dialect/Core.h"
#include "dv/Runtime/Builtin.h"

namespace dv {

/// The element type for one of TensorFlow's type numbers.
mlir::Type getElementType(mlir::MLIRContext *context, int64_t number);

/// TensorFlow's number for an element type; 0 if it has none.
int getTypeNumber(mlir::Type elementType);

/// Throws rt::Error if the runtime has no such type.
rt::TensorType toRuntimeType(mlir::Type type);

rt::ExtentFn toRuntimeFn(core::ExtentFn fn);

/// Leaves out the attributes that no builtin could read, such as tensors.
rt::Attributes toRuntimeAttributes(mlir::DictionaryAttr attributes);

/// The builtin that runs `op`, which is a `core` op or a `plan.call`.
std::pair<llvm::StringRef, rt::Attributes> getBuiltinCall(mlir::Operation *op);

/// A view of a constant's elements. Throws rt::Error if its file has gone.
rt::Tensor toTensor(mlir::TypedAttr constant);

/// A large tensor is held by reference, and a small one is copied.
mlir::TypedAttr toAttribute(mlir::MLIRContext *context,
                            const rt::Tensor &tensor);

/// Evaluates a `core` op or a `plan.call`. Gives nothing if `lookup` gives no
/// tensor for an operand, if an index operand is not constant, or if it fails.
std::vector<rt::Tensor>
evaluateAll(mlir::Operation *op,
            llvm::function_ref<rt::Tensor(mlir::Value)> lookup);

inline rt::Tensor evaluate(mlir::Operation *op,
                           llvm::function_ref<rt::Tensor(mlir::Value)> lookup) {
  std::vector<rt::Tensor> results = evaluateAll(op, lookup);
  return results.empty() ? rt::Tensor() : results[0];
}

/// The most exact type that values of both types fit. It may be unranked.
mlir::TensorType joinTypes(mlir::TensorType a, mlir::TensorType b);

} // namespace dv

#endif // DV_CORE_DATA_H
