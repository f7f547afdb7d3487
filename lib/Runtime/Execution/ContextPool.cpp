// The contexts of one instance.

#include "Execution/ContextPool.h"

using namespace dv::rt;

ContextPool::ContextPool(const LoadedProgram &loaded, State &state)
    : loaded(loaded), state(state) {
  giveBack(take());
}

std::unique_ptr<Context> ContextPool::take() {
  std::unique_lock lock(mutex);
  if (idle.empty()) {
    idle.reserve(++contextCount);
    lock.unlock();
    return std::make_unique<Context>(loaded, state);
  }
  std::unique_ptr<Context> context = std::move(idle.back());
  idle.pop_back();
  idleArenaBytes -= context->getArena().getHeldBytes();
  return context;
}

void ContextPool::giveBack(std::unique_ptr<Context> context) noexcept {
  // Or else one large request would take memory from all that follow it.
  constexpr size_t kLargestArena = size_t{1} << 30;
  size_t idleLimit = Budget::getCurrentLimit() / 4;
  Arena &arena = context->getArena();
  std::lock_guard lock(mutex);
  if (arena.getHeldBytes() > kLargestArena ||
      idleArenaBytes + arena.getHeldBytes() > idleLimit)
    arena.clear();
  idleArenaBytes += arena.getHeldBytes();
  idle.push_back(std::move(context));
}
