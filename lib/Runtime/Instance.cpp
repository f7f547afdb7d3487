// A loaded model, as its callers see it.

#include "dv/Runtime/Instance.h"

#include "Interpreter.h"
#include "dv/Runtime/Suggest.h"

#include <algorithm>

using namespace dv::rt;

Instance::Instance(Program program, Resources resources)
    : interpreter(std::make_unique<Interpreter>(std::move(program), resources,
                                                nullptr)) {}

Instance::Instance(Program program, Instance &sibling, Resources resources)
    : interpreter(std::make_unique<Interpreter>(std::move(program), resources,
                                                sibling.interpreter.get())) {}

Instance::~Instance() = default;

std::optional<DeviceCounts> Instance::getDeviceCounts() const {
  return interpreter->getDeviceCounts();
}

Target Instance::getTarget() const { return interpreter->program.target; }

std::span<const Function> Instance::getEntries() const {
  return interpreter->program.entries;
}

const Function &dv::rt::findEntry(std::span<const Function> entries,
                                  std::string_view name) {
  if (name.empty())
    name = entries.size() == 1 ? std::string_view(entries[0].name)
                               : "serving_default";
  std::string names;
  std::vector<std::string> known;
  for (const Function &entry : entries) {
    known.push_back(entry.name);
    if (entry.name == name && !entry.problem.empty())
      fail(entry.problem);
    if (entry.name == name)
      return entry;
    names += join(names.empty() ? "" : ", ", entry.name);
  }
  fail("there is no entry '", name, "'; ", suggest(name, known),
       "the model has: ", names);
}

static void checkInputs(const Function &entry,
                        const std::vector<Tensor> &inputs) {
  if (inputs.size() != entry.inputs.size())
    fail("'", entry.name, "' takes ", entry.inputs.size(), " inputs, not ",
         inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    const auto &[name, type, defaultValue] = entry.inputs[i];
    if (inputs[i].getDType() != type.dtype ||
        !type.admits(inputs[i].getShape()))
      fail("the input '", name, "' must be ", getName(type.dtype),
           toString(type.shape), ", not ", getName(inputs[i].getDType()),
           toString(inputs[i].getShape()));
  }
}

std::vector<Tensor> Instance::run(const Function &entry,
                                  std::vector<Tensor> inputs) {
  checkInputs(entry, inputs);
  return interpreter->run(entry, std::move(inputs));
}

/// Instructions that share a kernel or a builtin make one step.
static void mergeSteps(const Program &program, const Block &block,
                       const StepTimes &times,
                       std::map<std::string, StepTime> &steps) {
  for (const Instruction &op : block.instructions) {
    for (const Block &nested : op.blocks)
      mergeSteps(program, nested, times, steps);
    auto time = times.find(&op);
    if (time == times.end())
      continue;
    bool isKernel = op.opcode == Opcode::Launch;
    std::string name = isKernel ? program.kernels[op.immediate].symbol
                       : op.opcode == Opcode::Call ? op.text
                                                   : "transfer";
    StepTime &step =
        steps.try_emplace(name, StepTime{name, isKernel ? op.text : op.node})
            .first->second;
    step.calls += time->second.calls;
    step.seconds += time->second.seconds;
    step.flops += time->second.flops;
  }
}

std::vector<StepTime> Instance::profile(const Function &entry,
                                        const std::vector<Tensor> &inputs,
                                        int64_t runs) {
  checkInputs(entry, inputs);
  StepTimes times;
  auto start = Clock::now();
  for (int64_t i = 0; i < runs; ++i)
    interpreter->run(entry, inputs, &times);
  auto count = static_cast<double>(runs);
  std::vector<StepTime> steps = {
      {"interpreter", "", 1, getSecondsSince(start) / count}};
  std::map<std::string, StepTime> merged;
  mergeSteps(interpreter->program, entry.body, times, merged);
  for (const auto &[name, step] : merged) {
    steps.push_back({name, step.nodes, step.calls / runs, step.seconds / count,
                     step.flops / count});
    steps.front().seconds -= steps.back().seconds;
  }
  std::ranges::sort(steps, std::greater(), &StepTime::seconds);
  return steps;
}
