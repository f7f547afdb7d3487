// Runs generated kernels through the CUDA driver API, real or simulated.
//
// The device holds what calls share: the module and the weights. Each queue has
// its own stream, memory pools, status words and cuBLAS handle.

#include "BuiltinTable.h"
#include "Cuda/Matmul.h"
#include "Cuda/Module.h"
#include "Cuda/Statuses.h"
#include "HostMemory.h"

#include <algorithm>
#include <unordered_map>

using namespace dv::rt;
using cuda::PooledStream;

namespace {

bool hasLibraryCall(const Block &block) {
  return std::ranges::any_of(block.instructions, [](const Instruction &op) {
    return op.opcode == Opcode::LibraryCall ||
           std::ranges::any_of(op.blocks, hasLibraryCall);
  });
}

int64_t countBlocks(const Grid &grid, const Tensor &result) {
  bool hasColumns = grid.columns != 0 && result.getRank() != 0;
  int64_t columns = hasColumns ? result.getShape().back() : 1;
  auto divideUp = [](int64_t a, int64_t b) {
    return (a - 1) / std::max<int64_t>(b, 1) + 1;
  };
  return divideUp(result.size() / columns, grid.rows) *
         divideUp(columns, grid.columns);
}

class CudaDevice final : public Device {
public:
  CudaDevice(const Program &program, std::shared_ptr<cuda::Gpu> opened)
      : program(program), gpu(std::move(opened)),
        multiprocessors(gpu->getAttribute(cuda::kMultiprocessors)),
        loader(std::make_shared<PooledStream>(gpu)), module(*loader, program) {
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

  const Program &program;
  const std::shared_ptr<cuda::Gpu> gpu;
  const int64_t multiprocessors;
  const std::shared_ptr<PooledStream> loader;
  const cuda::LoadedModule module;
  /// The copy on the device of a constant's elements.
  std::unordered_map<const Buffer *, std::shared_ptr<Buffer>> weights;
  /// Null unless cuBLAS is both wanted and installed.
  const cuda::Blas *blas = nullptr;

private:
  using ConstantsByRegister = std::unordered_map<uint32_t, const Tensor *>;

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
    const Kernel &kernel = device.program.kernels[launch.instruction.immediate];
    const cuda::LoadedKernel &loaded =
        device.module.getKernel(launch.instruction.immediate);
    words.assign(launch.arguments.begin(), launch.arguments.end());
    if (!loaded.tiles.empty())
      return launchTiles(launch, kernel, loaded);
    if (!loaded.functions[launch.variant])
      fail("the kernel ", kernel.name, " has no variant for this GPU");
    const Grid &grid = kernel.variants[launch.variant].grid;
    start(launch, loaded.functions[launch.variant], grid,
          countBlocks(grid, launch.result));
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
  void launchTiles(const KernelLaunch &launch, const Kernel &kernel,
                   const cuda::LoadedKernel &loaded) {
    cuda::ProductExtents extents =
        cuda::getProductExtents(kernel, launch.arguments);
    auto [position, splits] =
        chooseTiling(extents, loaded.tiles, device.multiprocessors);
    const cuda::Tile &tile = loaded.tiles[position];
    int64_t tiles = countTiles(extents, tile);
    // The stream's next work may have this block, so it goes back to the pool.
    std::shared_ptr<Buffer> partialSums;
    words.push_back(splits);
    if (splits == 1) {
      words.insert(words.end(), {0, 0});
    } else {
      partialSums = stream->allocate(
          sizeof(float) *
          countElements(std::array{tiles, splits, tile.rows, tile.columns}));
      words.push_back(std::bit_cast<uint64_t>(partialSums->data));
      words.push_back(getTickets(tiles));
    }
    size_t variant = loaded.tileVariants[position];
    start(launch, loaded.functions[variant], kernel.variants[variant].grid,
          tiles * splits);
  }

  /// Kernels leave the tickets zero, so they are cleared only when they grow.
  cuda::Address getTickets(int64_t count) {
    constexpr int64_t kFewest = 1024;
    if (count > ticketCount) {
      count = std::max(count, kFewest);
      tickets = stream->allocateZeros(count * sizeof(uint32_t));
      ticketCount = count;
    }
    return std::bit_cast<cuda::Address>(tickets->data);
  }

  /// Launches a function with `words` and a status.
  void start(const KernelLaunch &launch, cuda::Function function,
             const Grid &grid, int64_t blocks) {
    // Several times what fits at once, so that uneven blocks even out.
    constexpr int64_t kBlocksPerMultiprocessor = 64;
    blocks =
        std::min(blocks, kBlocksPerMultiprocessor * device.multiprocessors);
    ++device.gpu->launches;
    words.push_back(statuses.reserve(launch.instruction));
    parameters.clear();
    for (uint64_t &word : words)
      parameters.push_back(&word);
    auto call = [&](const cuda::Driver &driver) {
      return driver.launch(function, blocks, 1, 1, grid.threads, 1, 1,
                           grid.sharedBytes, stream->use(), parameters.data(),
                           nullptr);
    };
    device.gpu->check(stream->retry(call), "launching a kernel");
  }

  const CudaDevice &device;
  std::shared_ptr<PooledStream> stream;
  cuda::Statuses statuses;
  std::optional<cuda::BlasMatmul> matmul;
  std::shared_ptr<Buffer> tickets;
  int64_t ticketCount = 0;
  std::vector<uint64_t> words;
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
