// A strict stand-in for the CUDA driver, for tests on machines with no GPU.
//
// What the driver allows but dv has no use for is refused: the null stream,
// pageable memory in a copy, and grids of more than one dimension.
//
// This file has devices, contexts, modules, streams and launches. Transfers.cpp
// has the calls on memory, and Graphs.cpp those on graphs.

#include "Gpu.h"
#include "Threads.h"
#include "Transfers.h"
#include "dv/Runtime/Error.h"
#include "dv/Runtime/SharedObject.h"

#include <algorithm>
#include <cstring>
#include <elf.h>
#include <iostream>
#include <list>
#include <utility>

using namespace dv::rt;
using namespace dv::rt::cuda;
using namespace dv::rt::cuda::sim;

struct CUmod_st {
  explicit CUmod_st(std::string_view image) : code(image) {}
  SharedObject code;
  std::list<CUfunc_st> functions;
};

namespace {

struct Machine {
  Machine() = default;
  Machine(const Machine &) = delete;
  Machine &operator=(const Machine &) = delete;
  ~Machine() {
    if (leaks.empty())
      return;
    std::cerr << "cuda-sim: " << leaks << '\n';
    std::_Exit(EXIT_FAILURE + 2);
  }

  std::mutex mutex;
  Hardware hardware;
  bool started = false;
  CUctx_st primaries[Hardware::kMaxDevices];
  std::string leaks;
};

Machine &getMachine() {
  static Machine machine;
  return machine;
}

thread_local ContextHandle current = nullptr;
thread_local std::vector<ContextHandle> earlier;

/// Runs `body` as a call about one device.
template <typename Body>
Result onDevice(int device, Body body) {
  std::lock_guard lock(getMutex());
  if (!getMachine().started)
    return kNotInitialized;
  if (device < 0 || device >= getHardware().devices)
    return kInvalidDevice;
  return body(getMachine().primaries[device]);
}

bool isQueued(const CUctx_st &context, const CUfunc_st &function) {
  return std::ranges::any_of(context.streams, [&](Stream stream) {
    return stream->queuedFunctions.contains(&function);
  });
}

Result init(unsigned flags) {
  std::lock_guard lock(getMutex());
  if (flags != 0)
    return kInvalidValue;
  getMachine().started = getHardware().devices > 0;
  return getMachine().started ? kSuccess : kNoDevice;
}

Result getVersion(int *version) {
  *version = getHardware().driverVersion;
  return kSuccess;
}

Result getErrorString(Result result, const char **text) {
  static const std::map<Result, const char *> texts = {
      {kInvalidValue, "invalid argument"},
      {kOutOfMemory, "out of memory"},
      {kNotInitialized, "the driver is not initialised"},
      {kNoDevice, "there is no device"},
      {kInvalidDevice, "no such device"},
      {kInvalidImage, "the image was not compiled for the simulator"},
      {kInvalidContext, "no current context"},
      {kInvalidHandle, "the handle is not of the current context"},
      {kIllegalState, "the stream is not in that state"},
      {kCaptureUnsupported, "not allowed during a capture"},
      {kCaptureInvalidated, "the capture is void"},
      {kCaptureWrongThread, "another thread began the capture"},
      {kNotFound, "no such kernel"}};
  auto found = texts.find(result);
  *text = found == texts.end() ? nullptr : found->second;
  for (const CUctx_st &context : getMachine().primaries)
    if (result == kIllegalAddress && !context.memory.fault.empty())
      *text = context.memory.fault.c_str();
  return *text ? kSuccess : kInvalidValue;
}

Result countDevices(int *count) {
  return onDevice(0, [&](CUctx_st &) {
    *count = getHardware().devices;
    return kSuccess;
  });
}

Result getDevice(int *device, int ordinal) {
  *device = ordinal;
  return onDevice(ordinal, [](CUctx_st &) { return kSuccess; });
}

Result getAttribute(int *value, DeviceAttribute attribute, int device) {
  return onDevice(device, [&](CUctx_st &) {
    switch (attribute) {
    case kMultiprocessors:
      *value = getHardware().multiprocessors;
      return kSuccess;
    case kMajorVersion: *value = getHardware().chip / 10; return kSuccess;
    case kMinorVersion: *value = getHardware().chip % 10; return kSuccess;
    }
    return kInvalidValue;
  });
}

Result retainContext(ContextHandle *context, int device) {
  return onDevice(device, [&](CUctx_st &primary) {
    *context = &primary;
    ++primary.references;
    return kSuccess;
  });
}

Result releaseContext(int device) {
  return onDevice(device, [](CUctx_st &primary) {
    if (primary.references == 0)
      return kInvalidContext;
    if (--primary.references > 0)
      return kSuccess;
    // After a fault nothing can be freed.
    for (auto [count, what] :
         {std::pair{primary.memory.getDeviceBytes(), "bytes of device memory"},
          {primary.memory.countPinned(), "pinned blocks"},
          {primary.streams.size(), "streams"},
          {primary.modules.size(), "modules"},
          {primary.graphs.size() + primary.executables.size(), "graphs"},
          {primary.handles.size(), "cuBLASLt handles"}})
      if (count > 0 && primary.memory.fault.empty())
        getMachine().leaks += join("leaked ", count, " ", what, ". ");
    for (Stream stream : primary.streams)
      delete stream;
    for (Module module : primary.modules)
      delete module;
    primary = {};
    return kSuccess;
  });
}

Result pushContext(ContextHandle context) {
  if (!context)
    return kInvalidValue;
  earlier.push_back(std::exchange(current, context));
  return kSuccess;
}

Result popContext(ContextHandle *context) {
  if (earlier.empty())
    return kInvalidContext;
  *context = std::exchange(current, earlier.back());
  earlier.pop_back();
  return kSuccess;
}

Result loadModule(Module *module, const void *image) {
  return inContext([&](CUctx_st &context) {
    const auto *bytes = static_cast<const char *>(image);
    if (std::strncmp(bytes, ELFMAG, SELFMAG) != 0)
      return kInvalidImage;
    // The call passes no length; the section headers end the file.
    Elf64_Ehdr header;
    std::memcpy(&header, bytes, sizeof header);
    size_t size = header.e_shoff + size_t{header.e_shnum} * header.e_shentsize;
    try {
      *module = *context.modules.insert(new CUmod_st({bytes, size})).first;
    } catch (const Error &) {
      return kInvalidImage;
    }
    return kSuccess;
  });
}

Result unloadModule(Module module) {
  return inContext([&](CUctx_st &context) {
    if (!context.modules.contains(module))
      return kInvalidHandle;
    for (CUfunc_st &function : module->functions) {
      if (isQueued(context, function))
        context.memory.report("a module was unloaded before its stream ended");
      if (isInGraph(context, function))
        context.memory.report("a module was unloaded before its graphs");
      context.sharedLimits.erase(&function);
    }
    if (!context.memory.fault.empty())
      return kIllegalAddress;
    context.modules.erase(module);
    delete module;
    return kSuccess;
  });
}

Result getFunction(cuda::Function *function, Module module, const char *name) {
  return inContext([&](CUctx_st &context) {
    if (!context.modules.contains(module))
      return kInvalidHandle;
    const SharedObject &code = module->code;
    const auto *sizes =
        static_cast<const char *>(code.find(join(name, kParametersSuffix)));
    if (!sizes)
      return kNotFound;
    *function = &module->functions.emplace_back(
        reinterpret_cast<SimulatedKernel>(code.find(name)),
        reinterpret_cast<SimulatedResume>(code.find(kResumeSymbol)),
        static_cast<SimulatedThread *>(code.find(kSimulatorSymbol)),
        std::vector<uint8_t>(sizes, sizes + std::strlen(sizes)));
    return kSuccess;
  });
}

Result setFunctionAttribute(cuda::Function function,
                            FunctionAttribute attribute, int value) {
  return inContext([&](CUctx_st &context) {
    if (attribute != kMaxDynamicSharedBytes || value < 0 ||
        value > getHardware().sharedBytes)
      return kInvalidValue;
    context.sharedLimits[function] = value;
    return kSuccess;
  });
}

Result createStream(Stream *stream, unsigned flags) {
  return inContext([&](CUctx_st &context) {
    if (flags > kNonBlockingStream)
      return kInvalidValue;
    *stream = *context.streams.insert(new CUstream_st).first;
    return kSuccess;
  });
}

Result synchronize(Stream stream) {
  return inContext([&](CUctx_st &context) {
    if (stream == getDefaultStream())
      stream = &context.defaultStream;
    else if (!context.streams.contains(stream))
      return kInvalidHandle;
    if (stream->capture) {
      stream->capture->isVoid = true;
      return kCaptureUnsupported;
    }
    stream->queuedFunctions.clear();
    for (const auto &work : std::exchange(stream->queue, {}))
      if (context.memory.fault.empty())
        work();
    return context.memory.fault.empty() ? kSuccess : kIllegalAddress;
  });
}

Result destroyStream(Stream stream) {
  if (Result result = synchronize(stream); result != kSuccess)
    return result;
  return inContext([&](CUctx_st &context) {
    context.streams.erase(stream);
    delete stream;
    return kSuccess;
  });
}

unsigned getSharedLimit(cuda::Function function) {
  auto found = current->sharedLimits.find(function);
  return found == current->sharedLimits.end() ? kDefaultSharedBytes
                                              : found->second;
}

Result launch(cuda::Function function, unsigned gridX, unsigned gridY,
              unsigned gridZ, unsigned blockX, unsigned blockY, unsigned blockZ,
              unsigned sharedBytes, Stream stream, void **parameters,
              void **extra) {
  constexpr unsigned kMaxThreads = 1024, kMaxParameterBytes = 4096;
  return inContext([&](CUctx_st &context) {
    bool isModelled =
        gridY == 1 && gridZ == 1 && blockY == 1 && blockZ == 1 && !extra;
    if (!isModelled || gridX == 0 || gridX > INT32_MAX || blockX == 0 ||
        blockX > kMaxThreads || sharedBytes > getSharedLimit(function) ||
        function->parameterSizes.size() * sizeof(uint64_t) > kMaxParameterBytes)
      return kInvalidValue;
    Launch work{*function, gridX, blockX, sharedBytes};
    for (uint8_t size : function->parameterSizes)
      std::memcpy(&work.arguments.emplace_back(), *parameters++, size);
    Node node = Node::doing([work](Memory &memory) { run(work, memory); });
    node.function = function;
    return enqueue(context, stream, std::move(node));
  });
}

const Blas *findBlas() { return getHardware().hasBlas ? &getBlas() : nullptr; }

} // namespace

Hardware &sim::getHardware() { return getMachine().hardware; }
std::mutex &sim::getMutex() { return getMachine().mutex; }

ContextHandle sim::getCurrent() {
  return current && current->references > 0 ? current : nullptr;
}

Result sim::checkContext() {
  if (!getMachine().started)
    return kNotInitialized;
  if (!getCurrent())
    return kInvalidContext;
  return current->memory.fault.empty() ? kSuccess : kIllegalAddress;
}

std::string sim::takeLeaks() {
  std::lock_guard lock(getMutex());
  return std::exchange(getMachine().leaks, "");
}

const Driver &cuda::getSimulatedDriver() {
#define DV_NAME(MEMBER, ...) MEMBER,
  static const Driver driver = {
      DV_CUDA_FUNCTIONS(DV_NAME) DV_OPTIONAL_CUDA_FUNCTIONS(DV_NAME) findBlas,
      reuse};
#undef DV_NAME
  return driver;
}
