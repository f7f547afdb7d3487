// Runs a call: its instructions in order, its control flow and its variables.
// Steps.cpp has the instructions that compute.
//
// Registers are only ever assigned to and released, never moved from or
// replaced. Their shapes then keep their memory, and nothing here allocates.

#include "Execution/Context.h"

#include "HostMemory.h"
#include "Numeric.h"

#include <algorithm>

using namespace dv::rt;

Context::Context(const LoadedProgram &loaded, State &state)
    : loaded(loaded), program(loaded.program), state(state),
      queue(loaded.device->createQueue()), arena(loaded.slotCount),
      registers(loaded.registerCount),
      scratch(loaded.scratchGlobals.empty() ? 0 : program.globals.size()),
      callSites(loaded.callCount) {}

void Context::run(const Routine &routine, std::span<const Tensor> inputs,
                  std::vector<Tensor> &outputs, const CallOptions &callOptions,
                  StepTimes *times) {
  options = &callOptions;
  access = routine.access;
  started = Clock::now();
  hasWritten = false;
  stepTimes = times;
  const Block &body = *routine.body.source;
  QueueScope scope(*queue, access == StateAccess::Write);
  try {
    takeInputs(routine, inputs);
    for (Tensor &output : outputs)
      output.release();
    execute(routine.body);
    collectOutputs(body, outputs);
  } catch (...) {
    outputs.clear();
    abandon();
    // An earlier kernel's fault is the cause, and must not reach the next call.
    queue->finish();
    throw;
  }
}

void Context::takeInputs(const Routine &routine,
                         std::span<const Tensor> inputs) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    Tensor &input = registers[routine.body.source->arguments[i]].tensor;
    input = inputs[i];
    if (!input.getBuffer()->onDevice)
      continue;
    input.assign(input, queue->copyIn(input));
    if (routine.isInputRead[i])
      input.assign(input, queue->download(input));
  }
}

void Context::placeOutputs(std::vector<Tensor> &outputs) {
  auto goesOnDevice = [&](const Tensor &output) {
    return options->keepsOutputsOnDevice && getWidth(output.getDType()) != 0;
  };
  for (Tensor &output : outputs)
    output.assign(output, goesOnDevice(output) ? queue->upload(output)
                                               : queue->download(output));
  // These come last, since the first of them ends the CUDA graph.
  for (Tensor &output : outputs)
    if (goesOnDevice(output))
      output.assign(output, queue->copyOut(output));
}

void Context::collectOutputs(const Block &body, std::vector<Tensor> &outputs) {
  outputs.resize(body.yields.size());
  for (size_t i = 0; i < outputs.size(); ++i)
    outputs[i] = registers[body.yields[i]].tensor;
  placeOutputs(outputs);
  queue->finish();
  for (Tensor &output : outputs) {
    output.assign(output, queue->handOver(output));
    arena.disown(*output.getBuffer());
  }
  release(body.releases);
  for (size_t global : loaded.scratchGlobals)
    scratch[global].clear();
}

void Context::abandon() {
  for (Register &held : registers)
    held.tensor.release();
  for (Register &held : moving)
    held.tensor.release();
  for (size_t global : loaded.scratchGlobals)
    scratch[global].clear();
  // The failure may have been a lack of memory.
  arena.clear();
}

void Context::execute(const StepBlock &block) {
  for (const Step &step : block.steps) {
    try {
      if (stepTimes)
        executeTimed(step);
      else
        execute(step);
    } catch (const NodeError &) {
      throw;
    } catch (const Interrupted &) {
      throw;
    } catch (const std::bad_alloc &) {
      throw NodeError(join(step.op->node, ": out of memory"));
    } catch (const std::exception &error) {
      throw NodeError(join(step.op->node, ": ", error.what()));
    }
    release(step.op->releases);
  }
}

void Context::release(std::span<const uint32_t> numbers) {
  for (uint32_t number : numbers)
    registers[number].tensor.release();
}

void Context::executeTimed(const Step &step) {
  const Instruction &op = *step.op;
  bool isTransfer =
      op.opcode == Opcode::Upload || op.opcode == Opcode::Download;
  if (op.opcode != Opcode::Call && !isLaunch(op) && !isTransfer)
    return execute(step);
  auto start = Clock::now();
  execute(step);
  queue->finish();
  double seconds = getSecondsSince(start);
  StepTime &time = (*stepTimes)[&op];
  time.seconds += seconds;
  ++time.calls;
  if (isLaunch(op))
    time.flops +=
        2 * static_cast<double>(program.kernels[op.immediate].multiplyAdds) *
        static_cast<double>(registers[op.results[0]].tensor.size());
}

void Context::execute(const Step &step) {
  const Instruction &op = *step.op;
  auto tensor = [&]() -> const Tensor & {
    return registers[op.tensors[0]].tensor;
  };
  auto index = [&](size_t i) { return registers[op.indices[i]].index; };
  auto result = [&]() -> Register & { return registers[op.results[0]]; };
  switch (op.opcode) {
  case Opcode::Constant:
    result().tensor = program.constants.at(op.immediate);
    return;
  case Opcode::Integer: result().index = op.immediate; return;
  case Opcode::Extent:
    result().index =
        applyExtentFn(static_cast<ExtentFn>(op.immediate), index(0), index(1));
    return;
  case Opcode::Dim: result().index = tensor().dim(op.immediate); return;
  case Opcode::Extract:
    queue->await(tensor());
    widen<int64_t>(tensor(), {&result().index, 1}, op.immediate);
    return;
  case Opcode::Require:
    if (index(0) == 0)
      failRequirement(op);
    return;
  case Opcode::Move: return move(op.tensors, op.results, {});
  case Opcode::Load:
  case Opcode::LoadOnDevice: return load(op);
  case Opcode::Store: return store(step);
  case Opcode::Call: return call(step);
  case Opcode::Launch:
  case Opcode::LibraryCall: return launch(step);
  case Opcode::Upload:
    return result().tensor.assign(tensor(), queue->upload(tensor()));
  case Opcode::Download:
    if (step.isOnlyReturned && options->keepsOutputsOnDevice)
      return result().tensor.assign(tensor(), tensor().getBuffer());
    return result().tensor.assign(tensor(), queue->download(tensor()));
  case Opcode::If: {
    const StepBlock &taken = step.blocks.at(index(0) ? 0 : 1);
    execute(taken);
    return move(taken.source->yields, op.results, taken.source->releases);
  }
  case Opcode::While: return loop(step);
  }
  fail("unknown instruction");
}

void Context::failRequirement(const Instruction &op) const {
  std::string text = op.message;
  for (uint32_t value : std::span(op.indices).subspan(1))
    if (size_t hole = text.find("{}"); hole != std::string::npos)
      text.replace(hole, 2, std::to_string(registers[value].index));
  fail(text);
}

void Context::move(std::span<const uint32_t> from, std::span<const uint32_t> to,
                   std::span<const uint32_t> releases) {
  if (moving.size() < to.size())
    moving.resize(to.size());
  for (size_t i = 0; i < to.size(); ++i)
    moving[i] = registers[from[i]];
  release(releases);
  for (size_t i = 0; i < to.size(); ++i) {
    registers[to[i]].index = moving[i].index;
    registers[to[i]].tensor.takeFrom(moving[i].tensor);
  }
}

void Context::loop(const Step &step) {
  const StepBlock &condition = step.blocks.at(0), &body = step.blocks.at(1);
  const Block &before = *condition.source, &after = *body.source;
  auto forwarded = std::span(before.yields).subspan(1);
  double timeout = loaded.loopTimeoutSeconds;
  move(step.op->tensors, before.arguments, {});
  execute(condition);
  while (registers[before.yields[0]].index != 0) {
    // Even after a write, since the loop might never end.
    checkInterruption(*options);
    if (timeout > 0 && getSecondsSince(started) > timeout)
      fail("the loop is still running after ", timeout,
           " s; if it does end, raise --timeout");
    move(forwarded, after.arguments, before.releases);
    execute(body);
    move(after.yields, before.arguments, after.releases);
    execute(condition);
  }
  move(forwarded, step.op->results, before.releases);
}

bool Context::isScratch(int64_t global) const {
  return program.globals.at(global).kind == Global::Kind::Scratch;
}

Variable &Context::getVariable(int64_t global) {
  return isScratch(global) ? scratch[global] : state.globals[global];
}

void Context::load(const Instruction &op) {
  Variable &variable = getVariable(op.immediate);
  const Global &global = program.globals[op.immediate];
  bool isPrivate = isScratch(op.immediate);
  if (!variable.getValue() && isPrivate && global.initial >= 0) {
    const Tensor &initial = program.constants.at(global.initial);
    variable.write(initial, initial.getBuffer());
  }
  if (!variable.getValue())
    fail("the variable '", global.name, "' has no value yet");
  registers[op.results[0]].tensor =
      variable.read(op.opcode == Opcode::LoadOnDevice, *queue,
                    isPrivate ? StateAccess::Write : access);
}

void Context::store(const Step &step) {
  const Tensor &value = registers[step.op->tensors[0]].tensor;
  Variable &variable = getVariable(step.op->immediate);
  if (!step.writesState)
    return variable.write(value, value.getBuffer());
  if (!hasWritten)
    checkInterruption(*options);
  // A value computed from a bad index must not become state.
  queue->checkFaults();
  // The caller may have lent it only for this call.
  bool isLent = !value.getBuffer()->writable;
  variable.write(value, isLent ? copyOnHost(value) : value.getBuffer());
  arena.disown(*value.getBuffer());
  hasWritten = true;
}

bool Context::claimDyingInput(const Step &step) {
  if (!step.dyingInput)
    return false;
  const auto &buffer = registers[*step.dyingInput].tensor.getBuffer();
  if (!buffer->writable)
    return false;
  // A kernel that faults has written nonsense, which must not become state.
  Variable *replaced = nullptr;
  if (step.replacedGlobal && step.op->faults.empty() &&
      getVariable(*step.replacedGlobal).holds(buffer))
    replaced = &getVariable(*step.replacedGlobal);

  long holders = 1;
  if (replaced)
    ++holders;
  if (arena.holds(*buffer))
    ++holders;
  if (buffer.use_count() != holders)
    return false;
  // Reading the count does not order this thread after another that has just
  // let go of the buffer. Changing the count does.
  std::ignore = std::shared_ptr(buffer);

  if (replaced && !isScratch(*step.replacedGlobal)) {
    queue->checkFaults();
    hasWritten = true;
  }
  if (replaced)
    replaced->keepOnly(buffer);
  return true;
}
