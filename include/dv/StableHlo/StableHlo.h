// StableHLO from `core` ops.

#ifndef DV_STABLEHLO_STABLEHLO_H
#define DV_STABLEHLO_STABLEHLO_H

#include "dv/Dialect/DV.h"
#include "dv/Runtime/Tensor.h"

#include <map>

namespace dv {

struct StableHloOptions {
  /// Large constants become arguments.
  bool externalWeights = false;
  /// A last result gives 0, or the number of the first check that failed.
  bool returnsStatus = false;
  /// How many replicas the collectives are among.
  unsigned replicas = 1;
};

struct StableHlo {
  /// Its ops are unregistered, and print in the generic form.
  mlir::OwningOpRef<mlir::ModuleOp> module;
  /// By name, the weights that are arguments and the first values of the state.
  std::map<std::string, rt::Tensor> tensors;
  /// The messages of the checks, from number 1. Without a status, those of the
  /// checks of data, which the module then lacks.
  std::vector<std::string> checks;
};

/// Replaces the functions of real numbers that would become ops of CHLO, which
/// a portable artifact cannot hold.
mlir::LogicalResult spellSpecialFunctions(mlir::ModuleOp module);

/// Needs an entry that has been through `--dv-lower-to-core`.
mlir::FailureOr<StableHlo> convertToStableHlo(EntryOp entry,
                                              const StableHloOptions &options);

} // namespace dv

#endif // DV_STABLEHLO_STABLEHLO_H
