// Threads that take tasks from a bounded queue.

#include "WorkQueue.h"

#include "Status.h"

#include <sched.h>

using namespace dv::server;

unsigned dv::server::countProcessors() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0)
    return std::max(std::thread::hardware_concurrency(), 1U);
  return CPU_COUNT(&allowed);
}

size_t dv::server::chooseThreadCount(size_t given) {
  return given > 0 ? given : 4 * countProcessors();
}

WorkQueue::WorkQueue(size_t threadCount, size_t capacity)
    : limit(threadCount + capacity) {
  try {
    while (threads.size() < threadCount)
      threads.emplace_back(&WorkQueue::work, this);
  } catch (...) {
    close();
    throw;
  }
}

WorkQueue::~WorkQueue() { close(); }

void WorkQueue::close() {
  std::lock_guard lock(mutex);
  isClosed = true;
  changed.notify_all();
}

void WorkQueue::add(std::function<void()> task) {
  {
    std::lock_guard lock(mutex);
    if (unfinished >= limit)
      refuse(Code::Unavailable, "the server's queue is full; try again later");
    tasks.push_back(std::move(task));
    ++unfinished;
  }
  changed.notify_one();
}

void WorkQueue::work() {
  std::unique_lock lock(mutex);
  while (true) {
    changed.wait(lock, [&] { return isClosed || !tasks.empty(); });
    if (tasks.empty())
      return;
    std::function<void()> task = std::move(tasks.front());
    tasks.pop_front();
    lock.unlock();
    task();
    task = nullptr;
    lock.lock();
    --unfinished;
  }
}
