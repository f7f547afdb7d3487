// Converts TensorFlow's types, tensors and attributes.

#ifndef DV_LIB_TENSORFLOW_IMPORT_ATTRIBUTES_H
#define DV_LIB_TENSORFLOW_IMPORT_ATTRIBUTES_H

#include "dv/Dialect/DV.h"
#include "dv/TensorFlow/Format/Checkpoint.h"

namespace dv::importer {

/// A node's attribute, or an empty one.
const format::Attr &getAttr(const format::Node &node, const std::string &name);

/// A reference type counts as the type it refers to.
mlir::Type importElementType(mlir::MLIRContext *context,
                             format::DataType dtype);

mlir::TensorType importType(mlir::MLIRContext *context, format::DataType dtype,
                            const format::Shape &shape);

// These give null after a diagnostic at `loc`.
mlir::TypedAttr importTensor(mlir::Location loc, const format::Tensor &tensor);
mlir::TypedAttr importTensor(mlir::Location loc,
                             const format::StoredTensor &tensor);

/// Leaves out attributes that start with an underscore, which only annotate.
/// `importFunction` gives the symbol for a function, or null after a
/// diagnostic.
using FunctionImporter = llvm::function_ref<mlir::Attribute(llvm::StringRef)>;
mlir::DictionaryAttr
importAttributes(mlir::Location loc, const format::Node &node,
                 FunctionImporter importFunction = nullptr);

} // namespace dv::importer

#endif // DV_LIB_TENSORFLOW_IMPORT_ATTRIBUTES_H
