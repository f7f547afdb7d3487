// What the models of a process share on one GPU.
//
// A call borrows a workspace and gives it back when it ends. There are as many
// as calls have run at once, however many models are loaded, so a model that is
// not running holds only its weights and variables.

#ifndef DV_LIB_RUNTIME_CUDA_SHAREDGPU_H
#define DV_LIB_RUNTIME_CUDA_SHAREDGPU_H

#include "Cuda/Matmul.h"
#include "Cuda/Statuses.h"

namespace dv::rt::cuda {

/// A stream with its memory and its graphs, and all else whose address those
/// graphs hold.
class Workspace {
public:
  explicit Workspace(std::shared_ptr<Gpu> gpu);

  /// At least `count` tickets for a split K, all zero.
  Address getTickets(int64_t count);

  const std::shared_ptr<PooledStream> stream;
  Statuses statuses;
  BlasMatmul matmul;

private:
  std::shared_ptr<Buffer> tickets;
  int64_t ticketCount = 0;
};

/// Any number of threads may use it.
class SharedGpu {
public:
  SharedGpu(const Driver &driver, int ordinal)
      : gpu(std::make_shared<Gpu>(driver, ordinal)) {}

  /// The one that loaded models have for this GPU, or else a new one.
  static std::shared_ptr<SharedGpu> open(const Driver &driver, int ordinal);

  std::unique_ptr<Workspace> borrow();
  void giveBack(std::unique_ptr<Workspace> workspace) noexcept;

  const std::shared_ptr<Gpu> gpu;

private:
  std::mutex mutex;
  /// The last is the warmest. There is room for every workspace.
  std::vector<std::unique_ptr<Workspace>> idle;
  size_t workspaceCount = 0;
};

} // namespace dv::rt::cuda

#endif // DV_LIB_RUNTIME_CUDA_SHAREDGPU_H
