// Finds the constants that have the same elements.

#ifndef DV_CORE_CONSTANTPOOL_H
#define DV_CORE_CONSTANTPOOL_H

#include "mlir/IR/BuiltinAttributes.h"

namespace dv {

/// MLIR makes one attribute of equal dense elements, but not of equal resources
/// or weights. Those arise when two entries import or pack the same weight.
class ConstantPool {
public:
  /// The first constant given that equals `value`. Throws rt::Error if the
  /// file of either has gone.
  mlir::TypedAttr intern(mlir::TypedAttr value);

private:
  llvm::DenseMap<mlir::Attribute, mlir::TypedAttr> known;
  /// By type and a hash of the first bytes, so that most weights stay unread.
  llvm::DenseMap<std::pair<mlir::Type, uint64_t>,
                 llvm::SmallVector<mlir::TypedAttr, 1>>
      similar;
};

} // namespace dv

#endif // DV_CORE_CONSTANTPOOL_H
