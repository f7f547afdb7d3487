// Runs calls in order, on one instance of a model, in dv or in TensorFlow.

#ifndef DV_LIB_VERIFY_REPLAY_H
#define DV_LIB_VERIFY_REPLAY_H

#include "Calls.h"
#include "dv/Pipelines/Job.h"
#include "dv/Runtime/Instance.h"

namespace dv::verifier {

struct Answer {
  Tensors outputs;
  /// Empty unless the call failed.
  std::string error;
};

struct Replay {
  /// What ran, in words.
  std::string runner;
  /// One for each call. Inputs that the model does not have are left out.
  std::vector<Answer> answers;
};

/// Throws rt::Error if the model does not compile or load.
Replay replayInDv(mlir::MLIRContext &context, const Job &job,
                  rt::Resources resources, llvm::ArrayRef<Call> calls);

/// TensorFlow Serving loads a SavedModel's graph, and Python its objects.
enum class Loader : uint8_t { Graph, Objects };

/// Nothing if the user has no TensorFlow. If it cannot load the model, each
/// answer says why.
std::optional<Replay> replayInTensorFlow(const Job &job, Loader loader,
                                         double timeoutSeconds,
                                         llvm::ArrayRef<Call> calls);

} // namespace dv::verifier

#endif // DV_LIB_VERIFY_REPLAY_H
