// The CUDA graphs of the command lists that a stream has seen lately.

#include "Cuda/GraphCache.h"

#include "Host/Hashing.h"

#include <algorithm>

using namespace dv::rt;
using namespace dv::rt::cuda;

GraphCache::GraphCache(const Driver &driver) : driver(driver) {
  entries.reserve(kMostLists);
}

bool GraphCache::launch(CommandList &commands, Stream stream) {
  // Another thread can void a capture by waiting for the whole device, so one
  // failure does not settle it.
  constexpr int kMostFailures = 3;
  // A lone command gains nothing.
  if (!driver.instantiateGraph || commands.countWork() < 2)
    return false;
  const std::vector<uint64_t> &words = commands.getWords();
  uint64_t hash = fingerprint({reinterpret_cast<const char *>(words.data()),
                               words.size() * sizeof(uint64_t)});
  auto entry = std::ranges::find(entries, hash, &Entry::hash);
  if (entry == entries.end()) {
    remember(hash, commands.countWork());
    return false;
  }
  entry->lastUse = ++clock;
  if (!entry->graph && entry->failedCaptures < kMostFailures) {
    entry->words = words;
    entry->graph = capture(commands, stream);
    if (!entry->graph)
      ++entry->failedCaptures;
  }
  return entry->graph && entry->words == words &&
         driver.launchGraph(entry->graph, stream) == kSuccess;
}

void GraphCache::remember(uint64_t hash, size_t commandCount) {
  heldCommands += commandCount;
  while (entries.size() == kMostLists ||
         (heldCommands > kMostCommands && !entries.empty()))
    dropLeastRecent();
  entries.push_back({hash, commandCount, ++clock});
}

void GraphCache::dropLeastRecent() {
  auto entry = std::ranges::min_element(entries, {}, &Entry::lastUse);
  // The driver lets a graph that is running finish.
  if (entry->graph)
    driver.destroyGraphExec(entry->graph);
  heldCommands -= entry->commandCount;
  std::swap(*entry, entries.back());
  entries.pop_back();
}

void GraphCache::clear() {
  while (!entries.empty())
    dropLeastRecent();
}

GraphExec GraphCache::capture(CommandList &commands, Stream stream) const {
  // The relaxed mode lets cuBLASLt, and the application's threads, allocate.
  if (driver.beginCapture(stream, kRelaxedCapture) != kSuccess)
    return nullptr;
  size_t position = 0;
  Result issued = commands.issue(driver, stream, position);
  Graph graph = nullptr;
  if (driver.endCapture(stream, &graph) != kSuccess)
    return nullptr;
  GraphExec executable = nullptr;
  bool isMade = issued == kSuccess &&
                driver.instantiateGraph(&executable, graph, 0) == kSuccess;
  driver.destroyGraph(graph);
  return isMade ? executable : nullptr;
}
