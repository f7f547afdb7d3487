// Joins waiting runs of one entry along axis 0, and splits the outputs.

#include "Models/Batcher.h"

#include "WorkQueue.h"

#include <algorithm>

using namespace dv;
using namespace dv::server;

static int64_t countRows(const Run &run) { return run.inputs.front().dim(0); }

static bool haveSameRowShapes(const Run &a, const Run &b) {
  return std::ranges::equal(
      a.inputs, b.inputs, [](const rt::Tensor &x, const rt::Tensor &y) {
        return std::ranges::equal(std::span(x.getShape()).subspan(1),
                                  std::span(y.getShape()).subspan(1));
      });
}

static void copyRows(const rt::Tensor &from, int64_t fromRow,
                     const rt::Tensor &to, int64_t toRow, int64_t rows) {
  int64_t width = from.size() / from.dim(0);
  if (from.getDType() == rt::DType::String) {
    std::ranges::copy(from.strings().subspan(fromRow * width, rows * width),
                      to.strings().begin() + toRow * width);
    return;
  }
  size_t bytes = width * rt::getWidth(from.getDType());
  std::copy_n(from.getBytes() + fromRow * bytes, rows * bytes,
              to.getBytes() + toRow * bytes);
}

static rt::Tensor allocateRows(const rt::Tensor &like, int64_t rows) {
  rt::Shape shape = like.getShape();
  shape[0] = rows;
  return rt::Tensor::allocate(like.getDType(), std::move(shape));
}

/// Each run's outputs.
static std::vector<std::vector<rt::Tensor>>
runJoined(rt::Instance &instance, const rt::Function &entry,
          const std::vector<Run> &runs, const std::stop_token &stop) {
  // The batch is of use for as long as any of its runs is wanted.
  rt::CallOptions options{Clock::time_point::min(), stop};
  int64_t rows = 0;
  for (const Run &run : runs) {
    rows += countRows(run);
    options.deadline = std::max(options.deadline, run.options.deadline);
  }
  std::vector<rt::Tensor> inputs;
  for (size_t port = 0; port < entry.inputs.size(); ++port) {
    inputs.push_back(allocateRows(runs.front().inputs[port], rows));
    int64_t row = 0;
    for (const Run &run : runs) {
      copyRows(run.inputs[port], 0, inputs.back(), row, countRows(run));
      row += countRows(run);
    }
  }

  std::vector<std::vector<rt::Tensor>> parts(runs.size());
  for (const rt::Tensor &output :
       instance.run(entry, std::move(inputs), options)) {
    if (output.getRank() == 0 || output.dim(0) != rows)
      rt::fail("an output does not have the batch's rows");
    int64_t row = 0;
    for (size_t i = 0; i < runs.size(); ++i) {
      parts[i].push_back(allocateRows(output, countRows(runs[i])));
      copyRows(output, row, parts[i].back(), 0, countRows(runs[i]));
      row += countRows(runs[i]);
    }
  }
  return parts;
}

Batcher::Batcher(const BatchSettings &settings, Metrics &metrics)
    : metrics(metrics), poolName(settings.poolName) {
  size_t count = settings.threads > 0 ? settings.threads : countProcessors();
  while (threads.size() < count)
    threads.emplace_back([this](const std::stop_token &stop) { work(stop); });
}

void Batcher::stopWaiting() {
  std::lock_guard lock(mutex);
  waitsToFill = false;
  ++generation;
  changed.notify_all();
}

bool Batcher::canJoin(const rt::Function &entry, const Run &run,
                      const BatchSettings &settings) {
  if (!entry.hasIndependentRows || entry.writesState || run.inputs.empty())
    return false;
  // Inputs whose rows differ in number may be meant to broadcast.
  for (const rt::Tensor &input : run.inputs)
    if (input.getRank() == 0 || input.dim(0) != countRows(run))
      return false;
  return countRows(run) > 0 && countRows(run) <= settings.maxRows;
}

void Batcher::add(std::shared_ptr<rt::Instance> instance,
                  const rt::Function &entry, const BatchSettings &settings,
                  Run run) {
  int64_t rows = countRows(run), waitingRows = 0;
  Clock::time_point now = Clock::now();
  std::unique_lock lock(mutex);
  Batch *chosen = nullptr;
  for (Batch &batch : batches) {
    if (batch.entry != &entry)
      continue;
    waitingRows += batch.rows;
    if (!chosen && batch.rows + rows <= settings.maxRows &&
        haveSameRowShapes(batch.runs.front(), run))
      chosen = &batch;
  }
  if (waitingRows + rows > settings.maxRows * settings.maxQueuedBatches)
    refuse(Code::Unavailable, "the batch queue is full; try again later");

  // A new batch joins the queue only once it has its run.
  std::list<Batch> added;
  if (!chosen)
    chosen = &added.emplace_back(
        Batch{std::move(instance), &entry, now + settings.timeout});
  chosen->arrivals.push_back(now);
  chosen->runs.push_back(std::move(run));
  chosen->rows += rows;
  bool isFull = chosen->rows == settings.maxRows;
  if (isFull)
    chosen->due = std::min(chosen->due, now);
  if (added.empty() && !isFull)
    return;
  batches.splice(batches.end(), added);
  ++generation;
  lock.unlock();
  changed.notify_all();
}

void Batcher::work(const std::stop_token &stop) {
  std::unique_lock lock(mutex);
  while (!stop.stop_requested()) {
    auto hasChanged = [this, seen = generation] { return generation != seen; };
    auto next = std::ranges::min_element(batches, {}, &Batch::due);
    if (next == batches.end()) {
      changed.wait(lock, stop, hasChanged);
      continue;
    }
    if (Clock::time_point due = next->due; waitsToFill && due > Clock::now()) {
      changed.wait_until(lock, stop, due, hasChanged);
      continue;
    }
    std::list<Batch> taken;
    taken.splice(taken.end(), batches, next);
    lock.unlock();
    execute(taken.front());
    taken.clear();
    lock.lock();
  }
}

void Batcher::execute(Batch &batch) {
  std::vector<Run> &runs = batch.runs;
  std::erase_if(runs, [](const Run &run) {
    Status status = attempt([&] { checkStillWanted(run.options); });
    if (!status.isOk())
      run.done(status, {});
    return !status.isOk();
  });
  if (runs.empty())
    return;
  std::vector<std::vector<rt::Tensor>> parts;
  attempt([&] {
    for (Clock::time_point arrival : batch.arrivals)
      metrics.timeBatchQueue(poolName, arrival);
    metrics.countBatch();
    if (runs.size() > 1)
      parts = runJoined(*batch.instance, *batch.entry, runs,
                        cancellation.get_token());
  });
  // After a failure each runs alone, so that only a bad request fails.
  for (size_t i = 0; i < runs.size(); ++i) {
    if (parts.empty())
      runs[i].execute(*batch.instance, *batch.entry);
    else
      runs[i].succeed(*batch.entry, std::move(parts[i]));
  }
}
