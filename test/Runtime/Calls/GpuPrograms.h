// Builds programs by hand for the simulated driver, over the kernels of
// ../GpuKernels.cpp.

#ifndef DV_TEST_RUNTIME_CALLS_GPUPROGRAMS_H
#define DV_TEST_RUNTIME_CALLS_GPUPROGRAMS_H

#include "Programs.h"
#include "Simulator/Gpu.h"

namespace dv::rt::test {

/// Makes the first simulated GPU's context current.
class SimulatedContext {
public:
  SimulatedContext() {
    driver.retainContext(&context, 0);
    driver.pushContext(context);
  }
  SimulatedContext(const SimulatedContext &) = delete;
  SimulatedContext &operator=(const SimulatedContext &) = delete;
  ~SimulatedContext() {
    driver.popContext(&context);
    driver.releaseContext(0);
  }

  cuda::ContextHandle operator->() const { return context; }

private:
  const cuda::Driver &driver = cuda::getSimulatedDriver();
  cuda::ContextHandle context = nullptr;
};

class GpuTest : public testing::Test {
protected:
  static constexpr uint32_t kInput = EntryBuilder::kInput;

  void SetUp() override { cuda::setSimulatedDriver(driver); }
  void TearDown() override {
    cuda::enableSimulator();
    hardware = {};
    EXPECT_EQ(cuda::sim::takeLeaks(), "");
  }

  static Program makeGpuProgram() {
    std::ostringstream code;
    code << std::ifstream(DV_TEST_GPU_KERNELS, std::ios::binary).rdbuf();
    Program program = makeProgram();
    program.target = Target::CudaSim;
    program.images = {{"sm_90", code.str()}};
    return program;
  }

  static Kernel makeKernel(const std::string &name) {
    return {.name = name,
            .variants = {{name, {.threads = 1, .rows = 1 << 30}}}};
  }
  static uint32_t upload(EntryBuilder &entry, uint32_t tensor) {
    return entry.add({.opcode = Opcode::Upload, .tensors = {tensor}});
  }
  static uint32_t download(EntryBuilder &entry, uint32_t tensor) {
    return entry.add({.opcode = Opcode::Download, .tensors = {tensor}});
  }

  /// Its entry "f" gives its input to these kernels, one after another.
  static Program makeChain(const std::vector<Kernel> &kernels) {
    Program program = makeGpuProgram();
    EntryBuilder f(program, "f");
    uint32_t value = upload(f, kInput);
    for (const Kernel &kernel : kernels)
      value = f.launch(kernel, {value}, {0});
    f.finish({download(f, value)});
    return program;
  }

  static Program makeIncrements(size_t steps) {
    return makeChain(std::vector(steps, makeKernel("increment")));
  }

  /// Its entry "f" adds its input to the variable, and gives the sum.
  static Program makeAccumulator() {
    Program program = makeGpuProgram();
    EntryBuilder f(program, "f");
    uint32_t old = f.add({.opcode = Opcode::LoadOnDevice});
    uint32_t sum = f.launch(makeKernel("add"), {old, upload(f, kInput)});
    f.store(sum);
    f.finish({download(f, sum)});
    return program;
  }

  /// What `body` asks of the GPU.
  template <typename Body>
  static DeviceCounts count(const Instance &instance, Body body) {
    DeviceCounts before = getCounts(instance);
    body();
    return getCounts(instance).since(before);
  }
  static DeviceCounts getCounts(const Instance &instance) {
    return instance.getDeviceCounts().value_or(DeviceCounts());
  }

  /// A test may replace its functions.
  cuda::Driver driver = cuda::getSimulatedDriver();
  cuda::sim::Hardware &hardware = cuda::sim::getHardware();
};

} // namespace dv::rt::test

#endif // DV_TEST_RUNTIME_CALLS_GPUPROGRAMS_H
