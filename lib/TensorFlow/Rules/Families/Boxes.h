// The types of variants whose contents are known.

#ifndef DV_LIB_TENSORFLOW_RULES_FAMILIES_BOXES_H
#define DV_LIB_TENSORFLOW_RULES_FAMILIES_BOXES_H

#include "Families/Rules.h"

namespace dv {

/// Refuses a variant that no rule made.
inline llvm::ArrayRef<mlir::Type> getContents(Expr variant) {
  auto box = llvm::dyn_cast<BoxType>(variant.getElementType());
  if (!box)
    rt::fail("what this variant holds is not known");
  return box.getContents();
}

/// A type as `CoreBuilder::call` wants it. Refuses one with no rank.
inline std::pair<mlir::Type, Dims> toResult(mlir::Type type) {
  auto ranked = llvm::dyn_cast<mlir::RankedTensorType>(type);
  if (!ranked)
    rt::fail("the rank of the items is not known; give the TensorArray an "
             "element_shape");
  return {ranked.getElementType(), llvm::to_vector_of<Dim>(ranked.getShape())};
}

/// AddN or ZerosLike on variants.
Expr computeOnBoxes(const Node &n);

} // namespace dv

#endif // DV_LIB_TENSORFLOW_RULES_FAMILIES_BOXES_H
