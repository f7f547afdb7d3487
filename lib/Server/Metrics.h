// Prometheus metrics, under TensorFlow Serving's names.

#ifndef DV_LIB_SERVER_METRICS_H
#define DV_LIB_SERVER_METRICS_H

#include "Status.h"

#include <chrono>
#include <memory>

namespace dv::server {

using Clock = std::chrono::steady_clock;

/// Each label's values make series that last, so no label may hold text that a
/// client chose. A `start` is when the work that has just ended began.
class Metrics {
public:
  Metrics();
  ~Metrics();

  /// `model` is empty unless the server has such a model.
  void countRequest(const std::string &model, Code code);
  void timeRequest(const std::string &model, const char *api,
                   const char *entrypoint, Clock::time_point start);
  void timeRun(const std::string &model, const char *api,
               Clock::time_point start);
  void countExamples(const std::string &model, size_t count);

  void timeBatchQueue(const std::string &pool, Clock::time_point start);
  void countBatch();

  void recordLoad(const std::string &path, bool succeeded,
                  Clock::time_point start);
  void recordWarmup(const std::string &path, Code code, size_t records,
                    Clock::time_point start);

  /// In Prometheus's text format.
  std::string format() const;

private:
  struct Families;
  std::unique_ptr<Families> families;
};

} // namespace dv::server

#endif // DV_LIB_SERVER_METRICS_H
