// A bound on the memory that tensors hold.

#include "dv/Runtime/Budget.h"

#include "dv/Runtime/Error.h"

#include <fstream>
#include <unistd.h>

using namespace dv::rt;

/// A container may have less than its machine does.
static size_t getMachineBytes() {
  size_t bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  for (const char *path : {"/sys/fs/cgroup/memory.max",
                           "/sys/fs/cgroup/memory/memory.limit_in_bytes"})
    if (size_t allowed = 0; std::ifstream(path) >> allowed)
      bytes = std::min(bytes, allowed);
  return bytes;
}

static std::shared_ptr<Budget> &getCurrent() {
  static const auto whole = std::make_shared<Budget>(getMachineBytes() / 2);
  thread_local std::shared_ptr<Budget> current = whole;
  return current;
}

size_t Budget::getCurrentLimit() { return getCurrent()->limit; }

Budget::Scope::Scope(std::shared_ptr<Budget> budget) : outer(getCurrent()) {
  if (budget)
    getCurrent() = std::move(budget);
}

Budget::Scope::~Scope() { getCurrent() = std::move(outer); }

Budget::Charge::Charge(size_t bytes) : budget(getCurrent()) { resize(bytes); }

void Budget::Charge::resize(size_t wanted) {
  if ((budget->used += wanted - bytes) <= budget->limit || wanted <= bytes) {
    bytes = wanted;
    return;
  }
  budget->used -= wanted - bytes;
  fail("out of memory: a tensor of ", wanted, " bytes would pass the limit of ",
       budget->limit / 1'000'000,
       " MB; use a smaller batch, or raise --max-memory");
}
