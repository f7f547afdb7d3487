// The instructions that compute: calls of builtins, and launches of kernels.

#include "Execution/Context.h"

#include "HostMemory.h"
#include "Numeric.h"
#include "TextCharge.h"

#include <algorithm>

using namespace dv::rt;

static size_t countDynamicExtents(const Instruction &op) {
  return std::ranges::count(op.resultTypes[0].shape, kDynamic);
}

void Context::computeResultShape(const Instruction &op) {
  shape = op.resultTypes[0].shape;
  size_t next = op.indices.size() - countDynamicExtents(op);
  for (int64_t &extent : shape)
    if (extent == kDynamic)
      extent = registers[op.indices[next++]].index;
}

void Context::call(const Step &step) {
  if (!step.builtin)
    fail("this runtime has no builtin ", step.op->builtin, "; use a newer dv");
  if (step.builtin->isReshape)
    reshape(*step.op);
  else if (step.builtin->isPack)
    pack(*step.op);
  else
    callBuiltin(step);
}

void Context::reshape(const Instruction &op) {
  const Tensor &input = registers[op.tensors[0]].tensor;
  computeResultShape(op);
  if (countElements(shape) != input.size())
    fail("cannot reshape ", toString(input.getShape()), " to ",
         toString(shape));
  registers[op.results[0]].tensor.assign(input.getDType(), shape,
                                         input.getBuffer());
}

void Context::pack(const Instruction &op) {
  DType dtype = op.resultTypes[0].dtype;
  computeResultShape(op);
  Tensor &result = registers[op.results[0]].tensor;
  result.assign(dtype, shape,
                allocateOnHost(countElements(shape) * getWidth(dtype)));
  for (int64_t position = 0; uint32_t number : op.indices)
    narrow<int64_t>({&registers[number].index, 1}, result, position++);
}

void Context::callBuiltin(const Step &step) {
  const Instruction &op = *step.op;
  if (!hasWritten)
    checkInterruption(*options);
  CallSite &site = callSites[step.callNumber];
  // The call borrows the site's vectors. If it fails, they go with it.
  Call call{op.attributes, op.resultTypes, std::move(site.inputs),
            std::move(site.indices)};
  call.results = std::move(site.results);
  call.cache = &site.cache;
  call.nodeState = step.nodeState;
  call.mayOverwrite = claimDyingInput(step);
  call.inputs.resize(op.tensors.size());
  for (size_t i = 0; i < op.tensors.size(); ++i) {
    call.inputs[i] = registers[op.tensors[i]].tensor;
    if (step.builtin->readsElementsOf(i))
      queue->await(call.inputs[i]);
  }
  call.indices.clear();
  for (uint32_t number : op.indices)
    call.indices.push_back(registers[number].index);

  hasWritten = hasWritten || step.writesState;
  step.builtin->run(call);

  for (size_t i = 0; i < op.results.size(); ++i) {
    // Generated kernels trust types and static extents.
    Tensor &result = call.results.at(i);
    const TensorType &type = op.resultTypes[i];
    if (result.getDType() != type.dtype || !type.admits(result.getShape()))
      fail("the result is ", getName(result.getDType()),
           toString(result.getShape()), ", not ", getName(type.dtype),
           toString(type.shape));
    if (type.dtype == DType::String && result.getBuffer().use_count() == 1)
      recountText(result);
    registers[op.results[i]].tensor.takeFrom(result);
  }
  for (Tensor &input : call.inputs)
    input.release();
  call.results.clear();
  site.inputs = std::move(call.inputs);
  site.indices = std::move(call.indices);
  site.results = std::move(call.results);
}

static bool isGuardMet(const KernelVariant &variant,
                       std::span<const uint64_t> arguments) {
  if (variant.guardWords.empty())
    return true;
  uint64_t product = 1;
  for (uint32_t word : variant.guardWords) {
    if (word >= arguments.size())
      fail("a guard of the kernel ", variant.symbol, " names no argument");
    if (__builtin_mul_overflow(product, arguments[word], &product))
      product = UINT64_MAX;
  }
  return std::cmp_less_equal(std::min<uint64_t>(product, INT64_MAX),
                             variant.guardLimit);
}

static size_t chooseVariant(const Kernel &kernel,
                            std::span<const uint64_t> arguments) {
  for (size_t i = 0; i < kernel.variants.size(); ++i)
    if (isGuardMet(kernel.variants[i], arguments))
      return i;
  fail("the kernel ", kernel.name, " has no variant for these extents");
}

void Context::launch(const Step &step) {
  const Instruction &op = *step.op;
  if (!hasWritten)
    checkInterruption(*options);
  const Kernel &kernel = program.kernels[op.immediate];
  computeResultShape(op);
  if (kernel.destination >= 0)
    prepareDestination(step, kernel);
  else
    allocateResults(op);
  const Tensor &result = registers[op.results[0]].tensor;
  if (result.size() == 0)
    return;
  if (step.matmul && multiply(op, *step.matmul))
    return;
  packArguments(op);
  queue->launch({op, chooseVariant(kernel, arguments), arguments, result});
}

bool Context::multiply(const Instruction &op, const Step::Matmul &matmul) {
  const Tensor *bias = nullptr;
  if (matmul.biasRegister)
    bias = &registers[*matmul.biasRegister].tensor;
  const Tensor &rhs = registers[matmul.rhsRegister].tensor;
  std::span<const int64_t> extents = rhs.getShape();
  if (matmul.isRhsInPanels && !extents.empty() && extents.back() == 1)
    extents = extents.first(extents.size() - 1);
  matrices.assign(rhs.getDType(), extents, rhs.getBuffer());
  bool isDone =
      queue->multiply({op, registers[matmul.lhsRegister].tensor, matrices,
                       registers[op.results[0]].tensor, bias,
                       matmul.transposeLhs, matmul.transposeRhs});
  matrices.release();
  return isDone;
}

void Context::allocateResults(const Instruction &op) {
  int64_t count = countElements(shape);
  for (size_t i = 0; i < op.results.size(); ++i) {
    DType dtype = op.resultTypes[i].dtype;
    size_t bytes = count * getWidth(dtype);
    bool hasSlot = !op.slots.empty() && op.slots[i] >= 0 && queue->needsArena();
    registers[op.results[i]].tensor.assign(
        dtype, shape,
        hasSlot ? arena.take(op.slots[i], bytes, *queue)
                : queue->allocate(bytes));
  }
}

void Context::prepareDestination(const Step &step, const Kernel &kernel) {
  const Instruction &op = *step.op;
  const Tensor &input = registers[op.tensors[kernel.destination]].tensor;
  Tensor &result = registers[op.results[0]].tensor;
  DType dtype = op.resultTypes[0].dtype;
  if (input.getDType() != dtype || input.size() != countElements(shape))
    fail("a result of shape ", toString(shape), " cannot start as ",
         getName(input.getDType()), toString(input.getShape()));
  if (claimDyingInput(step))
    return result.assign(dtype, shape, input.getBuffer());
  allocateResults(op);
  queue->copy(input, result);
}

void Context::packArguments(const Instruction &op) {
  arguments.clear();
  auto addTensors = [&](const Registers &numbers) {
    for (uint32_t number : numbers) {
      const Tensor &tensor = registers[number].tensor;
      arguments.push_back(reinterpret_cast<uint64_t>(tensor.getBytes()));
      arguments.insert(arguments.end(), tensor.getShape().begin(),
                       tensor.getShape().end());
    }
  };
  addTensors(op.tensors);
  size_t indexOperands = op.indices.size() - countDynamicExtents(op);
  for (uint32_t number : std::span(op.indices).first(indexOperands))
    arguments.push_back(registers[number].index);
  addTensors(op.results);
}
