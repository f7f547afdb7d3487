// A loaded model, as its callers see it.

#include "dv/Runtime/Instance.h"

#include "Execution/ContextPool.h"
#include "Execution/SavedState.h"
#include "dv/Runtime/Subnormals.h"
#include "dv/Runtime/Suggest.h"

#include <algorithm>

using namespace dv::rt;

void CallOptions::setTimeout(double seconds) {
  // Far beyond any call, and well within the clock's range.
  constexpr double kLongest = 1e9;
  if (!(seconds >= 0))
    fail("a timeout cannot be negative or NaN");
  deadline = Clock::now() +
             std::chrono::duration_cast<Clock::duration>(
                 std::chrono::duration<double>(std::min(seconds, kLongest)));
}

DeviceCounts DeviceCounts::since(const DeviceCounts &earlier) const {
  DeviceCounts added = *this;
  for (auto count : {&DeviceCounts::launches, &DeviceCounts::libraryCalls,
                     &DeviceCounts::uploads, &DeviceCounts::downloads,
                     &DeviceCounts::waits, &DeviceCounts::graphLaunches})
    added.*count -= earlier.*count;
  return added;
}

Interrupted::Interrupted(Cause cause)
    : Error(cause == Cause::Cancellation
                ? "the call was cancelled"
                : "the call passed its deadline; allow it more time"),
      cause(cause) {}

class Instance::Impl {
public:
  Impl(Program source, const Resources &resources, const Impl *sibling)
      : state(sibling ? sibling->state : std::make_shared<State>(resources)),
        loaded(std::move(source), resources, *state,
               sibling ? &sibling->loaded : nullptr),
        contexts(loaded, *state) {
    if (sibling)
      return;
    state->initialize(loaded.program);
    std::vector<Tensor> none;
    for (const Routine &initializer : loaded.initializers)
      run(initializer, {}, none, {}, nullptr);
  }

  void run(const Routine &routine, std::span<const Tensor> inputs,
           std::vector<Tensor> &outputs, const CallOptions &options,
           StepTimes *times) {
    Budget::Scope budget(state->budget);
    StateLock::Guard guard(state->lock, routine.access, options);
    ContextPool::Lease context(contexts);
    FlushSubnormals flush;
    context->run(routine, inputs, outputs, options, times);
  }

  const std::shared_ptr<State> state;
  const LoadedProgram loaded;
  ContextPool contexts;
};

Instance::Instance(Program program, Resources resources)
    : impl(std::make_unique<Impl>(std::move(program), resources, nullptr)) {}

Instance::Instance(Program program, Instance &sibling, Resources resources)
    : impl(std::make_unique<Impl>(std::move(program), resources,
                                  sibling.impl.get())) {}

Instance::~Instance() = default;

std::optional<DeviceCounts> Instance::getDeviceCounts() const {
  return impl->loaded.device->getCounts();
}

Target Instance::getTarget() const { return impl->loaded.program.target; }

std::span<const Function> Instance::getEntries() const {
  return impl->loaded.program.entries;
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

static void checkInputs(const Function &entry, std::span<const Tensor> inputs) {
  if (inputs.size() != entry.inputs.size())
    fail("'", entry.name, "' takes ", entry.inputs.size(), " inputs, not ",
         inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    const std::string &name = entry.inputs[i].name;
    const TensorType &type = entry.inputs[i].type;
    if (!inputs[i])
      fail("the input '", name, "' is missing");
    if (inputs[i].getDType() != type.dtype ||
        !type.admits(inputs[i].getShape()))
      fail("the input '", name, "' must be ", getName(type.dtype),
           toString(type.shape), ", not ", getName(inputs[i].getDType()),
           toString(inputs[i].getShape()));
  }
}

std::vector<Tensor> Instance::run(const Function &entry,
                                  std::vector<Tensor> inputs,
                                  const CallOptions &options) {
  // The old outputs are released once the inputs are in their registers, so an
  // input that nothing else holds can be updated in place.
  run(entry, inputs, /*outputs=*/inputs, options);
  return inputs;
}

void Instance::run(const Function &entry, std::span<const Tensor> inputs,
                   std::vector<Tensor> &outputs, const CallOptions &options) {
  const Routine &routine = impl->loaded.getRoutine(entry);
  checkInputs(entry, inputs);
  if (options.keepsOutputsOnDevice && !getDeviceCounts())
    fail("outputs cannot stay on a GPU: the model was not compiled for CUDA");
  impl->run(routine, inputs, outputs, options, nullptr);
}

void Instance::saveState(const std::string &folder) {
  State &state = *impl->state;
  Budget::Scope budget(state.budget);
  SavedState saved;
  {
    StateLock::Guard guard(state.lock, StateAccess::Read, {});
    ContextPool::Lease context(impl->contexts);
    QueueScope scope(context->getQueue(), /*writesState=*/false);
    saved = captureState(impl->loaded.program, state, context->getQueue());
  }
  writeState(impl->loaded.program, saved, folder);
}

void Instance::loadState(const std::string &folder) {
  State &state = *impl->state;
  Budget::Scope budget(state.budget);
  try {
    SavedState saved = readState(folder);
    StateLock::Guard guard(state.lock, StateAccess::Write, {});
    restoreState(impl->loaded.program, state, std::move(saved));
  } catch (const Error &error) {
    fail("cannot load the state from '", folder, "': ", error.what());
  }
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
    std::string name = "transfer", nodes = op.node;
    if (op.opcode == Opcode::Call) {
      name = op.builtin;
    } else if (isLaunch(op)) {
      name = program.kernels[op.immediate].name;
      nodes = op.nodes;
    }
    StepTime &step = steps.try_emplace(name, StepTime{name}).first->second;
    if (!step.nodes.empty() && !nodes.empty())
      step.nodes += "; ";
    step.nodes += nodes;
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
  std::vector<Tensor> outputs;
  auto start = Clock::now();
  for (int64_t i = 0; i < runs; ++i)
    impl->run(impl->loaded.getRoutine(entry), inputs, outputs, {}, &times);
  auto count = static_cast<double>(runs);
  std::vector<StepTime> steps = {
      {"interpreter", "", 1, getSecondsSince(start) / count}};
  std::map<std::string, StepTime> merged;
  mergeSteps(impl->loaded.program, entry.body, times, merged);
  for (const auto &[name, step] : merged) {
    steps.push_back({name, step.nodes, step.calls / runs, step.seconds / count,
                     step.flops / count});
    steps.front().seconds -= steps.back().seconds;
  }
  std::ranges::sort(steps, std::greater(), &StepTime::seconds);
  return steps;
}
