// The reader-writer lock around a model's state.

#ifndef DV_LIB_RUNTIME_EXECUTION_STATELOCK_H
#define DV_LIB_RUNTIME_EXECUTION_STATELOCK_H

#include "dv/Runtime/Instance.h"

#include <condition_variable>
#include <mutex>

namespace dv::rt {

enum class StateAccess : uint8_t { Read, Write };

/// Throws Interrupted if the call is cancelled or past its deadline.
void checkInterruption(const CallOptions &options);

/// Admits callers in the order of their arrival. std::shared_mutex would let a
/// stream of readers starve a writer, and its waiters cannot be cancelled.
class StateLock {
public:
  class Guard {
  public:
    /// Throws Interrupted.
    Guard(StateLock &lock, StateAccess access, const CallOptions &options)
        : lock(lock) {
      lock.acquire(access, options);
    }
    Guard(const Guard &) = delete;
    Guard &operator=(const Guard &) = delete;
    ~Guard() { lock.release(); }

  private:
    StateLock &lock;
  };

private:
  /// Each is on its thread's stack, so that waiting allocates nothing.
  struct Waiter {
    Waiter *next = nullptr;
  };

  void acquire(StateAccess access, const CallOptions &options);
  void release();
  bool admits(StateAccess access) const {
    return holders == 0 ||
           (access == StateAccess::Read && heldFor == StateAccess::Read);
  }
  /// The pointer to `waiter` in the queue; for null, the queue's end.
  Waiter *&findLink(const Waiter *waiter);

  std::mutex mutex;
  std::condition_variable_any changed;
  Waiter *firstWaiter = nullptr;
  size_t holders = 0;
  StateAccess heldFor = StateAccess::Read;
};

} // namespace dv::rt

#endif // DV_LIB_RUNTIME_EXECUTION_STATELOCK_H
