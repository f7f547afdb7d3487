// One GPU's primary context.

#include "Cuda/Gpu.h"

#include "Cuda/Stream.h"

using namespace dv::rt;
using namespace dv::rt::cuda;

/// The PTX that dv writes is version 7.0, for compute capability 7.5.
static constexpr int kOldestDriver = 11000, kOldestChip = 75;

static std::atomic<const Driver *> simulatedDriver = nullptr;

void cuda::setSimulatedDriver(const Driver &driver) {
  simulatedDriver = &driver;
}

const Driver &cuda::getDriver(Target target) {
  if (target != Target::CudaSim)
    return getSystemDriver();
  if (!simulatedDriver)
    fail("this model was compiled for cuda-sim, and this program has no "
         "simulator; run it with dv, or compile for another target");
  return *simulatedDriver;
}

void *cuda::getDeviceData(const Tensor &tensor) {
  if (!tensor.getBuffer()->onDevice)
    fail("expected a tensor on the device");
  return tensor.getBytes();
}

Gpu::Gpu(const Driver &driver, int ordinal) : driver(driver), ordinal(ordinal) {
  Result started = driver.init(0);
  if (started == kStubLibrary)
    fail("this model was compiled for CUDA, but libcuda.so.1 is the toolkit's "
         "stub; install an NVIDIA driver, or compile with --target=cpu");
  int version = 0, count = 0;
  if (started != kNoDevice) {
    check(started, "starting the driver");
    check(driver.getVersion(&version), "asking for the driver's version");
    check(driver.countDevices(&count), "counting the GPUs");
  }
  if (count == 0)
    fail("this model was compiled for CUDA, but the driver finds no GPU; check "
         "CUDA_VISIBLE_DEVICES, or compile with --target=cpu");
  if (version < kOldestDriver)
    fail("the NVIDIA driver is too old: it is for CUDA ", version / 1000, ".",
         version % 1000 / 10, "; install one for CUDA 11 or later");
  if (ordinal < 0 || ordinal >= count)
    fail("there is no GPU number ", ordinal, "; --device can be 0 to ",
         count - 1);
  check(driver.getDevice(&device, ordinal), "finding the GPU");
  if (int chip = 10 * getAttribute(kMajorVersion) + getAttribute(kMinorVersion);
      chip < kOldestChip)
    fail("the GPU is too old: it is sm_", chip, " and dv needs sm_",
         kOldestChip, " or later; compile with --target=cpu");
  check(driver.retainContext(&context, device), "opening the GPU");
}

void Gpu::check(Result result, std::string_view doing) const {
  if (result == kSuccess)
    return;
  const char *cause = nullptr;
  driver.getErrorString(result, &cause);
  fail("CUDA failed while ", doing, ": ", cause ? cause : "unknown error");
}

int Gpu::getAttribute(DeviceAttribute attribute) const {
  int value = 0;
  check(driver.getAttribute(&value, attribute, device), "asking about the GPU");
  return value;
}

void Gpu::addStream(PooledStream &stream) {
  std::lock_guard lock(streamsMutex);
  streams.push_back(&stream);
}

void Gpu::removeStream(PooledStream &stream) {
  std::lock_guard lock(streamsMutex);
  std::erase(streams, &stream);
}

void Gpu::freePooled() {
  std::lock_guard lock(streamsMutex);
  std::vector<MemoryBlock> blocks;
  for (PooledStream *stream : streams)
    stream->drainPools(blocks);
  // A variable's block may be in the graphs of any stream.
  for (PooledStream *stream : streams)
    stream->dropGraphs();
  free(blocks);
}

void Gpu::dropGraphs() noexcept {
  std::lock_guard lock(streamsMutex);
  for (PooledStream *stream : streams)
    stream->dropGraphs();
}

void Gpu::free(std::span<const MemoryBlock> blocks) noexcept {
  Entered entered = enter();
  for (const MemoryBlock &block : blocks) {
    if (block.isPinned) {
      driver.freePinned(block.data);
    } else {
      driver.free(std::bit_cast<Address>(block.data));
      countMemory(-static_cast<int64_t>(block.size));
    }
  }
}

void Gpu::countMemory(int64_t bytes) {
  int64_t now = deviceBytes += bytes, peak = peakBytes;
  while (peak < now && !peakBytes.compare_exchange_weak(peak, now)) {
  }
}
