// What will go wrong if a model is served as it is.

#ifndef DV_TENSORFLOW_REPORT_HAZARDS_H
#define DV_TENSORFLOW_REPORT_HAZARDS_H

#include "dv/Dialect/DV.h"

namespace dv {

struct Hazard {
  /// An error stops the model or makes it wrong. A warning may be meant.
  bool isError = true;
  std::string kind, where, consequence;
  /// The flags with which `dv convert` cures it; nothing if it cannot.
  std::optional<std::vector<std::string>> cure = std::vector<std::string>();
  /// What else to do.
  std::string advice;
  /// The variable, the op kind or the device that it is about.
  std::string subject;
};

/// Whether a node of this kind may answer differently each time.
bool drawsRandomNumbers(llvm::StringRef kind);

/// The hazards of a model as it was imported.
std::vector<Hazard> findSavedHazards(mlir::ModuleOp module);

/// Those that remain after the pipeline, which has removed untaken branches.
std::vector<Hazard> findServingHazards(mlir::ModuleOp module);

/// What TensorFlow Serving needs for the model besides its defaults: flags, and
/// the libraries of other people's ops.
std::vector<Hazard> findServingNeeds(mlir::ModuleOp module);

} // namespace dv

#endif // DV_TENSORFLOW_REPORT_HAZARDS_H
