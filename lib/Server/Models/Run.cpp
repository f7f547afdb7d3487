// One run of a signature.

#include "Models/Run.h"

using namespace dv;
using namespace dv::server;

const Output &server::findOutput(const Outputs &outputs,
                                 std::string_view name) {
  for (const Output &output : outputs)
    if (output.name == name)
      return output;
  rt::fail("the output '", name, "' is not a plain tensor");
}

void server::checkStillWanted(const rt::CallOptions &options) {
  if (options.cancellation.stop_requested())
    throw rt::Interrupted(rt::Interrupted::Cause::Cancellation);
  if (rt::CallOptions::Clock::now() >= options.deadline)
    throw rt::Interrupted(rt::Interrupted::Cause::Deadline);
}

void Run::execute(rt::Instance &instance, const rt::Function &entry) {
  std::vector<rt::Tensor> tensors;
  Status status = attempt([&] {
    checkStillWanted(options);
    tensors = instance.run(entry, std::move(inputs), options);
  });
  if (status.isOk())
    succeed(entry, std::move(tensors));
  else
    done(status, {});
}

void Run::succeed(const rt::Function &entry,
                  std::vector<rt::Tensor> tensors) const {
  Outputs outputs;
  Status status = attempt([&] {
    for (size_t i = 0; i < tensors.size(); ++i)
      outputs.push_back({entry.outputs[i].name, std::move(tensors[i])});
  });
  done(status, std::move(outputs));
}
