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
  const Instruction &instruction;
  const Tensor &lhs, &rhs, &result;
  /// Null if there is none.
  const Tensor *bias;
  bool transposeLhs, transposeRhs;
};

/// Does one call's work on a device, in order. One thread uses it at a time.
class Queue {
public:
  virtual ~Queue() = default;

  /// All other functions are called between these two, on one thread.
  virtual void beginCall(bool writesState) {}
  virtual void endCall() noexcept {}

  /// False if `allocate` itself gives a request the addresses that it had
  /// before, from memory that other models can use between calls.
  virtual bool needsArena() const { return true; }
  virtual std::shared_ptr<Buffer> allocate(size_t bytes) = 0;
  virtual void copy(const Tensor &from, const Tensor &to) = 0;
  /// These start a copy of the elements, unless they are already there.
  virtual std::shared_ptr<Buffer> upload(const Tensor &tensor) {
    return tensor.getBuffer();
  }
  virtual std::shared_ptr<Buffer> download(const Tensor &tensor) {
    return tensor.getBuffer();
  }

  /// These copy an input from the caller's device memory, and an output on the
  /// device to memory that the caller may keep.
  virtual std::shared_ptr<Buffer> copyIn(const Tensor &tensor) {
    fail("an input is on a GPU, and the model was not compiled for CUDA");
  }
  virtual std::shared_ptr<Buffer> copyOut(const Tensor &tensor) {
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

/// One call's use of a queue.
class QueueScope {
public:
  QueueScope(Queue &queue, bool writesState) : queue(queue) {
    queue.beginCall(writesState);
  }
  QueueScope(const QueueScope &) = delete;
  QueueScope &operator=(const QueueScope &) = delete;
  ~QueueScope() { queue.endCall(); }

private:
  Queue &queue;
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
std::unique_ptr<Device> createCudaDevice(const Program &program,
                                         const Resources &resources,
                                         const Device *sibling);

} // namespace dv::rt

#endif // DV_LIB_RUNTIME_DEVICE_H
