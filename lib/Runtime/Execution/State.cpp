// What a model's calls may change.

#include "Execution/State.h"

using namespace dv::rt;

const Tensor &Variable::read(bool onDevice, Queue &queue, StateAccess access) {
  if (value.getBuffer()->onDevice == onDevice)
    return value;
  if (hasMirror.load(std::memory_order_acquire))
    return mirror;
  std::lock_guard lock(mirrorMutex);
  if (!hasMirror) {
    mirror.assign(value,
                  onDevice ? queue.upload(value) : queue.download(value));
    // Other readers have other queues. A writer has no company, and its queue
    // ends before it lets go of the state.
    if (access == StateAccess::Read)
      queue.synchronize();
    hasMirror.store(true, std::memory_order_release);
  }
  return mirror;
}

void Variable::write(const Tensor &like, std::shared_ptr<Buffer> elements) {
  value.assign(like, std::move(elements));
  mirror.release();
  hasMirror.store(false, std::memory_order_relaxed);
}

void Variable::replace(Tensor tensor) noexcept {
  value = std::move(tensor);
  mirror.release();
  hasMirror.store(false, std::memory_order_relaxed);
}

State::State(const Resources &resources)
    : budget(resources.maxBytes == 0
                 ? nullptr
                 : std::make_shared<Budget>(resources.maxBytes)) {}

void State::initialize(const Program &program) {
  globals = std::vector<Variable>(program.globals.size());
  for (size_t i = 0; i < globals.size(); ++i) {
    const Global &global = program.globals[i];
    if (!global.tableKind.empty())
      globals[i].replace(createTable(global.tableKind, global.attributes));
    else if (global.initial >= 0)
      globals[i].replace(program.constants.at(global.initial));
  }
}

NodeState &State::getNodeState(const std::string &key, bool isSeededStream) {
  std::lock_guard guard(nodesMutex);
  return isSeededStream ? seededStreams[key] : otherNodes[key];
}

State::Positions State::getStreamPositions() {
  std::lock_guard guard(nodesMutex);
  Positions positions;
  for (const auto &[key, stream] : seededStreams)
    positions[key] = stream.position;
  return positions;
}

void State::setStreamPositions(const Positions &positions) {
  std::lock_guard guard(nodesMutex);
  // A stream may belong to a sibling that is not loaded yet. Adding these can
  // fail, so it comes before any change.
  for (const auto &[key, position] : positions)
    seededStreams.try_emplace(key);
  for (auto &[key, stream] : seededStreams) {
    auto found = positions.find(key);
    stream.position = found == positions.end() ? 0 : found->second;
  }
}
