// Finds the ranges of a model's activations, for quantisation.

#ifndef DV_LIB_PIPELINES_CALIBRATE_H
#define DV_LIB_PIPELINES_CALIBRATE_H

#include "mlir/IR/BuiltinOps.h"

namespace dv {

/// Runs a file of requests on a module of the phase `core`, and writes the
/// range of its input on each contraction that they reach. Remarks then say how
/// far quantisation moves the answers to those requests.
mlir::LogicalResult calibrate(mlir::ModuleOp module, const std::string &path);

} // namespace dv

#endif // DV_LIB_PIPELINES_CALIBRATE_H
