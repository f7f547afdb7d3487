// The interpreter of plans.

#include "Interpreter.h"

#include "Numeric.h"
#include "TextCharge.h"

#include <algorithm>

using namespace dv::rt;

/// A program straight from the compiler may borrow from a checkpoint, whose
/// tensors start at any byte.
static Program alignConstants(Program program) {
  for (Tensor &constant : program.constants)
    if (size_t width = getWidth(constant.getDType());
        width != 0 &&
        reinterpret_cast<uintptr_t>(constant.getBytes()) % width != 0)
      constant = constant.clone();
  return program;
}

static std::string fillMessage(std::string text,
                               std::span<const int64_t> values) {
  for (int64_t value : values)
    if (size_t hole = text.find("{}"); hole != std::string::npos)
      text.replace(hole, 2, std::to_string(value));
  return text;
}

Interpreter::Interpreter(Program loaded, Resources resources,
                         const Interpreter *sibling)
    : program(alignConstants(std::move(loaded))),
      state(sibling ? sibling->state : std::make_shared<State>()),
      globals(state->globals), timeout(resources.timeoutSeconds) {
  bool cuda =
      program.target == Target::Cuda || program.target == Target::CudaSim;
  std::unique_lock lock(state->mutex);
  device = cuda ? createCudaDevice(program, resources.device,
                                   sibling ? sibling->device.get() : nullptr)
                : createCpuDevice(program, resources.threads);
  lock.unlock();
  if (sibling && !std::ranges::equal(program.globals, sibling->program.globals,
                                     {}, &Global::name, &Global::name))
    fail("the two programs have different variables");
  if (sibling)
    return;
  if (resources.maxBytes != 0)
    state->budget = std::make_shared<Budget>(resources.maxBytes);
  for (const Global &global : program.globals) {
    if (!global.tableKind.empty())
      globals.push_back(createTable(global.tableKind, global.attributes));
    else if (global.initial >= 0)
      globals.push_back(program.constants.at(global.initial));
    else
      globals.emplace_back();
  }
  for (const Function &initializer : program.initializers)
    run(initializer, {});
}

std::vector<Tensor> Interpreter::run(const Function &function,
                                     std::vector<Tensor> inputs,
                                     StepTimes *times) {
  std::lock_guard lock(state->mutex);
  Budget::Scope budget(state->budget);
  started = Clock::now();
  stepTimes = times;
  registers.resize(std::max<size_t>(registers.size(), function.registerCount));
  for (size_t i = 0; i < inputs.size(); ++i)
    registers[function.body.arguments[i]].tensor = std::move(inputs[i]);
  try {
    execute(function.body);
  } catch (...) {
    // An earlier kernel's fault is the cause, and must not reach the next
    // request.
    registers.clear();
    device->finish();
    throw;
  }
  std::vector<Tensor> outputs = getTensors(function.body.yields);
  release(function.body.releases);
  device->finish();
  for (Tensor &output : outputs)
    output = device->handOver(output);
  return outputs;
}

std::optional<DeviceCounts> Interpreter::getDeviceCounts() const {
  std::lock_guard lock(state->mutex);
  return device->getCounts();
}

void Interpreter::execute(const Block &block) {
  for (const Instruction &instruction : block.instructions) {
    bool last = &instruction == &block.instructions.back();
    try {
      if (stepTimes)
        executeTimed(instruction, last ? nullptr : &instruction + 1);
      else
        execute(instruction, last ? nullptr : &instruction + 1);
    } catch (const NodeError &) {
      throw;
    } catch (const std::bad_alloc &) {
      throw NodeError(join(instruction.node, ": out of memory"));
    } catch (const std::exception &error) {
      throw NodeError(join(instruction.node, ": ", error.what()));
    }
    release(instruction.releases);
  }
}

void Interpreter::release(std::span<const uint32_t> numbers) {
  for (uint32_t number : numbers)
    registers[number].tensor.release();
}

void Interpreter::executeTimed(const Instruction &op, const Instruction *next) {
  if (op.opcode < Opcode::Call || op.opcode > Opcode::Download)
    return execute(op, next);
  auto start = Clock::now();
  execute(op, next);
  device->finish();
  double seconds = getSecondsSince(start);
  StepTime &step = (*stepTimes)[&op];
  step.seconds += seconds;
  ++step.calls;
  if (op.opcode == Opcode::Launch)
    step.flops += 2 * static_cast<double>(program.kernels[op.immediate].depth) *
                  static_cast<double>(registers[op.results[0]].tensor.size());
}

void Interpreter::execute(const Instruction &op, const Instruction *next) {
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
    device->await(tensor());
    widen<int64_t>(tensor(), {&result().index, 1}, op.immediate);
    return;
  case Opcode::Require:
    if (index(0) == 0)
      fail(fillMessage(
          op.text,
          std::span<const int64_t>(getIndices(op.indices)).subspan(1)));
    return;
  case Opcode::Move: return move(op.tensors, op.results, {});
  case Opcode::Load:
  case Opcode::LoadOnDevice: result().tensor = load(op); return;
  case Opcode::Store:
    // A value computed from a bad index must not become state.
    device->checkFaults();
    // The caller may have lent it only for this request.
    globals.at(op.immediate) =
        tensor().getBuffer()->writable ? tensor() : tensor().clone();
    return;
  case Opcode::Call: return call(op, next);
  case Opcode::Launch: return launch(op);
  case Opcode::Upload: result().tensor = device->upload(tensor()); return;
  case Opcode::Download: result().tensor = device->download(tensor()); return;
  case Opcode::If: {
    const Block &taken = op.blocks.at(index(0) ? 0 : 1);
    execute(taken);
    return move(taken.yields, op.results, taken.releases);
  }
  case Opcode::While: return loop(op);
  }
  fail("unknown instruction");
}

const Tensor &Interpreter::load(const Instruction &op) {
  Tensor &value = globals.at(op.immediate);
  if (!value)
    fail("the variable '", program.globals[op.immediate].name,
         "' has no value yet");
  if (bool wanted = op.opcode == Opcode::LoadOnDevice;
      value.getBuffer()->onDevice != wanted)
    value = wanted ? device->upload(value) : device->download(value);
  return value;
}

void Interpreter::loop(const Instruction &op) {
  const Block &before = op.blocks.at(0), &after = op.blocks.at(1);
  auto forwarded = std::span(before.yields).subspan(1);
  move(op.tensors, before.arguments, {});
  for (execute(before); registers[before.yields[0]].index; execute(before)) {
    if (timeout > 0 && getSecondsSince(started) > timeout)
      fail("the loop is still running after ", timeout,
           " s; if it does end, raise --timeout");
    move(forwarded, after.arguments, before.releases);
    execute(after);
    move(after.yields, before.arguments, after.releases);
  }
  move(forwarded, op.results, before.releases);
}

bool Interpreter::mayOverwrite(const Instruction &op,
                               const Instruction *next) const {
  if (op.tensors.empty() || !std::ranges::count(op.releases, op.tensors[0]) ||
      std::ranges::count(op.tensors, op.tensors[0]) > 1)
    return false;
  const auto &buffer = registers[op.tensors[0]].tensor.getBuffer();
  bool replaced = next && next->opcode == Opcode::Store &&
                  next->tensors == op.results &&
                  globals[next->immediate].getBuffer() == buffer;
  return buffer->writable && buffer.use_count() == 1 + replaced;
}

void Interpreter::call(const Instruction &op, const Instruction *next) {
  auto &[builtin, isReshape, onlyMovesItems, cache] = prepared[&op];
  if (!builtin) {
    builtin = findBuiltin(op.text);
    isReshape = op.text == "core.reshape";
    onlyMovesItems = op.text == "TensorListGetItem" ||
                     op.text == "TensorListSetItem" ||
                     op.text == "TensorListPushBack";
  }
  if (!builtin)
    fail("this runtime has no builtin ", op.text, "; use a newer dv");
  // These are most of a plan's calls, and need none of what follows.
  if (isReshape) {
    registers[op.results[0]].tensor =
        registers[op.tensors[0]].tensor.reshape(takeResultShape(op));
    return;
  }
  Call call{op.attributes, op.resultTypes};
  call.mayOverwrite = mayOverwrite(op, next);
  call.inputs = getTensors(op.tensors);
  call.indices = getIndices(op.indices);
  call.cache = &cache;
  // So a loop that fills a list does not wait for the GPU in each turn.
  for (size_t i = 0; i < call.inputs.size(); ++i)
    if (bool isItem =
            i + 1 == call.inputs.size() && op.text != "TensorListGetItem";
        !onlyMovesItems || (i > 0 && !isItem))
      device->await(call.inputs[i]);
  builtin(call);
  for (size_t i = 0; i < op.results.size(); ++i) {
    // Generated kernels trust types and static extents.
    const Tensor &result = call.results.at(i);
    const TensorType &type = op.resultTypes[i];
    if (result.getDType() != type.dtype || !type.admits(result.getShape()))
      fail("the result is ", getName(result.getDType()),
           toString(result.getShape()), ", not ", getName(type.dtype),
           toString(type.shape));
    if (type.dtype == DType::String && result.getBuffer().use_count() == 1)
      recountText(result);
    registers[op.results[i]].tensor = std::move(call.results[i]);
  }
}

Shape Interpreter::takeResultShape(const Instruction &op) {
  Shape shape = std::move(registers[op.results[0]].tensor).takeShape();
  shape = op.resultTypes[0].shape;
  auto next = op.indices.end() - std::ranges::count(shape, kDynamic);
  for (int64_t &extent : shape)
    if (extent == kDynamic)
      extent = registers[*next++].index;
  return shape;
}

void Interpreter::launch(const Instruction &op) {
  Tensor result =
      device->allocate(op.resultTypes[0].dtype, takeResultShape(op));
  arguments.clear();
  auto pass = [&](const Tensor &tensor) {
    arguments.push_back(reinterpret_cast<uint64_t>(tensor.getBytes()));
    arguments.insert(arguments.end(), tensor.getShape().begin(),
                     tensor.getShape().end());
  };
  for (uint32_t input : op.tensors)
    pass(registers[input].tensor);
  size_t extents = std::ranges::count(op.resultTypes[0].shape, kDynamic);
  for (uint32_t index :
       std::span(op.indices).first(op.indices.size() - extents))
    arguments.push_back(registers[index].index);
  pass(result);
  if (result.size() != 0)
    device->launch(op, arguments, result);
  registers[op.results[0]].tensor = std::move(result);
}

void Interpreter::move(std::span<const uint32_t> from,
                       std::span<const uint32_t> to,
                       std::span<const uint32_t> releases) {
  moving.resize(std::max(moving.size(), to.size()));
  for (size_t i = 0; i < to.size(); ++i)
    moving[i] = registers[from[i]];
  release(releases);
  for (size_t i = 0; i < to.size(); ++i) {
    std::swap(registers[to[i]], moving[i]);
    moving[i].tensor.release();
  }
}

std::vector<Tensor> Interpreter::getTensors(const Registers &numbers) const {
  std::vector<Tensor> tensors;
  for (uint32_t number : numbers)
    tensors.push_back(registers[number].tensor);
  return tensors;
}

std::vector<int64_t> Interpreter::getIndices(const Registers &numbers) const {
  std::vector<int64_t> indices;
  for (uint32_t number : numbers)
    indices.push_back(registers[number].index);
  return indices;
}
