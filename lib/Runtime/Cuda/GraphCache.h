// The CUDA graphs of the command lists that a stream has seen lately.
//
// Making a graph costs about twice as much as launching its kernels one by one,
// so a list is captured only when it comes a second time. Lists that were seen
// once count towards the cache's bounds too. A cycle of lists that is too long
// for the cache is then never captured, rather than captured every time.

#ifndef DV_LIB_RUNTIME_CUDA_GRAPHCACHE_H
#define DV_LIB_RUNTIME_CUDA_GRAPHCACHE_H

#include "Cuda/Commands.h"

namespace dv::rt::cuda {

/// Its functions need the stream's context to be current. Its owner must clear
/// it before the end.
class GraphCache {
public:
  static constexpr size_t kMostLists = 256, kMostCommands = 32 << 10;

  explicit GraphCache(const Driver &driver);

  /// Does the list's work as one graph, or else does none and returns false.
  bool launch(CommandList &commands, Stream stream);
  void clear();

private:
  struct Entry {
    uint64_t hash;
    size_t commandCount;
    uint64_t lastUse;
    int failedCaptures = 0;
    /// These are kept only once it has been captured.
    GraphExec graph = nullptr;
    std::vector<uint64_t> words;
  };

  void remember(uint64_t hash, size_t commandCount);
  void dropLeastRecent();
  /// Null if the driver refuses.
  GraphExec capture(CommandList &commands, Stream stream) const;

  const Driver &driver;
  std::vector<Entry> entries;
  size_t heldCommands = 0;
  uint64_t clock = 0;
};

} // namespace dv::rt::cuda

#endif // DV_LIB_RUNTIME_CUDA_GRAPHCACHE_H
