// Runs generated kernels on a pool of threads.

#include "Cpu/ThreadPool.h"
#include "Device.h"
#include "HostMemory.h"
#include "dv/Runtime/KernelABI.h"
#include "dv/Runtime/SharedObject.h"

#include <algorithm>
#include <sys/auxv.h>

using namespace dv::rt;

std::string dv::rt::getHostFeatures() {
  std::string features;
#ifdef __x86_64__
#define DV_FEATURE(NAME)                                                       \
  if (__builtin_cpu_supports(NAME))                                            \
  features += ",+" NAME
  DV_FEATURE("sse4.2");
  DV_FEATURE("avx");
  DV_FEATURE("avx2");
  DV_FEATURE("fma");
  DV_FEATURE("bmi2");
  DV_FEATURE("f16c");
  DV_FEATURE("avx512f");
  DV_FEATURE("avx512bw");
  DV_FEATURE("avx512dq");
  DV_FEATURE("avx512vl");
  DV_FEATURE("avx512vnni");
  DV_FEATURE("avxvnni");
#undef DV_FEATURE
  return "+sse2" + features;
#else
  return getauxval(AT_HWCAP) & HWCAP_ASIMDDP ? "+neon,+dotprod" : "+neon";
#endif
}

/// The first of the features that this processor lacks; empty if it has all.
static std::string findMissingFeature(const std::string &needed) {
  std::string present = getHostFeatures() + ",";
  std::istringstream list(needed);
  for (std::string feature; std::getline(list, feature, ',');)
    if (present.find(feature + ",") == std::string::npos)
      return feature;
  return "";
}

static const Image &chooseImage(std::span<const Image> images) {
  if (images.empty())
    fail("the program has kernels but no code");
  for (const Image &image : images)
    if (findMissingFeature(image.architecture).empty())
      return image;
  fail("the model was compiled for ",
       findMissingFeature(images.back().architecture).substr(1),
       ", which this processor lacks; compile it again on this machine");
}

namespace {

class CpuDevice final : public Device {
public:
  CpuDevice(const Program &program, unsigned threads)
      : program(program), pool(program.kernels.empty() ? 1 : threads) {
    if (program.kernels.empty())
      return;
    code.emplace(chooseImage(program.images).bytes);
    for (const Kernel &kernel : program.kernels) {
      std::vector<CpuKernel> &variants = functions.emplace_back();
      for (const KernelVariant &variant : kernel.variants) {
        void *address = code->find(variant.symbol);
        if (!address)
          fail("the kernel ", variant.symbol, " is missing");
        variants.push_back(reinterpret_cast<CpuKernel>(address));
      }
    }
  }

  std::unique_ptr<Queue> createQueue() override;

  void launch(const KernelLaunch &launch) {
    const Instruction &instruction = launch.instruction;
    struct {
      CpuKernel function;
      const uint64_t *arguments;
      int64_t tasks;
      std::atomic<int32_t> fault;
    } job{functions[instruction.immediate][launch.variant],
          launch.arguments.data(),
          countTasks(program.kernels[instruction.immediate],
                     launch.result.size()),
          0};
    pool.run(job.tasks, [&job](int64_t task) {
      int32_t status = 0;
      job.function(job.arguments, &status, task, job.tasks);
      if (status != 0)
        job.fault = status;
    });
    if (job.fault != 0)
      throw NodeError(instruction.faults.at(job.fault - 1));
  }

  void countCalls(int64_t change) {
    if (pool.size() > 1)
      activeCalls.fetch_add(change, std::memory_order_relaxed);
  }

private:
  /// Several tasks to a thread even out a busy machine, as long as each is
  /// worth more than handing it over.
  int64_t countTasks(const Kernel &kernel, int64_t elements) const {
    constexpr double kCostPerTask = 1 << 16;
    double worthwhile = static_cast<double>(kernel.cost) *
                        static_cast<double>(elements) / kCostPerTask;
    if (pool.size() == 1 || worthwhile < 2)
      return 1;
    // The callers alone then keep every processor busy.
    if (activeCalls.load(std::memory_order_relaxed) >= pool.size())
      return 1;
    return static_cast<int64_t>(std::min(
        worthwhile, static_cast<double>(pool.size() * kTasksPerThread)));
  }

  const Program &program;
  std::optional<SharedObject> code;
  /// By kernel, and then by variant.
  std::vector<std::vector<CpuKernel>> functions;
  ThreadPool pool;
  std::atomic<int64_t> activeCalls = 0;
};

/// Everything that it starts has ended when it returns.
class CpuQueue final : public Queue {
public:
  explicit CpuQueue(CpuDevice &device) : device(device) {}

  void beginCall(bool writesState) override { device.countCalls(1); }
  void endCall() noexcept override { device.countCalls(-1); }
  std::shared_ptr<Buffer> allocate(size_t bytes) override {
    return allocateOnHost(bytes);
  }
  void copy(const Tensor &from, const Tensor &to) override {
    std::copy_n(from.getBytes(), from.getByteSize(), to.getBytes());
  }
  void launch(const KernelLaunch &launch) override { device.launch(launch); }

private:
  CpuDevice &device;
};

std::unique_ptr<Queue> CpuDevice::createQueue() {
  return std::make_unique<CpuQueue>(*this);
}

} // namespace

std::unique_ptr<Device> dv::rt::createCpuDevice(const Program &program,
                                                unsigned threads) {
  return std::make_unique<CpuDevice>(program, threads);
}
