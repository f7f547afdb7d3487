// Joins waiting runs of one entry along axis 0, and splits the outputs.
//
// Nothing is padded, and only entries with independent rows are joined, so each
// request gets the answer that it would get alone.

#ifndef DV_LIB_SERVER_MODELS_BATCHER_H
#define DV_LIB_SERVER_MODELS_BATCHER_H

#include "Metrics.h"
#include "Models/Config.h"
#include "Models/Run.h"

#include <condition_variable>
#include <list>
#include <thread>

namespace dv::server {

class Batcher {
public:
  /// Of `settings` it takes the threads and their name, which all models share.
  Batcher(const BatchSettings &settings, Metrics &metrics);

  static bool canJoin(const rt::Function &entry, const Run &run,
                      const BatchSettings &settings);
  /// Refuses as unavailable if the entry's queue is full.
  void add(std::shared_ptr<rt::Instance> instance, const rt::Function &entry,
           const BatchSettings &settings, Run run);

  /// From now on no batch waits to fill.
  void stopWaiting();
  /// Interrupts the joined runs. Each then goes on alone, unless it has been
  /// cancelled too.
  void cancel() { cancellation.request_stop(); }

private:
  struct Batch {
    std::shared_ptr<rt::Instance> instance;
    const rt::Function *entry = nullptr;
    /// When it is to run, if a thread is free.
    Clock::time_point due;
    int64_t rows = 0;
    std::vector<Run> runs;
    std::vector<Clock::time_point> arrivals;
  };

  void work(const std::stop_token &stop);
  void execute(Batch &batch);

  Metrics &metrics;
  std::string poolName;
  std::mutex mutex;
  std::condition_variable_any changed;
  /// Counts the changes that a waiting thread must look at.
  uint64_t generation = 0;
  std::list<Batch> batches;
  bool waitsToFill = true;
  std::stop_source cancellation;
  std::vector<std::jthread> threads;
};

} // namespace dv::server

#endif // DV_LIB_SERVER_MODELS_BATCHER_H
