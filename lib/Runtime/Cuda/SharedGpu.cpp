// What the models of a process share on one GPU.

#include "Cuda/SharedGpu.h"

#include <algorithm>
#include <map>

using namespace dv::rt;
using namespace dv::rt::cuda;

Workspace::Workspace(std::shared_ptr<Gpu> gpu)
    : stream(std::make_shared<PooledStream>(std::move(gpu))), statuses(*stream),
      matmul(*stream) {}

// Kernels leave the tickets zero, so they are cleared only when they grow.
Address Workspace::getTickets(int64_t count) {
  // Only a forced split has more tiles than this.
  constexpr int64_t kFewest = 1024;
  if (count > ticketCount) {
    count = std::max(count, kFewest);
    tickets = stream->allocateZeros(count * sizeof(uint32_t));
    ticketCount = count;
  }
  return std::bit_cast<Address>(tickets->data);
}

std::shared_ptr<SharedGpu> SharedGpu::open(const Driver &driver, int ordinal) {
  static std::mutex registryMutex;
  static std::map<std::pair<const Driver *, int>, std::weak_ptr<SharedGpu>>
      registry;
  std::lock_guard lock(registryMutex);
  std::weak_ptr<SharedGpu> &known = registry[{&driver, ordinal}];
  std::shared_ptr<SharedGpu> shared = known.lock();
  if (!shared) {
    shared = std::make_shared<SharedGpu>(driver, ordinal);
    known = shared;
  }
  return shared;
}

std::unique_ptr<Workspace> SharedGpu::borrow() {
  std::unique_lock lock(mutex);
  if (idle.empty()) {
    idle.reserve(++workspaceCount);
    lock.unlock();
    return std::make_unique<Workspace>(gpu);
  }
  std::unique_ptr<Workspace> workspace = std::move(idle.back());
  idle.pop_back();
  return workspace;
}

void SharedGpu::giveBack(std::unique_ptr<Workspace> workspace) noexcept {
  // Its statuses and tickets may be in any state.
  if (workspace->stream->hasDroppedWork())
    return;
  std::lock_guard lock(mutex);
  idle.push_back(std::move(workspace));
}
