// Threads that take tasks from a bounded queue.

#ifndef DV_LIB_SERVER_WORKQUEUE_H
#define DV_LIB_SERVER_WORKQUEUE_H

#include <condition_variable>
#include <deque>
#include <functional>
#include <thread>
#include <vector>

namespace dv::server {

/// How many processors this process may run on.
unsigned countProcessors();
/// For a port's requests. If `given` is 0, Serving's four for each processor.
size_t chooseThreadCount(size_t given);

class WorkQueue {
public:
  /// `capacity` tasks may wait, beside those that run.
  WorkQueue(size_t threadCount, size_t capacity);
  /// Runs the tasks that wait.
  ~WorkQueue();

  /// Refuses as unavailable if the queue is full. The task must not throw.
  void add(std::function<void()> task);

private:
  void work();
  void close();

  size_t limit;
  std::mutex mutex;
  std::condition_variable changed;
  std::deque<std::function<void()>> tasks;
  size_t unfinished = 0;
  bool isClosed = false;
  std::vector<std::jthread> threads;
};

} // namespace dv::server

#endif // DV_LIB_SERVER_WORKQUEUE_H
