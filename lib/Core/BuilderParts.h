// Slices and concatenations that undo each other.

#ifndef DV_LIB_CORE_BUILDERPARTS_H
#define DV_LIB_CORE_BUILDERPARTS_H

#include "dv/Core/Builder.h"

namespace dv {

/// The slice, if it is just what a concatenation took as one part.
std::optional<Expr> findPart(Expr x, const Box &box);

/// The concatenation, if `parts` are all the slices of one tensor in order,
/// perhaps after updates.
std::optional<Expr> findWhole(llvm::ArrayRef<Expr> parts, int64_t axis);

} // namespace dv

#endif // DV_LIB_CORE_BUILDERPARTS_H
