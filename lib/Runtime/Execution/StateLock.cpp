// The reader-writer lock around a model's state.

#include "Execution/StateLock.h"

using namespace dv::rt;

void dv::rt::checkInterruption(const CallOptions &options) {
  using Clock = CallOptions::Clock;
  if (options.cancellation.stop_requested())
    throw Interrupted(Interrupted::Cause::Cancellation);
  if (options.deadline != Clock::time_point::max() &&
      Clock::now() >= options.deadline)
    throw Interrupted(Interrupted::Cause::Deadline);
}

StateLock::Waiter *&StateLock::findLink(const Waiter *waiter) {
  Waiter **link = &firstWaiter;
  while (*link != waiter)
    link = &(*link)->next;
  return *link;
}

void StateLock::acquire(StateAccess access, const CallOptions &options) {
  checkInterruption(options);
  std::unique_lock lock(mutex);
  if (firstWaiter || !admits(access)) {
    Waiter self;
    findLink(nullptr) = &self;
    bool isAdmitted =
        changed.wait_until(lock, options.cancellation, options.deadline, [&] {
          return firstWaiter == &self && admits(access);
        });
    findLink(&self) = self.next;
    // The next may be a reader that can join, or that only this one held up.
    if (firstWaiter)
      changed.notify_all();
    if (!isAdmitted)
      throw Interrupted(options.cancellation.stop_requested()
                            ? Interrupted::Cause::Cancellation
                            : Interrupted::Cause::Deadline);
  }
  ++holders;
  heldFor = access;
}

void StateLock::release() {
  std::lock_guard lock(mutex);
  if (--holders == 0 && firstWaiter)
    changed.notify_all();
}
