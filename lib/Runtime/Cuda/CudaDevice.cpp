// Runs generated kernels through the CUDA driver API, real or simulated.
//
// Everything goes to the default stream. So copies wait for earlier kernels,
// and a freed block can be reused at once.

#include "Cuda/Driver.h"
#include "Device.h"
#include "Pool.h"

#include <algorithm>
#include <bit>

using namespace dv::rt;

namespace {

/// A device's primary context and the memory allocated in it.
class Context {
public:
  explicit Context(const cuda::Driver &driver) : driver(driver) {
    check(driver.init(0), "starting CUDA");
    check(driver.getDevice(&device, 0), "finding a GPU");
    check(driver.retainContext(&context, device), "opening the GPU");
  }
  Context(const Context &) = delete;
  Context &operator=(const Context &) = delete;
  ~Context() {
    driver.setContext(context);
    freePooled();
    if (module)
      driver.unloadModule(module);
    driver.releaseContext(device);
  }

  void check(cuda::Result result, std::string_view doing) const {
    if (result == cuda::kSuccess)
      return;
    const char *cause = nullptr;
    driver.getErrorString(result, &cause);
    fail("CUDA failed while ", doing, ": ", cause ? cause : "unknown error");
  }

  /// The driver, with this context current on the calling thread.
  const cuda::Driver &enter() const {
    check(driver.setContext(context), "selecting the GPU");
    return driver;
  }

  /// Loads the first image that suits the GPU. PTX comes last, and suits any
  /// chip at least as new as the one it was written for.
  void load(const std::vector<Image> &images) {
    cuda::Result result = cuda::kNoBinaryForGpu;
    for (const Image &image : images) {
      result = enter().loadModule(&module, image.bytes.c_str());
      if (result == cuda::kSuccess)
        return;
      module = nullptr;
    }
    check(result, "loading the kernels (compile with this GPU's --arch)");
  }

  cuda::Function find(const std::string &symbol) const {
    cuda::Function function = nullptr;
    check(enter().getFunction(&function, module, symbol.c_str()),
          "finding a kernel");
    return function;
  }

  void *allocate(size_t size) {
    if (void *block = pool.take(size))
      return block;
    cuda::Address address = 0;
    cuda::Result result = enter().allocate(&address, size);
    if (result == cuda::kOutOfMemory) {
      freePooled();
      result = driver.allocate(&address, size);
    }
    check(result, join("allocating ", size, " bytes"));
    return std::bit_cast<void *>(address);
  }

  void release(void *block, size_t size) {
    if (pool.keep(block, size))
      return;
    driver.setContext(context);
    driver.free(std::bit_cast<cuda::Address>(block));
  }

private:
  void freePooled() {
    for (void *block : pool.drain())
      driver.free(std::bit_cast<cuda::Address>(block));
  }

  const cuda::Driver &driver;
  int device = 0;
  cuda::Context context = nullptr;
  cuda::Module module = nullptr;
  Pool pool;
};

class DeviceBuffer final : public Buffer {
public:
  DeviceBuffer(Context &context, size_t size) : context(context), size(size) {
    data = context.allocate(size);
    onDevice = true;
  }
  ~DeviceBuffer() override { context.release(data, size); }

private:
  Context &context;
  size_t size;
};

cuda::Address getAddress(const Tensor &tensor) {
  if (!tensor.getBuffer()->onDevice)
    fail("expected a tensor on the device");
  return std::bit_cast<cuda::Address>(tensor.getBytes());
}

class CudaDevice final : public Device {
public:
  explicit CudaDevice(const Program &program)
      : simulated(program.target == Target::CudaSim),
        context(simulated ? cuda::getSimulatedDriver()
                          : cuda::getSystemDriver()) {
    if (!program.kernels.empty())
      context.load(program.images);
    for (const Kernel &kernel : program.kernels)
      functions.push_back(context.find(kernel.symbol));
    for (const Tensor &constant : program.constants)
      resident[constant.getBuffer().get()] = {};
    statuses = allocate(DType::I32, {kStatusCount});
    clearStatuses();
  }

  Tensor allocate(DType dtype, Shape shape) override {
    size_t bytes = countElements(shape) * getWidth(dtype);
    // The simulator can only catch an overrun of a block that fits exactly.
    size_t size = simulated ? std::max<size_t>(bytes, 1) : Pool::roundUp(bytes);
    return {dtype, std::move(shape),
            std::make_shared<DeviceBuffer>(context, size)};
  }

  Tensor upload(const Tensor &tensor) override {
    auto constant = resident.find(tensor.getBuffer().get());
    if (constant != resident.end() && constant->second)
      return constant->second.reshape(tensor.getShape());
    Tensor copy = allocate(tensor.getDType(), tensor.getShape());
    if (tensor.size() != 0)
      context.check(context.enter().copyToDevice(getAddress(copy),
                                                 tensor.getBytes(),
                                                 tensor.getByteSize()),
                    "copying to the GPU");
    if (constant != resident.end())
      constant->second = copy;
    return copy;
  }

  Tensor download(const Tensor &tensor) override {
    checkFaults();
    return copyToHost(tensor);
  }

  void launch(const Instruction &instruction, std::span<uint64_t> arguments,
              int64_t elements) override {
    if (std::ssize(pending) == kStatusCount)
      checkFaults();
    uint64_t status = getAddress(statuses) + pending.size() * sizeof(int32_t);
    if (!instruction.faults.empty())
      pending.push_back(&instruction);
    std::vector<void *> parameters;
    for (uint64_t &argument : arguments)
      parameters.push_back(&argument);
    parameters.push_back(&status);
    // Kernels stride over the grid, so any number of blocks is right.
    constexpr int64_t kBlockSize = 256, kMaxBlocks = 1 << 16;
    auto blocks = static_cast<unsigned>(
        std::min((elements + kBlockSize - 1) / kBlockSize, kMaxBlocks));
    context.check(context.enter().launch(functions.at(instruction.immediate),
                                         blocks, 1, 1, kBlockSize, 1, 1, 0,
                                         nullptr, parameters.data(), nullptr),
                  "launching a kernel");
  }

  void checkFaults() override {
    if (pending.empty())
      return;
    std::vector<const Instruction *> launches = std::exchange(pending, {});
    std::vector<int64_t> codes = copyToHost(statuses).toIntegers();
    for (size_t i = 0; i < launches.size(); ++i)
      if (codes[i] != 0) {
        clearStatuses();
        throw NodeError(launches[i]->faults.at(codes[i] - 1));
      }
  }

private:
  static constexpr int64_t kStatusCount = 256;

  Tensor copyToHost(const Tensor &tensor) {
    Tensor copy = Tensor::allocate(tensor.getDType(), tensor.getShape());
    if (tensor.size() != 0)
      context.check(context.enter().copyToHost(copy.getBytes(),
                                               getAddress(tensor),
                                               tensor.getByteSize()),
                    "copying from the GPU");
    return copy;
  }

  void clearStatuses() {
    context.check(
        context.enter().setWords(getAddress(statuses), 0, kStatusCount),
        "clearing memory");
  }

  bool simulated;
  Context context;
  std::vector<cuda::Function> functions;
  /// The device's copy of each constant, made when it is first needed.
  std::unordered_map<const Buffer *, Tensor> resident;
  /// One word for each launch in `pending`, which may yet report a fault.
  Tensor statuses;
  std::vector<const Instruction *> pending;
};

} // namespace

std::unique_ptr<Device> dv::rt::createCudaDevice(const Program &program) {
  return std::make_unique<CudaDevice>(program);
}
