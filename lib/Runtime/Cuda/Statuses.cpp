// The words in which one stream's kernels report faults.

#include "Cuda/Statuses.h"

#include "Device.h"

#include <algorithm>

using namespace dv::rt;
using namespace dv::rt::cuda;

Statuses::Statuses(PooledStream &stream) : stream(stream) {
  void *block = nullptr;
  stream.gpu->check(stream.gpu->enter()->allocatePinned(
                        &block, kCount * sizeof(int32_t), kMappedToDevice),
                    "pinning host memory");
  words = static_cast<int32_t *>(block);
  std::fill_n(words, kCount, 0);
}

Statuses::~Statuses() {
  stream.dropGraphs();
  stream.close([&](const Driver &driver) { driver.freePinned(words); });
}

Address Statuses::reserve(const Instruction &instruction) {
  if (instruction.faults.empty())
    return 0;
  if (pending.size() == kCount)
    check();
  if (!address)
    stream.gpu->check(stream.gpu->enter()->getMapped(&address, words, 0),
                      "mapping host memory");
  if (pending.empty())
    epochOfFirst = stream.getEpoch();
  pending.push_back(&instruction);
  return address + (pending.size() - 1) * sizeof(int32_t);
}

void Statuses::check() {
  if (pending.empty())
    return;
  stream.wait();
  for (size_t i = 0; i < pending.size(); ++i) {
    int32_t code = words[i];
    if (code == 0)
      continue;
    const Instruction &faulted = *pending[i];
    std::fill_n(words, kCount, 0);
    pending.clear();
    throw NodeError(faulted.faults.at(code - 1));
  }
  pending.clear();
}
