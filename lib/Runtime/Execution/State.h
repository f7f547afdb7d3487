// What a model's calls may change, and its sibling programs share.

#ifndef DV_LIB_RUNTIME_EXECUTION_STATE_H
#define DV_LIB_RUNTIME_EXECUTION_STATE_H

#include "BuiltinTable.h"
#include "Device.h"
#include "Execution/StateLock.h"
#include "dv/Runtime/Budget.h"

namespace dv::rt {

/// The value of a global. It stays in the memory where it was written. A read
/// in the other memory makes a mirror there, which lasts until the next write.
class Variable {
public:
  /// Unset if nothing has been written.
  const Tensor &getValue() const { return value; }
  /// Readers may call this at the same time. `access` is the caller's.
  const Tensor &read(bool onDevice, Queue &queue, StateAccess access);

  // These need the state for writing.

  void write(const Tensor &like, std::shared_ptr<Buffer> elements);
  void replace(Tensor tensor) noexcept;
  void clear() { write(value, nullptr); }
  bool holds(const std::shared_ptr<Buffer> &elements) const {
    return value.getBuffer() == elements || mirror.getBuffer() == elements;
  }
  /// Before an update in place, drops the copy that would go stale.
  void keepOnly(const std::shared_ptr<Buffer> &elements) {
    write(value, elements);
  }

private:
  Tensor value, mirror;
  /// Publishes `mirror` to other readers.
  std::atomic<bool> hasMirror = false;
  std::mutex mirrorMutex;
};

class State {
public:
  using Positions = std::map<std::string, uint64_t>;

  explicit State(const Resources &resources);

  /// Gives the variables their initial values, and makes empty tables.
  void initialize(const Program &program);

  /// `key` is the same for the node in every sibling program.
  NodeState &getNodeState(const std::string &key, bool isSeededStream);
  /// These need `lock`. A seeded stream that is left out starts anew.
  Positions getStreamPositions();
  void setStreamPositions(const Positions &positions);

  StateLock lock;
  /// Null for the process's own.
  const std::shared_ptr<Budget> budget;
  /// As in `Program::globals`. Scratch variables are in the contexts instead.
  std::vector<Variable> globals;

private:
  /// A sibling may be loaded while calls run.
  std::mutex nodesMutex;
  std::map<std::string, NodeState> seededStreams, otherNodes;
};

} // namespace dv::rt

#endif // DV_LIB_RUNTIME_EXECUTION_STATE_H
