// `dv bench`.

#include "Bench.h"

#include "Process.h"
#include "dv/Runtime/Measure.h"

using namespace dv;

/// As many names as fit on a line. Names differ at their ends, so one that is
/// too long loses its start.
static std::string shortenNodes(llvm::StringRef nodes) {
  constexpr size_t kWidth = 100;
  llvm::SmallVector<llvm::StringRef> names;
  nodes.split(names, ", ");
  std::string text = names[0].take_back(kWidth).str();
  if (names[0].size() > kWidth)
    text = "..." + text;
  size_t shown = 1;
  while (shown < names.size() && text.size() + names[shown].size() < kWidth)
    text += ", " + names[shown++].str();
  if (shown < names.size())
    text += llvm::formatv(" (+{0})", names.size() - shown);
  return text;
}

/// The first use of a step, and then a line for each of the next few.
static std::string describeUses(llvm::StringRef nodes) {
  constexpr size_t kMaxUses = 4;
  const std::string newLine = "\n" + std::string(30, ' ');
  llvm::SmallVector<llvm::StringRef> uses;
  nodes.split(uses, "; ");
  std::string text = llvm::join(
      llvm::map_range(llvm::ArrayRef(uses).take_front(kMaxUses), shortenNodes),
      newLine + "also ");
  if (uses.size() > kMaxUses)
    text += newLine + llvm::formatv("and {0} more uses, which --json lists",
                                    uses.size() - kMaxUses)
                          .str();
  return text;
}

static std::string describeSteps(llvm::ArrayRef<rt::StepTime> steps) {
  std::string text = "\n       ms   calls  GFLOP/s  step";
  for (const rt::StepTime &step : steps) {
    std::string speed =
        step.flops == 0
            ? ""
            : llvm::formatv("{0:f0}", step.flops / step.seconds / 1e9).str();
    text +=
        llvm::formatv("\n{0,9:f3} {1,7} {2,8}  {3}  {4}", 1e3 * step.seconds,
                      step.calls, speed, step.name, describeUses(step.nodes));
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
