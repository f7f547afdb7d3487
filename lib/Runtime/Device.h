// Where generated kernels run.

#ifndef DV_LIB_RUNTIME_DEVICE_H
#define DV_LIB_RUNTIME_DEVICE_H

#include "dv/Runtime/Program.h"

namespace dv::rt {

class Device {
public:
  virtual ~Device() = default;

  virtual Tensor allocate(DType dtype, Shape shape) = 0;
  virtual Tensor upload(const Tensor &tensor) { return tensor; }
  virtual Tensor download(const Tensor &tensor) { return tensor; }

  /// Starts the kernel of a Launch instruction. `arguments` follow the kernel
  /// ABI, and `elements` is the size of the result.
  virtual void launch(const Instruction &instruction,
                      std::span<uint64_t> arguments, int64_t elements) = 0;

  /// Throws the first fault of the kernels started so far, if there is one.
  virtual void checkFaults() {}
};

/// A failure that already names its node.
class NodeError : public Error {
public:
  using Error::Error;
};

std::unique_ptr<Device> createCpuDevice(const Program &program,
                                        unsigned threads);
std::unique_ptr<Device> createCudaDevice(const Program &program);

} // namespace dv::rt

#endif // DV_LIB_RUNTIME_DEVICE_H
