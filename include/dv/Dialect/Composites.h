// Recognises the groups of ops that `core.composite` names.

#ifndef DV_DIALECT_COMPOSITES_H
#define DV_DIALECT_COMPOSITES_H

#include "dv/Dialect/Core.h"

namespace dv::core {

/// The ops of the composite that is found from `anchor`, in order; none if
/// there is none. Whatever else uses their results comes after the last of
/// them.
///
/// The anchor is the first reduction of a softmax or a layer normalisation, the
/// softmax of an attention, and the first gate of a recurrent cell.
llvm::SmallVector<mlir::Operation *> matchComposite(CompositeKind kind,
                                                    mlir::Operation *anchor);

} // namespace dv::core

#endif // DV_DIALECT_COMPOSITES_H
