// A loaded model with its state. docs/runtime.md describes its parts.

#ifndef DV_RUNTIME_INSTANCE_H
#define DV_RUNTIME_INSTANCE_H

#include "dv/Runtime/Program.h"

#include <chrono>
#include <stop_token>

namespace dv::rt {

/// An empty name means the only entry, or else `serving_default`.
const Function &findEntry(std::span<const Function> entries,
                          std::string_view name);

/// The mean time that a request spent in one kernel or host op.
struct StepTime {
  std::string name;
  /// The TensorFlow nodes that it came from, with "; " between its uses.
  std::string nodes;
  int64_t calls = 0;
  double seconds = 0;
  /// Of its matmuls and convolutions.
  double flops = 0;
};

/// What a GPU has been asked to do.
struct DeviceCounts {
  /// What has been added to `earlier`. The peak stays as it is.
  DeviceCounts since(const DeviceCounts &earlier) const;

  /// The launches are of kernels, alone or in a graph, and include the calls of
  /// cuBLASLt.
  int64_t launches = 0, libraryCalls = 0;
  int64_t uploads = 0, downloads = 0;
  /// How often the host has waited for the GPU.
  int64_t waits = 0;
  /// The most device memory held at once, with the weights and the pool, which
  /// the models of a process share.
  size_t peakBytes = 0;
  int64_t graphLaunches = 0;
};

/// What an instance runs on.
struct Resources {
  /// 0 is one for every processor that the process may run on.
  unsigned threads = 0;
  /// Among the GPUs that CUDA shows.
  int device = 0;
  /// The most that its tensors may hold on the host, apart from the weights. 0
  /// shares half of the machine's memory with the rest of the process.
  size_t maxBytes = 0;
  /// A loop fails a request that has run for longer. 0 is no limit.
  double timeoutSeconds = 600;
};

/// The deadline and the cancellation may end one call early. Both are checked
/// while the call waits for the state and between its steps. Once it has
/// written state only its loops check, so that an update is not left half done.
struct CallOptions {
  using Clock = std::chrono::steady_clock;

  /// Sets the deadline to so many seconds from now.
  void setTimeout(double seconds);

  Clock::time_point deadline = Clock::time_point::max();
  std::stop_token cancellation;
  /// For CUDA only: the numeric outputs are given in the GPU's memory. Any call
  /// may take them as inputs.
  bool keepsOutputsOnDevice = false;
};

/// The failure of a call that its CallOptions ended.
class Interrupted : public Error {
public:
  enum class Cause : uint8_t { Deadline, Cancellation };
  explicit Interrupted(Cause cause);

  Cause cause;
};

/// Fails unless `Instance::saveState` may write to `folder`, which must be
/// missing, empty, or a saved state.
void checkStateFolder(const std::string &folder);

/// One for CUDA must be destroyed before `main` returns, as the driver
/// requires.
class Instance {
public:
  /// Loads the code and the weights, sets the variables and fills the tables.
  explicit Instance(Program program, Resources resources = {});
  /// Shares the state and the GPU of `sibling`, which was
  /// compiled from the same model.
  Instance(Program program, Instance &sibling, Resources resources = {});
  ~Instance();

  Target getTarget() const;
  std::span<const Function> getEntries() const;

  const Function &getEntry(std::string_view name) const {
    return findEntry(getEntries(), name);
  }

  /// Runs an entry on inputs in the order of its ports. Any number of threads
  /// may call: those whose entry writes state run alone, and the others run at
  /// the same time. After a failure the instance is still usable, unless the
  /// failure says that the GPU is lost.
  std::vector<Tensor> run(const Function &entry, std::vector<Tensor> inputs,
                          const CallOptions &options = {});
  /// The same, reusing `outputs`, so that a numeric model allocates nothing for
  /// shapes that it has seen. Variables and outputs may share the elements of
  /// an input that is not borrowed, so those must not be changed afterwards.
  void run(const Function &entry, std::span<const Tensor> inputs,
           std::vector<Tensor> &outputs, const CallOptions &options = {});

  /// Writes the variables, the mutable tables and the seeded random streams as
  /// a TensorFlow checkpoint, which appears whole or not at all.
  void saveState(const std::string &folder);
  /// Replaces all of them, or fails and changes nothing.
  void loadState(const std::string &folder);

  /// Runs an entry `runs` times, and gives its steps with the slowest first.
  /// The time between steps counts as one named "interpreter".
  std::vector<StepTime> profile(const Function &entry,
                                const std::vector<Tensor> &inputs,
                                int64_t runs);

  /// The totals since loading began; nothing unless the program is for CUDA.
  std::optional<DeviceCounts> getDeviceCounts() const;

private:
  class Impl;
  std::unique_ptr<Impl> impl;
};

} // namespace dv::rt

#endif // DV_RUNTIME_INSTANCE_H
