// Compares two replays, and says which differences dv's repairs account for.

#ifndef DV_LIB_VERIFY_JUDGE_H
#define DV_LIB_VERIFY_JUDGE_H

#include "Replay.h"
#include "dv/TensorFlow/Report/Hazards.h"
#include "dv/TensorFlow/Report/Influence.h"
#include "dv/Verify/Verify.h"

namespace dv::verifier {

/// Why TensorFlow may answer otherwise than dv does, on one imported model.
class Repairs {
public:
  /// A null module has none.
  Repairs(mlir::ModuleOp module, const Job &job);

  /// What keeps TensorFlow from running the model at all; empty if nothing.
  std::string explainFailure() const;
  /// What makes TensorFlow's value for an output wrong; empty if nothing.
  std::string explainValue(llvm::StringRef entry, llvm::StringRef output) const;
  bool mayHang() const;

private:
  std::vector<Hazard> hazards;
  /// Each cause of wrong values, and what it reaches.
  std::vector<std::pair<std::string, Influence>> causes;
};

struct Evidence {
  llvm::ArrayRef<Call> calls;
  const Replay &first, &second;
  std::optional<double> tolerance;
  /// Null unless TensorFlow ran the first model.
  const Repairs *repairs = nullptr;
  /// The repaired model's answers, or null if dv cannot run it. It is asked
  /// only if there is a difference that a repair may explain.
  llvm::function_ref<const Replay *()> getRepaired;
};

std::vector<Comparison::Output> judge(const Evidence &evidence);

} // namespace dv::verifier

#endif // DV_LIB_VERIFY_JUDGE_H
