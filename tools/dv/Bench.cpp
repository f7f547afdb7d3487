// `dv bench`.

#include "Bench.h"

#include "Process.h"
#include "dv/Runtime/Measure.h"

using namespace dv;

static std::string describeSteps(llvm::ArrayRef<rt::StepTime> steps) {
  constexpr size_t kMaxNodeText = 100;
  std::string text = "\n       ms   calls  GFLOP/s  step";
  for (const rt::StepTime &step : steps) {
    std::string speed =
        step.flops == 0
            ? ""
            : llvm::formatv("{0:f0}", step.flops / step.seconds / 1e9).str();
    text += llvm::formatv("\n{0,9:f3} {1,7} {2,8}  {3}  {4}{5}",
                          1e3 * step.seconds, step.calls, speed, step.name,
                          step.nodes.substr(0, kMaxNodeText),
                          step.nodes.size() > kMaxNodeText ? "..." : "");
  }
  return text;
}

/// Zero suits most ids and flags, and a small positive number most floats.
static rt::Tensor makeUp(rt::TensorType type) {
  std::ranges::replace(type.shape, rt::kDynamic, 1);
  if (type.dtype == rt::DType::String)
    return rt::Tensor::fromStrings(
        type.shape,
        std::vector<std::string>(rt::countElements(type.shape), "1"));
  return rt::Tensor::fromIntegers(
      type.dtype, type.shape,
      rt::Shape(rt::countElements(type.shape), rt::isFloat(type.dtype)));
}

void tool::timeMadeUpRequests(Runner &runner, const Options &options) {
  for (const rt::Function &entry : runner.getEntries()) {
    const std::vector<std::string> &chosen = options.pipeline.entries;
    if (!chosen.empty() && !llvm::any_of(chosen, [&](const std::string &name) {
          return &rt::findEntry(runner.getEntries(), name) == &entry;
        }))
      continue;
    if (!entry.problem.empty())
      continue;
    rt::Request request{&entry};
    for (const rt::Port &port : entry.inputs)
      request.inputs.push_back(port.defaultValue ? *port.defaultValue
                                                 : makeUp(port.type));
    try {
      llvm::outs() << timeRequest(runner.prepare(request), request, options)
                   << '\n';
    } catch (const rt::Error &error) {
      rt::fail(
          "'", entry.name,
          "' failed on made-up inputs, so give it real ones with --requests: ",
          error.what());
    }
  }
}

std::string tool::timeRequest(rt::Instance &instance,
                              const rt::Request &request,
                              const Options &options) {
  RequestScope scope;
  rt::Measurement found = rt::measure(instance, request, options.profile);
  if (options.json)
    return found.formatJson();
  std::string text = llvm::formatv(
      "{0}: median {1:f3} ms, least {2:f3} ms, {3} runs", request.entry->name,
      found.medianMs, found.leastMs, found.runs);
  if (const auto &counts = found.counts)
    text += llvm::formatv(
        "\n  each with {0} launches ({1} of cuBLASLt), {2} graph launches, {3} "
        "uploads, {4} downloads and {5} waits; {6} MB of device memory",
        counts->launches, counts->libraryCalls, counts->graphLaunches,
        counts->uploads, counts->downloads, counts->waits,
        llvm::divideCeil(counts->peakBytes, 1'000'000));
  return options.profile ? text + describeSteps(found.steps) : text;
}
