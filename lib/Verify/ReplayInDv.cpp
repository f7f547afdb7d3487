// Runs calls in dv.

#include "Replay.h"

#include "dv/Pipelines/Compile.h"
#include "dv/Pipelines/Runner.h"

using namespace mlir;
using namespace dv;
using namespace dv::verifier;

static Tensors run(Runner &runner, const Call &call) {
  rt::Request request{&rt::findEntry(runner.getEntries(), call.entry)};
  for (const rt::Port &port : request.entry->inputs) {
    if (auto given = call.inputs.find(port.name); given != call.inputs.end())
      request.inputs.push_back(given->second);
    else if (port.defaultValue)
      request.inputs.push_back(*port.defaultValue);
    else
      rt::fail("the input '", port.name, "' is missing");
  }
  rt::Instance &instance = runner.prepare(request);
  Tensors outputs;
  // An output may borrow from the program, which goes before the answers do.
  for (auto [port, tensor] :
       llvm::zip(request.entry->outputs,
                 instance.run(*request.entry, request.inputs)))
    outputs[port.name] = tensor.clone();
  return outputs;
}

Replay verifier::replayInDv(MLIRContext &context, const Job &job,
                            rt::Resources resources, ArrayRef<Call> calls) {
  bool isCompiled = rt::isProgramFile(job.model);
  Runner runner = isCompiled ? Runner(rt::readProgram(job.model), resources)
                             : Runner(context, job, resources);
  Replay replay{isCompiled
                    ? "dv"
                    : "dv's " + getName(job.compile.target).str() + " target"};
  for (const Call &call : calls) {
    Answer &answer = replay.answers.emplace_back();
    try {
      answer.outputs = run(runner, call);
    } catch (const rt::Error &error) {
      answer.error = error.what();
    }
  }
  return replay;
}
