// What an import records about the replicas of a saved function, until
// --dv-recover-replicas has used it. These functions also understand the
// attached attributes in which version 1 of the dialect kept it.

#ifndef DV_DIALECT_EVIDENCE_H
#define DV_DIALECT_EVIDENCE_H

#include "dv/Dialect/DV.h"

namespace dv {

/// Null if `op` has none, or is neither an access nor a handle.
CaptureAttr getCapture(mlir::Operation *op);
TracedAttr getTraced(mlir::Operation *op);

/// Whether `op` has no meaning until its replicas have been recovered.
bool hasEvidence(mlir::Operation *op);

/// Whether the evidence points at a component other than the first.
bool isLaterComponent(mlir::Operation *op);

void removeEvidence(mlir::Operation *op);

} // namespace dv

#endif // DV_DIALECT_EVIDENCE_H
