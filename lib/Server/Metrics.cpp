// Prometheus metrics, under TensorFlow Serving's names and with its buckets.

#include "Metrics.h"

#include "Text.h"

#include <prometheus/counter.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

using namespace dv::server;

static std::vector<double> makeBuckets(double first, double factor, int count) {
  std::vector<double> bounds = {first};
  while (std::ssize(bounds) < count)
    bounds.push_back(bounds.back() * factor);
  return bounds;
}

static double getMicrosSince(Clock::time_point start) {
  return std::chrono::duration<double, std::micro>(Clock::now() - start)
      .count();
}

struct Metrics::Families {
  using Counters = prometheus::Family<prometheus::Counter>;
  using Histograms = prometheus::Family<prometheus::Histogram>;

  Counters &addCounters(const std::string &name) {
    return prometheus::BuildCounter()
        .Name(":tensorflow:" + name)
        .Register(registry);
  }
  Histograms &addHistograms(const std::string &name) {
    return prometheus::BuildHistogram()
        .Name(":tensorflow:" + name)
        .Register(registry);
  }

  prometheus::Registry registry;
  const std::vector<double> latencyBuckets = makeBuckets(10, 1.8, 33),
                            queueBuckets = makeBuckets(100, 1.2, 52),
                            countBuckets = makeBuckets(1, 2, 15);

  Counters &requests = addCounters("serving:request_count");
  Histograms &requestTimes = addHistograms("serving:request_latency");
  Histograms &runTimes = addHistograms("serving:runtime_latency");
  Histograms &exampleCounts = addHistograms("serving:request_example_counts");
  Counters &examples = addCounters("serving:request_example_count_total");
  Histograms &warmupTimes = addHistograms("serving:model_warmup_latency");
  Counters &warmupRecords = addCounters("serving:model_warmup_records_read");
  Histograms &queueTimes =
      addHistograms("serving:batching_session:queuing_latency");
  Counters &batches = addCounters("serving:batching_session:wrapped_run_count");
  Counters &loads = addCounters("cc:saved_model:load_attempt_count");
  Counters &loadTimes = addCounters("cc:saved_model:load_latency");
};

Metrics::Metrics() : families(std::make_unique<Families>()) {}

Metrics::~Metrics() = default;

void Metrics::countRequest(const std::string &model, Code code) {
  families->requests.Add({{"model_name", model}, {"status", getCodeName(code)}})
      .Increment();
}

void Metrics::timeRequest(const std::string &model, const char *api,
                          const char *entrypoint, Clock::time_point start) {
  families->requestTimes
      .Add({{"model_name", model}, {"API", api}, {"entrypoint", entrypoint}},
           families->latencyBuckets)
      .Observe(getMicrosSince(start));
}

void Metrics::timeRun(const std::string &model, const char *api,
                      Clock::time_point start) {
  // Dashboards select on the name of Serving's usual runtime.
  families->runTimes
      .Add({{"model_name", model}, {"API", api}, {"runtime", "TF1"}},
           families->latencyBuckets)
      .Observe(getMicrosSince(start));
}

void Metrics::countExamples(const std::string &model, size_t count) {
  auto amount = static_cast<double>(count);
  families->exampleCounts.Add({{"model", model}}, families->countBuckets)
      .Observe(amount);
  families->examples.Add({{"model", model}}).Increment(amount);
}

void Metrics::timeBatchQueue(const std::string &pool, Clock::time_point start) {
  families->queueTimes.Add({{"thread_pool_name", pool}}, families->queueBuckets)
      .Observe(getMicrosSince(start));
}

void Metrics::countBatch() { families->batches.Add({}).Increment(); }

void Metrics::recordLoad(const std::string &path, bool succeeded,
                         Clock::time_point start) {
  std::string label = repairUtf8(path);
  families->loads
      .Add({{"model_path", label}, {"status", succeeded ? "success" : "fail"}})
      .Increment();
  families->loadTimes.Add({{"model_path", label}})
      .Increment(getMicrosSince(start));
}

void Metrics::recordWarmup(const std::string &path, Code code, size_t records,
                           Clock::time_point start) {
  prometheus::Labels labels = {{"model_path", repairUtf8(path)},
                               {"status", getCodeName(code)}};
  families->warmupTimes.Add(labels, families->latencyBuckets)
      .Observe(getMicrosSince(start));
  families->warmupRecords.Add(labels).Increment(static_cast<double>(records));
}

std::string Metrics::format() const {
  return prometheus::TextSerializer().Serialize(families->registry.Collect());
}
