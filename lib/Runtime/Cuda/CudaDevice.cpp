// Runs generated kernels through the CUDA driver API, real or simulated.
//
// The device holds what calls share: the module and the weights. Each queue has
// its own stream, memory pools, status words and cuBLAS handle.

#include "BuiltinTable.h"
#include "Cuda/Matmul.h"
#include "Cuda/Statuses.h"
#include "HostMemory.h"

#include <algorithm>
#include <unordered_map>

using namespace dv::rt;
using cuda::PooledStream;

namespace {

/// A program's kernels, loaded.
class LoadedModule {
public:
  LoadedModule(PooledStream &stream, const std::vector<Image> &images)
      : stream(stream) {
    // The driver refuses a cubin for another chip, or from a toolkit that is
    // newer than itself. PTX comes last, and suits any.
    cuda::Result result = cuda::kNoBinaryForGpu;
    for (const Image &image : images) {
      result = stream.retry([&](const cuda::Driver &driver) {
        return driver.loadModule(&module, image.bytes.c_str());
      });
      if (result == cuda::kSuccess || result == cuda::kOutOfMemory)
        break;
    }
    stream.gpu->check(result, "loading the kernels");
  }
  LoadedModule(const LoadedModule &) = delete;
  LoadedModule &operator=(const LoadedModule &) = delete;
  ~LoadedModule() {
    stream.close(
        [&](const cuda::Driver &driver) { driver.unloadModule(module); });
  }

  cuda::Function find(const std::string &symbol) const {
    cuda::Function function = nullptr;
    stream.gpu->check(
        stream.gpu->enter()->getFunction(&function, module, symbol.c_str()),
        "finding the kernel " + symbol);
    return function;
  }

private:
  PooledStream &stream;
  cuda::Module module = nullptr;
};

bool hasLibraryCall(const Block &block) {
  return std::ranges::any_of(block.instructions, [](const Instruction &op) {
    return op.opcode == Opcode::LibraryCall ||
           std::ranges::any_of(op.blocks, hasLibraryCall);
  });
}

class CudaDevice final : public Device {
public:
  CudaDevice(const Program &program, std::shared_ptr<cuda::Gpu> opened)
      : program(program), gpu(std::move(opened)),
        maxBlocks(kBlocksPerMultiprocessor *
                  gpu->getAttribute(cuda::kMultiprocessors)),
        loader(std::make_shared<PooledStream>(gpu)) {
    if (!program.kernels.empty())
      module.emplace(*loader, program.images);
    for (const Kernel &kernel : program.kernels) {
      std::vector<cuda::Function> &variants = functions.emplace_back();
      for (const KernelVariant &variant : kernel.variants)
        variants.push_back(module->find(variant.symbol));
    }
    for (const auto *group : {&program.initializers, &program.entries})
      if (std::ranges::any_of(*group, hasLibraryCall, &dv::rt::Function::body))
        blas = gpu->enter()->findBlas();
    for (const dv::rt::Function &entry : program.entries) {
      ConstantsByRegister constants;
      uploadWeights(entry.body, constants);
    }
    loader->wait();
    loader->freePooled();
  }

  std::unique_ptr<Queue> createQueue() override;
  std::optional<DeviceCounts> getCounts() const override {
    return gpu->getCounts();
  }

  unsigned countBlocks(const Grid &grid, const Tensor &result) const {
    bool hasColumns = grid.columns != 0 && result.getRank() != 0;
    int64_t columns = hasColumns ? result.getShape().back() : 1;
    auto divideUp = [](int64_t a, int64_t b) {
      return (a - 1) / std::max<int64_t>(b, 1) + 1;
    };
    int64_t blocks = divideUp(result.size() / columns, grid.rows) *
                     divideUp(columns, grid.columns);
    return static_cast<unsigned>(std::min(blocks, maxBlocks));
  }

  const Program &program;
  const std::shared_ptr<cuda::Gpu> gpu;
  /// By kernel, and then by variant.
  std::vector<std::vector<cuda::Function>> functions;
  /// The copy on the device of a constant's elements.
  std::unordered_map<const Buffer *, std::shared_ptr<Buffer>> weights;
  /// Null unless cuBLAS is both wanted and installed.
  const cuda::Blas *blas = nullptr;

private:
  using ConstantsByRegister = std::unordered_map<uint32_t, const Tensor *>;

  /// Several times what fits at once, so that uneven blocks even out.
  static constexpr int64_t kBlocksPerMultiprocessor = 64;

  /// Uploads now each constant that a request would.
  void uploadWeights(const Block &block, ConstantsByRegister &constants) {
    for (const Instruction &op : block.instructions) {
      for (const Block &nested : op.blocks)
        uploadWeights(nested, constants);
      if (op.opcode == Opcode::Constant)
        constants[op.results.at(0)] = &program.constants.at(op.immediate);
      if (op.tensors.empty() || !constants.contains(op.tensors[0]))
        continue;
      const Tensor *constant = constants[op.tensors[0]];
      const BuiltinInfo *builtin = BuiltinTable::find(op.builtin);
      if (builtin && builtin->isReshape)
        constants[op.results.at(0)] = constant;
      const Buffer *elements = constant->getBuffer().get();
      if (op.opcode == Opcode::Upload && !weights.contains(elements))
        weights[elements] = loader->upload(*constant);
    }
  }

  int64_t maxBlocks;
  std::shared_ptr<PooledStream> loader;
  std::optional<LoadedModule> module;
};

class CudaQueue final : public Queue {
public:
  explicit CudaQueue(const CudaDevice &device)
      : device(device), stream(std::make_shared<PooledStream>(device.gpu)),
        statuses(*stream) {
    if (device.blas)
      matmul.emplace(*stream, *device.blas, device.program.allowsTf32);
  }

  std::shared_ptr<Buffer> allocate(size_t bytes) override {
    return stream->allocate(bytes);
  }
  void reuse(const Buffer &buffer, size_t bytes) override {
    stream->reuse(buffer, bytes);
  }
  void copy(const Tensor &from, const Tensor &to) override {
    stream->copy(from, to);
  }

  std::shared_ptr<Buffer> upload(const Tensor &tensor) override {
    if (tensor.getBuffer()->onDevice)
      return tensor.getBuffer();
    auto weight = device.weights.find(tensor.getBuffer().get());
    return weight == device.weights.end() ? stream->upload(tensor)
                                          : weight->second;
  }

  std::shared_ptr<Buffer> download(const Tensor &tensor) override {
    return tensor.getBuffer()->onDevice ? stream->download(tensor)
                                        : tensor.getBuffer();
  }

  void launch(const KernelLaunch &launch) override {
    size_t kernel = launch.instruction.immediate;
    const Grid &grid =
        device.program.kernels[kernel].variants[launch.variant].grid;
    ++device.gpu->launches;
    cuda::Address status = statuses.reserve(launch.instruction);
    parameters.clear();
    for (uint64_t &argument : launch.arguments)
      parameters.push_back(&argument);
    parameters.push_back(&status);
    auto start = [&](const cuda::Driver &driver) {
      return driver.launch(device.functions[kernel][launch.variant],
                           device.countBlocks(grid, launch.result), 1, 1,
                           grid.threads, 1, 1, grid.sharedBytes, stream->use(),
                           parameters.data(), nullptr);
    };
    device.gpu->check(stream->retry(start), "launching a kernel");
  }

  bool multiply(const MatmulOperands &operands) override {
    return matmul && matmul->multiply(operands);
  }

  std::shared_ptr<Buffer> handOver(const Tensor &tensor) override {
    return PooledStream::isPinned(tensor) ? copyOnHost(tensor)
                                          : tensor.getBuffer();
  }

  void synchronize() override { stream->wait(); }

  void await(const Tensor &tensor) override {
    if (stream->isBusy(tensor))
      stream->wait();
    // The tensor may have come from a bad index, and must then have no effect.
    if (statuses.haveArrived())
      statuses.check();
  }

  void checkFaults() override { statuses.check(); }

  void finish() override {
    statuses.check();
    stream->wait();
  }

private:
  const CudaDevice &device;
  std::shared_ptr<PooledStream> stream;
  cuda::Statuses statuses;
  std::optional<cuda::BlasMatmul> matmul;
  std::vector<void *> parameters;
};

std::unique_ptr<Queue> CudaDevice::createQueue() {
  return std::make_unique<CudaQueue>(*this);
}

} // namespace

std::unique_ptr<Device> dv::rt::createCudaDevice(const Program &program,
                                                 int ordinal,
                                                 const Device *sibling) {
  if (const auto *other = dynamic_cast<const CudaDevice *>(sibling))
    return std::make_unique<CudaDevice>(program, other->gpu);
  return std::make_unique<CudaDevice>(
      program,
      std::make_shared<cuda::Gpu>(cuda::getDriver(program.target), ordinal));
}
