// Where generated kernels run.

#ifndef DV_LIB_RUNTIME_DEVICE_H
#define DV_LIB_RUNTIME_DEVICE_H

#include "dv/Runtime/Instance.h"

namespace dv::rt {

struct KernelLaunch {
  const Instruction &instruction;
  /// A position in the kernel's variants.
  size_t variant;
  /// As the kernel ABI lays them out.
  std::span<uint64_t> arguments;
  /// The first result, which is not empty.
  const Tensor &result;
};

struct MatmulOperands {
  const Tensor &lhs, &rhs, &result;
  bool transposeLhs, transposeRhs;
};

/// Does one call's work on a device, in order. One thread uses it at a time.
class Queue {
public:
  virtual ~Queue() = default;

  virtual void beginCall() {}
  virtual void endCall() {}

  virtual std::shared_ptr<Buffer> allocate(size_t bytes) = 0;
  /// Says that a buffer now holds a new tensor of `bytes`, with no contents.
  virtual void reuse(const Buffer &buffer, size_t bytes) {}
  virtual void copy(const Tensor &from, const Tensor &to) = 0;
  /// These start a copy of the elements, unless they are already there.
  virtual std::shared_ptr<Buffer> upload(const Tensor &tensor) {
    return tensor.getBuffer();
  }
  virtual std::shared_ptr<Buffer> download(const Tensor &tensor) {
    return tensor.getBuffer();
  }

  virtual void launch(const KernelLaunch &launch) = 0;
  /// Returns false if there is no library for it, or the library declines.
  virtual bool multiply(const MatmulOperands &operands) { return false; }

  /// The elements of a finished output, in memory that may be kept for good.
  virtual std::shared_ptr<Buffer> handOver(const Tensor &tensor) {
    return tensor.getBuffer();
  }

  /// Waits until other queues may use what this one has written.
  virtual void synchronize() {}

  // Each of these throws the first fault that it comes to know of.

  /// Waits until the host may use the elements of a tensor in its own memory.
  virtual void await(const Tensor &tensor) {}
  /// Waits for the kernels that can fault.
  virtual void checkFaults() {}
  /// Waits for everything.
  virtual void finish() {}
};

/// A program's code and weights, loaded. Any number of threads may use it.
class Device {
public:
  virtual ~Device() = default;

  /// The queue must not outlive the device.
  virtual std::unique_ptr<Queue> createQueue() = 0;
  virtual std::optional<DeviceCounts> getCounts() const { return std::nullopt; }
};

/// A failure that already names its node.
class NodeError : public Error {
public:
  using Error::Error;
};

std::unique_ptr<Device> createCpuDevice(const Program &program,
                                        unsigned threads);
/// With a `sibling` it uses that one's GPU.
std::unique_ptr<Device> createCudaDevice(const Program &program, int ordinal,
                                         const Device *sibling);

} // namespace dv::rt

#endif // DV_LIB_RUNTIME_DEVICE_H
