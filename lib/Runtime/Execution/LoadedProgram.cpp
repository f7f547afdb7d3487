// Loads a program: resolves its builtins, finds which instructions write state
// or may update a tensor in place, and hands its code to a device.

#include "Execution/LoadedProgram.h"

#include "Execution/HostReads.h"

#include <algorithm>

using namespace dv::rt;

static bool isSeededStream(const Instruction &op, const BuiltinInfo &builtin) {
  if (!builtin.isRandomStream)
    return false;
  Call call{op.attributes};
  return call.get<int64_t>("seed", 0) != 0 ||
         call.get<int64_t>("seed2", 0) != 0;
}

/// Leaves the instruction's blocks aside.
static bool isWrite(const Program &program, const Instruction &op) {
  if (op.opcode == Opcode::Store) {
    if (op.immediate < 0 || op.immediate >= std::ssize(program.globals))
      fail("the program sets a variable that it does not have");
    return program.globals[op.immediate].kind != Global::Kind::Scratch;
  }
  if (op.opcode != Opcode::Call)
    return false;
  const BuiltinInfo *builtin = BuiltinTable::find(op.builtin);
  return builtin && (builtin->writesTable || isSeededStream(op, *builtin));
}

static bool hasWrite(const Program &program, const Block &block) {
  for (const Instruction &op : block.instructions) {
    if (isWrite(program, op))
      return true;
    for (const Block &nested : op.blocks)
      if (hasWrite(program, nested))
        return true;
  }
  return false;
}

bool dv::rt::writesState(const Program &program, const Function &function) {
  return hasWrite(program, function.body);
}

static Program prepareProgram(Program program) {
  // A program straight from the compiler may borrow from a checkpoint, whose
  // tensors start at any byte.
  for (Tensor &constant : program.constants) {
    size_t width = getWidth(constant.getDType());
    auto address = reinterpret_cast<uintptr_t>(constant.getBytes());
    if (width != 0 && address % width != 0)
      constant = constant.clone();
  }
  // A writer that passed for a reader would race.
  for (Function &entry : program.entries)
    entry.writesState = entry.writesState || writesState(program, entry);
  return program;
}

namespace {

/// Makes the steps of one function.
class StepBuilder {
public:
  StepBuilder(LoadedProgram &loaded, State &state, const Function &function,
              std::string name)
      : loaded(loaded), state(state), function(function), name(std::move(name)),
        hostReads(findHostReads(function)) {}

  Routine build(StateAccess access) {
    loaded.registerCount =
        std::max(loaded.registerCount, function.registerCount);
    loaded.slotCount = std::max(loaded.slotCount, function.slotCount);
    Routine routine{access, buildBlock(function.body)};
    for (uint32_t argument : function.body.arguments)
      routine.isInputRead.push_back(hostReads.contains(argument));
    return routine;
  }

private:
  StepBlock buildBlock(const Block &source) {
    StepBlock block{&source};
    for (const Instruction &op : source.instructions) {
      if (op.opcode == Opcode::Store && !block.steps.empty() &&
          block.steps.back().op->results == op.tensors)
        block.steps.back().replacedGlobal = op.immediate;
      Step &step = block.steps.emplace_back(&op);
      step.writesState = isWrite(loaded.program, op);
      if (op.opcode == Opcode::Download)
        step.isOnlyReturned = !hostReads.contains(op.results.at(0));
      if (op.opcode == Opcode::Call)
        resolveCall(step);
      if (isLaunch(op))
        resolveLaunch(step);
      for (const Block &nested : op.blocks)
        step.blocks.push_back(buildBlock(nested));
    }
    return block;
  }

  static void noteIfDying(Step &step, size_t position) {
    uint32_t input = step.op->tensors[position];
    if (std::ranges::count(step.op->releases, input) != 0 &&
        std::ranges::count(step.op->tensors, input) == 1)
      step.dyingInput = input;
  }

  void resolveCall(Step &step) {
    const Instruction &op = *step.op;
    step.builtin = BuiltinTable::find(op.builtin);
    step.callNumber = loaded.callCount++;
    if (!op.tensors.empty())
      noteIfDying(step, 0);
    if (!step.builtin || !step.builtin->keepsNodeState)
      return;
    // A function that is inlined twice leaves two instructions for one node.
    std::string key = join(name, "/", op.node, "/", occurrences[op.node]++);
    step.nodeState =
        &state.getNodeState(key, isSeededStream(op, *step.builtin));
  }

  void resolveLaunch(Step &step) const {
    const Instruction &op = *step.op;
    auto require = [&](bool holds, const char *part) {
      if (!holds)
        fail("the launch of ", op.node, " has wrong ", part,
             "; compile the model again");
    };
    auto isInput = [&](int64_t position) {
      return position >= 0 && position < std::ssize(op.tensors);
    };
    require(!op.results.empty() && op.results.size() == op.resultTypes.size(),
            "results");
    require(op.slots.empty() || op.slots.size() == op.results.size(), "slots");
    for (int32_t slot : op.slots)
      require(std::cmp_less(slot, function.slotCount), "slots");

    const Kernel &kernel = loaded.program.kernels.at(op.immediate);
    if (kernel.destination >= 0) {
      require(isInput(kernel.destination) && op.results.size() == 1, "inputs");
      noteIfDying(step, kernel.destination);
    }
    // The kernel does the work of a routine that this runtime does not know.
    if (op.opcode != Opcode::LibraryCall || op.builtin != "matmul")
      return;
    Call call{op.attributes};
    auto lhs = call.get<int64_t>("lhs"), rhs = call.get<int64_t>("rhs");
    require(isInput(lhs) && isInput(rhs), "inputs");
    std::optional<uint32_t> biasRegister;
    if (op.attributes.contains("bias")) {
      auto bias = call.get<int64_t>("bias");
      require(isInput(bias), "inputs");
      biasRegister = op.tensors[bias];
    }
    step.matmul = {op.tensors[lhs],
                   op.tensors[rhs],
                   biasRegister,
                   call.get<int64_t>("transpose_lhs", 0) != 0,
                   call.get<int64_t>("transpose_rhs", 0) != 0,
                   call.get<int64_t>("rhs_in_panels", 0) != 0};
  }

  LoadedProgram &loaded;
  State &state;
  const Function &function;
  std::string name;
  std::unordered_set<uint32_t> hostReads;
  std::map<std::string, int> occurrences;
};

} // namespace

LoadedProgram::LoadedProgram(Program source, const Resources &resources,
                             State &state, const LoadedProgram *sibling)
    : program(prepareProgram(std::move(source))),
      loopTimeoutSeconds(resources.timeoutSeconds) {
  if (sibling && !std::ranges::equal(program.globals, sibling->program.globals,
                                     {}, &Global::name, &Global::name))
    fail("the two programs have different variables");
  for (size_t i = 0; i < program.globals.size(); ++i)
    if (program.globals[i].kind == Global::Kind::Scratch)
      scratchGlobals.push_back(i);

  for (const Function &function : program.initializers)
    initializers.push_back(
        StepBuilder(*this, state, function,
                    join("initializer ", initializers.size()))
            .build(StateAccess::Write));
  for (const Function &entry : program.entries)
    entries.push_back(
        StepBuilder(*this, state, entry, entry.name)
            .build(entry.writesState ? StateAccess::Write : StateAccess::Read));

  if (program.target == Target::Cuda || program.target == Target::CudaSim)
    device = createCudaDevice(program, resources,
                              sibling ? sibling->device.get() : nullptr);
  else
    device = createCpuDevice(program, resources.threads);
}

const Routine &LoadedProgram::getRoutine(const Function &entry) const {
  if (!entry.problem.empty())
    fail(entry.problem);
  for (const Routine &routine : entries)
    if (routine.body.source == &entry.body)
      return routine;
  fail("the entry '", entry.name, "' belongs to another loaded model");
}
