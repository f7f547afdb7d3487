// The contexts of one instance. There are as many as calls have run at once.

#ifndef DV_LIB_RUNTIME_EXECUTION_CONTEXTPOOL_H
#define DV_LIB_RUNTIME_EXECUTION_CONTEXTPOOL_H

#include "Execution/Context.h"

namespace dv::rt {

class ContextPool {
public:
  /// Makes the first context, so that a device that cannot run fails the load.
  ContextPool(const LoadedProgram &loaded, State &state);

  /// The use of one context.
  class Lease {
  public:
    explicit Lease(ContextPool &pool) : pool(pool), context(pool.take()) {}
    Lease(const Lease &) = delete;
    Lease &operator=(const Lease &) = delete;
    ~Lease() { pool.giveBack(std::move(context)); }

    Context *operator->() const { return context.get(); }

  private:
    ContextPool &pool;
    std::unique_ptr<Context> context;
  };

private:
  std::unique_ptr<Context> take();
  void giveBack(std::unique_ptr<Context> context) noexcept;

  const LoadedProgram &loaded;
  State &state;

  std::mutex mutex;
  /// The last is the warmest. There is room for every context.
  std::vector<std::unique_ptr<Context>> idle;
  size_t contextCount = 0, idleArenaBytes = 0;
};

} // namespace dv::rt

#endif // DV_LIB_RUNTIME_EXECUTION_CONTEXTPOOL_H
