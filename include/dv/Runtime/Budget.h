// A bound on the memory that tensors hold.

#ifndef DV_RUNTIME_BUDGET_H
#define DV_RUNTIME_BUDGET_H

#include <atomic>
#include <memory>

namespace dv::rt {

/// The system would promise more memory than it has, and kill the process when
/// it is used. A budget fails the one request instead.
class Budget {
public:
  explicit Budget(size_t limit) : limit(limit) {}

  /// Of the budget that pays for this thread.
  static size_t getCurrentLimit();

  /// Makes `budget` pay for what this thread allocates, unless it is null. The
  /// default is one for the process, with half of the machine's memory.
  class Scope {
  public:
    explicit Scope(std::shared_ptr<Budget> budget);
    Scope(const Scope &) = delete;
    Scope &operator=(const Scope &) = delete;
    ~Scope();

  private:
    std::shared_ptr<Budget> outer;
  };

  /// Holds a part of the current budget, or fails.
  class Charge {
  public:
    explicit Charge(size_t bytes);
    Charge(const Charge &) = delete;
    Charge &operator=(const Charge &) = delete;
    ~Charge() { budget->used -= bytes; }

    size_t getBytes() const { return bytes; }
    void resize(size_t wanted);

  private:
    std::shared_ptr<Budget> budget;
    size_t bytes = 0;
  };

private:
  size_t limit;
  std::atomic<size_t> used = 0;
};

} // namespace dv::rt

#endif // DV_RUNTIME_BUDGET_H
