// The words in which one stream's kernels report faults.

#ifndef DV_LIB_RUNTIME_CUDA_STATUSES_H
#define DV_LIB_RUNTIME_CUDA_STATUSES_H

#include "Cuda/Stream.h"

namespace dv::rt::cuda {

/// They are in the host's memory, so that a request with no fault needs no copy
/// to learn that.
class Statuses {
public:
  explicit Statuses(PooledStream &stream);
  Statuses(const Statuses &) = delete;
  Statuses &operator=(const Statuses &) = delete;
  ~Statuses();

  /// Where the launch of `instruction` is to report.
  Address reserve(const Instruction &instruction);
  /// Whether the host has waited since the first launch that is unchecked.
  bool haveArrived() const { return stream.getEpoch() != epochOfFirst; }
  /// Throws the first fault of the launches so far.
  void check();

private:
  static constexpr size_t kCount = 4096;

  PooledStream &stream;
  int32_t *words = nullptr;
  Address address = 0;
  std::vector<const Instruction *> pending;
  uint64_t epochOfFirst = 0;
};

} // namespace dv::rt::cuda

#endif // DV_LIB_RUNTIME_CUDA_STATUSES_H
