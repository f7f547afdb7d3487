// Gives each region its own copy of the small constants that it uses.

#ifndef DV_LIB_TENSORFLOW_EXPORT_LOCALCONSTANTS_H
#define DV_LIB_TENSORFLOW_EXPORT_LOCALCONSTANTS_H

#include "mlir/IR/BuiltinOps.h"

namespace dv::exporter {

/// A region becomes a function, which would otherwise take them as arguments.
/// TensorFlow's shape inference must see a shape or an axis as a constant, and
/// XLA's loops cannot carry an Assert's message. Weights stay outside.
void copySmallConstantsIntoRegions(mlir::ModuleOp module);

} // namespace dv::exporter

#endif // DV_LIB_TENSORFLOW_EXPORT_LOCALCONSTANTS_H
