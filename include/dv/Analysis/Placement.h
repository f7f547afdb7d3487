// Which ops must run on the host, and why.

#ifndef DV_ANALYSIS_PLACEMENT_H
#define DV_ANALYSIS_PLACEMENT_H

#include "dv/Dialect/DV.h"

namespace dv {

enum class HostReason : uint8_t {
  /// The op may run on a device.
  None,
  /// It takes or gives strings, resources or variants.
  HostOnlyType,
  /// Its PlacementOpInterface asks for the host.
  Requested,
  /// It is integer arithmetic on values that the host has anyway.
  ControlArithmetic,
};

class Placement {
public:
  explicit Placement(mlir::Operation *root);

  HostReason getHostReason(mlir::Operation *op) const {
    return reasons.lookup(op);
  }

  /// The reason as a sentence for users; empty if there is none.
  llvm::StringRef explain(mlir::Operation *op) const;

private:
  llvm::DenseMap<mlir::Operation *, HostReason> reasons;
};

} // namespace dv

#endif // DV_ANALYSIS_PLACEMENT_H
