// Times a request, as `dv bench` does.

#ifndef DV_RUNTIME_MEASURE_H
#define DV_RUNTIME_MEASURE_H

#include "dv/Runtime/Serving.h"

namespace dv::rt {

struct Measurement {
  double medianMs = 0, leastMs = 0;
  int64_t runs = 0;
  /// Of one run, on CUDA.
  std::optional<DeviceCounts> counts;
  /// Empty unless a profile was asked for.
  std::vector<StepTime> steps;

  std::string formatJson() const;
};

/// After two warm-ups, runs at least five times and for a second. A simulated
/// GPU's time means nothing, so that has one warm-up, and runs once, or twice
/// if its work has not yet become a CUDA graph.
Measurement measure(Instance &instance, const Request &request,
                    bool profile = false, const CallOptions &options = {});

} // namespace dv::rt

#endif // DV_RUNTIME_MEASURE_H
