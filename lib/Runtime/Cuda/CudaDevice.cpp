// Runs generated kernels through the CUDA driver API, real or simulated.
//
// The device holds what a model's calls share: the module and the weights. For
// the length of a call, its queue borrows a stream and memory from those that
// all models on the GPU share.

#include "BuiltinTable.h"
#include "Cuda/Module.h"
#include "Cuda/SharedGpu.h"
#include "HostMemory.h"

#include <algorithm>
#include <unordered_map>

using namespace dv::rt;
using cuda::PooledStream;

namespace {

class CudaDevice final : public Device {
public:
  CudaDevice(const Program &program, std::shared_ptr<cuda::SharedGpu> opened,
             std::shared_ptr<cuda::Client> modelClient)
      : program(program), shared(std::move(opened)),
        client(std::move(modelClient)),
        multiprocessors(shared->gpu->getAttribute(cuda::kMultiprocessors)),
        loader(std::make_shared<PooledStream>(shared->gpu)),
        module(*loader, program) {
    PooledStream::Scope scope(*loader, *client);
    for (const dv::rt::Function &entry : program.entries) {
      ConstantsByRegister constants;
      prepare(entry.body, constants);
    }
    loader->wait();
    // No graph holds the blocks that the weights were staged in.
    std::vector<cuda::MemoryBlock> staging;
    loader->drainPools(staging);
    shared->gpu->free(staging);
    // A GPU that cannot run a call then fails the load.
    shared->giveBack(shared->borrow());
  }
  // This also drops the graphs, which must not outlive the module.
  ~CudaDevice() override { shared->gpu->freePooled(); }

  std::unique_ptr<Queue> createQueue() override;
  std::optional<DeviceCounts> getCounts() const override {
    return DeviceCounts{client->launches,     client->libraryCalls,
                        client->uploads,      client->downloads,
                        client->waits,        shared->gpu->getPeakBytes(),
                        client->graphLaunches};
  }

  bool usesTensorCores(const Instruction &launch) const {
    return !module.getKernel(launch.immediate).tiles.empty();
  }

  const Program &program;
  const std::shared_ptr<cuda::SharedGpu> shared;
  /// Its siblings have the same.
  const std::shared_ptr<cuda::Client> client;
  const int64_t multiprocessors;
  const std::shared_ptr<PooledStream> loader;
  const cuda::LoadedModule module;
  /// The copy on the device of a constant's elements.
  std::unordered_map<const Buffer *, std::shared_ptr<Buffer>> weights;

private:
  using ConstantsByRegister = std::unordered_map<uint32_t, const Tensor *>;

  bool isLikelyToUseBlas(const Instruction &op) const {
    return op.opcode == Opcode::LibraryCall &&
           (!usesTensorCores(op) || program.allowsTf32 ||
            op.resultTypes[0].dtype != DType::F32);
  }

  /// Does now what a first request would: uploads each constant, and loads
  /// cuBLASLt, which is large.
  void prepare(const Block &block, ConstantsByRegister &constants) {
    for (const Instruction &op : block.instructions) {
      for (const Block &nested : op.blocks)
        prepare(nested, constants);
      if (isLikelyToUseBlas(op))
        shared->gpu->enter()->findBlas();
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

int64_t countBlocks(const Grid &grid, const Tensor &result) {
  bool hasColumns = grid.columns != 0 && result.getRank() != 0;
  int64_t columns = hasColumns ? result.getShape().back() : 1;
  auto divideUp = [](int64_t a, int64_t b) {
    return (a - 1) / std::max<int64_t>(b, 1) + 1;
  };
  return divideUp(result.size() / columns, grid.rows) *
         divideUp(columns, grid.columns);
}

class CudaQueue final : public Queue {
public:
  explicit CudaQueue(const CudaDevice &device)
      : device(device), client(*device.client) {}

  void beginCall(bool callWritesState) override {
    if (client.hasLostState)
      fail("the GPU is lost to this model, because it failed while a call was "
           "changing the state; load the model again");
    writesState = callWritesState;
    workspace = device.shared->borrow();
    stream = workspace->stream.get();
    scope.emplace(*stream, client);
  }

  void endCall() noexcept override {
    scope.reset();
    // A variable is set when its kernel is listed, before the driver has it.
    if (writesState && stream->hasDroppedWork())
      client.hasLostState = true;
    stream = nullptr;
    device.shared->giveBack(std::move(workspace));
  }

  bool needsArena() const override { return false; }
  std::shared_ptr<Buffer> allocate(size_t bytes) override {
    return stream->allocate(bytes);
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

  std::shared_ptr<Buffer> copyIn(const Tensor &tensor) override {
    return stream->copyIn(tensor);
  }
  std::shared_ptr<Buffer> copyOut(const Tensor &tensor) override {
    return stream->copyOut(tensor);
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
    addLaunch(launch, loaded.functions[launch.variant], grid,
              countBlocks(grid, launch.result));
  }

  bool multiply(const MatmulOperands &operands) override {
    if (!workspace->matmul.multiply(
            operands, device.program.allowsTf32,
            device.usesTensorCores(operands.instruction)))
      return false;
    ++client.launches;
    ++client.libraryCalls;
    return true;
  }

  std::shared_ptr<Buffer> handOver(const Tensor &tensor) override {
    const cuda::PooledBuffer *pooled = cuda::PooledBuffer::of(tensor);
    return pooled && pooled->block.isPinned ? copyOnHost(tensor)
                                            : tensor.getBuffer();
  }

  void synchronize() override { stream->wait(); }

  void await(const Tensor &tensor) override {
    if (stream->isBusy(tensor))
      stream->wait();
    // The tensor may have come from a bad index, and must then have no effect.
    if (workspace->statuses.haveArrived())
      checkFaults();
  }

  void checkFaults() override { workspace->statuses.check(); }

  void finish() override {
    checkFaults();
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
      int64_t count =
          countElements(std::array{tiles, splits, tile.rows, tile.columns});
      partialSums = stream->allocate(count * sizeof(float));
      words.push_back(std::bit_cast<uint64_t>(partialSums->data));
      words.push_back(workspace->getTickets(tiles));
    }
    size_t variant = loaded.tileVariants[position];
    addLaunch(launch, loaded.functions[variant], kernel.variants[variant].grid,
              tiles * splits);
  }

  /// Its arguments are `words` and a status.
  void addLaunch(const KernelLaunch &launch, cuda::Function function,
                 const Grid &grid, int64_t wantedBlocks) {
    // Several times what fits at once, so that uneven blocks even out.
    constexpr int64_t kBlocksPerMultiprocessor = 64;
    uint64_t blocks = std::min(wantedBlocks, kBlocksPerMultiprocessor *
                                                 device.multiprocessors);
    ++client.launches;
    words.push_back(workspace->statuses.reserve(launch.instruction));
    stream->add(cuda::Launch{function, blocks, grid.threads, grid.sharedBytes},
                words);
  }

  const CudaDevice &device;
  cuda::Client &client;
  std::vector<uint64_t> words;

  // Of the current call.
  bool writesState = false;
  std::unique_ptr<cuda::Workspace> workspace;
  PooledStream *stream = nullptr;
  std::optional<PooledStream::Scope> scope;
};

std::unique_ptr<Queue> CudaDevice::createQueue() {
  return std::make_unique<CudaQueue>(*this);
}

} // namespace

std::unique_ptr<Device> dv::rt::createCudaDevice(const Program &program,
                                                 const Resources &resources,
                                                 const Device *sibling) {
  if (const auto *other = dynamic_cast<const CudaDevice *>(sibling))
    return std::make_unique<CudaDevice>(program, other->shared, other->client);
  return std::make_unique<CudaDevice>(
      program,
      cuda::SharedGpu::open(cuda::getDriver(program.target), resources.device),
      std::make_shared<cuda::Client>(resources.threads));
}
