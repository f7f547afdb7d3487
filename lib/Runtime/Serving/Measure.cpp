// Times a request, as `dv bench` does.

#include "dv/Runtime/Measure.h"

#include "Serving/Json.h"

#include <algorithm>
#include <chrono>

using namespace dv::rt;

Measurement dv::rt::measure(Instance &instance, const Request &request,
                            bool profile, const CallOptions &options) {
  using Clock = std::chrono::steady_clock;
  constexpr size_t kMostRuns = 10'000;
  bool isReal = instance.getTarget() != Target::CudaSim;
  size_t warmUps = isReal ? 2 : 1, fewestRuns = isReal ? 5 : 1;
  for (size_t i = 0; i < warmUps; ++i)
    instance.run(*request.entry, request.inputs, options);

  Measurement measurement;
  std::vector<double> times;
  auto deadline = Clock::now() + std::chrono::seconds(isReal ? 1 : 0);
  // A first request that uploads variables differs from the second, so only the
  // third is a graph.
  auto isUnsettled = [&] {
    return times.size() == 1 && measurement.counts &&
           measurement.counts->graphLaunches == 0;
  };
  while (times.size() < fewestRuns || isUnsettled() ||
         (times.size() < kMostRuns && Clock::now() < deadline)) {
    std::optional<DeviceCounts> before = instance.getDeviceCounts();
    auto start = Clock::now();
    instance.run(*request.entry, request.inputs, options);
    times.push_back(
        std::chrono::duration<double, std::milli>(Clock::now() - start)
            .count());
    if (auto after = instance.getDeviceCounts(); before && after)
      measurement.counts = after->since(*before);
  }
  std::ranges::sort(times);
  measurement.medianMs = times[times.size() / 2];
  measurement.leastMs = times[0];
  measurement.runs = std::ssize(times);
  if (profile)
    measurement.steps = instance.profile(*request.entry, request.inputs,
                                         static_cast<int64_t>(fewestRuns));
  return measurement;
}

std::string Measurement::formatJson() const {
  std::string json = join("{\"median_ms\": ", medianMs,
                          ", \"min_ms\": ", leastMs, ", \"runs\": ", runs);
  if (counts)
    json += join(", \"launches\": ", counts->launches,
                 ", \"graph_launches\": ", counts->graphLaunches,
                 ", \"cublas_calls\": ", counts->libraryCalls,
                 ", \"uploads\": ", counts->uploads,
                 ", \"downloads\": ", counts->downloads,
                 ", \"waits\": ", counts->waits,
                 ", \"peak_device_bytes\": ", counts->peakBytes);
  for (const StepTime &step : steps) {
    json +=
        &step == steps.data() ? ", \"steps\": [{\"name\": " : ", {\"name\": ";
    appendQuoted(json, step.name);
    json += ", \"nodes\": ";
    appendQuoted(json, step.nodes);
    json += join(", \"calls\": ", step.calls, ", \"ms\": ", 1e3 * step.seconds,
                 ", \"flops\": ", step.flops, "}");
  }
  return json + (steps.empty() ? "}" : "]}");
}
