// Stream capture and graphs in the simulated driver.
//
// As on an H100: waiting for a capturing stream fails and voids the capture,
// and so does allocating or freeing, unless the mode is relaxed. After that the
// stream refuses all work, and the end of the capture gives no graph.

#include "Gpu.h"

#include <algorithm>

using namespace dv::rt::cuda;
using namespace dv::rt::cuda::sim;

Result sim::checkNoCapture(CUctx_st &context) {
  Result result = kSuccess;
  for (Stream stream : context.streams) {
    std::optional<Capture> &capture = stream->capture;
    if (!capture || capture->mode == kRelaxedCapture)
      continue;
    if (capture->mode == kGlobalCapture ||
        capture->thread == std::this_thread::get_id()) {
      capture->isVoid = true;
      result = kCaptureUnsupported;
    }
  }
  return result;
}

Result sim::enqueue(CUctx_st &context, Stream stream, Node node) {
  if (!context.streams.contains(stream) && stream != getDefaultStream())
    return kInvalidHandle;
  if (node.isValid && !node.isValid(context.memory))
    return kInvalidValue;
  if (stream == getDefaultStream())
    stream = &context.defaultStream;
  if (!stream->capture) {
    stream->queue.push_back(node.start(context.memory));
    stream->queuedFunctions.insert(node.function);
    return kSuccess;
  }
  if (stream->capture->isVoid)
    return kCaptureInvalidated;
  stream->capture->nodes.push_back(std::move(node));
  return kSuccess;
}

Result sim::beginCapture(Stream stream, CaptureMode mode) {
  return inContext([&](CUctx_st &context) {
    if (!context.streams.contains(stream))
      return kInvalidHandle;
    if (mode > kRelaxedCapture)
      return kInvalidValue;
    if (stream->capture)
      return kIllegalState;
    stream->capture = {mode, std::this_thread::get_id()};
    return kSuccess;
  });
}

Result sim::endCapture(Stream stream, Graph *graph) {
  return inContext([&](CUctx_st &context) {
    if (!context.streams.contains(stream))
      return kInvalidHandle;
    if (!stream->capture)
      return kIllegalState;
    Capture capture = std::move(*stream->capture);
    stream->capture.reset();
    *graph = nullptr;
    if (capture.mode != kRelaxedCapture &&
        capture.thread != std::this_thread::get_id())
      return kCaptureWrongThread;
    if (capture.isVoid)
      return kCaptureInvalidated;
    auto made = std::make_unique<CUgraph_st>(std::move(capture.nodes));
    *graph = made.get();
    context.graphs[*graph] = std::move(made);
    return kSuccess;
  });
}

Result sim::destroyGraph(Graph graph) {
  return inContext([&](CUctx_st &context) {
    return context.graphs.erase(graph) ? kSuccess : kInvalidValue;
  });
}

Result sim::instantiateGraph(GraphExec *executable, Graph graph,
                             unsigned long long flags) {
  return inContext([&](CUctx_st &context) {
    if (!context.graphs.contains(graph) || flags != 0)
      return kInvalidValue;
    auto made = std::make_unique<CUgraphExec_st>(graph->nodes);
    *executable = made.get();
    context.executables[*executable] = std::move(made);
    return kSuccess;
  });
}

Result sim::launchGraph(GraphExec executable, Stream stream) {
  return inContext([&](CUctx_st &context) {
    if (!context.executables.contains(executable))
      return kInvalidValue;
    for (const Node &node : executable->nodes) {
      Result result = enqueue(context, stream, node);
      if (result == kInvalidValue) {
        context.memory.report("a graph copies memory that has been freed");
        return kIllegalAddress;
      }
      if (result != kSuccess)
        return result;
    }
    return kSuccess;
  });
}

Result sim::destroyGraphExec(GraphExec executable) {
  return inContext([&](CUctx_st &context) {
    return context.executables.erase(executable) ? kSuccess : kInvalidValue;
  });
}

bool sim::isInGraph(const CUctx_st &context, const CUfunc_st &function) {
  return std::ranges::any_of(context.executables, [&](const auto &entry) {
    return std::ranges::count(entry.second->nodes, &function,
                              &Node::function) != 0;
  });
}
