// One run of a signature, which may wait in a queue before it begins.

#ifndef DV_LIB_SERVER_MODELS_RUN_H
#define DV_LIB_SERVER_MODELS_RUN_H

#include "Status.h"
#include "dv/Runtime/Instance.h"

namespace dv::server {

struct Output {
  std::string name;
  rt::Tensor tensor;
};
using Outputs = std::vector<Output>;

/// Fails if there is none of that name.
const Output &findOutput(const Outputs &outputs, std::string_view name);

/// Fails if the deadline has passed or the call was cancelled.
void checkStillWanted(const rt::CallOptions &options);

struct Run {
  /// Runs it alone on this thread, and calls `done`.
  void execute(rt::Instance &instance, const rt::Function &entry);
  void succeed(const rt::Function &entry,
               std::vector<rt::Tensor> tensors) const;

  std::vector<rt::Tensor> inputs;
  rt::CallOptions options;
  /// Called once, on any thread. It keeps the version alive, and must not
  /// throw.
  std::function<void(const Status &, Outputs)> done;
};

} // namespace dv::server

#endif // DV_LIB_SERVER_MODELS_RUN_H
