// A loaded model with its state.

#ifndef DV_RUNTIME_INSTANCE_H
#define DV_RUNTIME_INSTANCE_H

#include "dv/Runtime/Program.h"

namespace dv::rt {

/// An empty name means the only entry, or else `serving_default`.
const Function &findEntry(std::span<const Function> entries,
                          std::string_view name);

/// The mean time that a request spent in one kernel or host op.
struct StepTime {
  std::string name;
  /// The TensorFlow nodes that it came from, where it is first used.
  std::string nodes;
  int64_t calls = 0;
  double seconds = 0;
  /// Of its products and convolutions.
  double flops = 0;
};

/// What a GPU has been asked to do.
struct DeviceCounts {
  /// The launches include the calls of cuBLAS.
  int64_t launches = 0, libraryCalls = 0;
  int64_t uploads = 0, downloads = 0;
  /// How often the host has waited for the GPU.
  int64_t waits = 0;
  /// The most device memory held at once, with the weights and the pool.
  size_t peakBytes = 0;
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

class Interpreter;

/// One for CUDA must be destroyed before `main` returns, as the driver
/// requires.
class Instance {
public:
  /// Loads the code and the weights, sets the variables and fills the tables.
  explicit Instance(Program program, Resources resources = {});
  /// Shares the variables, the tables and the GPU of `sibling`, which was
  /// compiled from the same model.
  Instance(Program program, Instance &sibling, Resources resources = {});
  ~Instance();

  Target getTarget() const;
  std::span<const Function> getEntries() const;

  const Function &getEntry(std::string_view name) const {
    return findEntry(getEntries(), name);
  }

  /// Runs an entry on inputs in the order of its ports. Calls from several
  /// threads take turns. After a failure the instance is still usable, unless
  /// the failure says that the GPU is lost.
  std::vector<Tensor> run(const Function &entry, std::vector<Tensor> inputs);

  /// Runs an entry `runs` times, and gives its steps with the slowest first.
  /// The time between steps counts as one named "interpreter".
  std::vector<StepTime> profile(const Function &entry,
                                const std::vector<Tensor> &inputs,
                                int64_t runs);

  /// The totals since loading began; nothing unless the program is for CUDA.
  std::optional<DeviceCounts> getDeviceCounts() const;

private:
  std::unique_ptr<Interpreter> interpreter;
};

} // namespace dv::rt

#endif // DV_RUNTIME_INSTANCE_H
