// The state that the simulated driver and the simulated cuBLASLt share.

#ifndef DV_LIB_SIMULATOR_GPU_H
#define DV_LIB_SIMULATOR_GPU_H

#include "Memory.h"
#include "dv/Runtime/CudaBlas.h"
#include "dv/Simulator/Simulator.h"

#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <thread>

namespace dv::rt::cuda::sim {

/// One piece of work. A graph puts it in a stream again at each launch.
struct Node {
  /// For work that has nothing to do until it runs.
  template <typename Run>
  static Node doing(Run run) {
    return {[run](Memory &memory) { return [run, &memory] { run(memory); }; }};
  }

  /// Called as the work joins a stream. Gives what is to run there.
  std::function<std::function<void()>(Memory &)> start;
  /// Whether its memory exists, if the driver checks that.
  std::function<bool(const Memory &)> isValid;
  const CUfunc_st *function = nullptr;
};

struct Capture {
  CaptureMode mode;
  std::thread::id thread;
  bool isVoid = false;
  std::vector<Node> nodes;
};

} // namespace dv::rt::cuda::sim

/// Work runs only when the host waits for it, so a result is not visible
/// before.
struct CUstream_st {
  std::vector<std::function<void()>> queue;
  std::set<const CUfunc_st *> queuedFunctions;
  std::optional<dv::rt::cuda::sim::Capture> capture;
};

struct CUgraph_st {
  std::vector<dv::rt::cuda::sim::Node> nodes;
};
struct CUgraphExec_st {
  std::vector<dv::rt::cuda::sim::Node> nodes;
};
struct cublasLtContext {};

struct CUctx_st {
  int references = 0;
  dv::rt::cuda::sim::Memory memory;
  CUstream_st defaultStream;
  std::set<CUstream_st *> streams;
  std::set<CUmod_st *> modules;
  /// The shared memory that functions have opted in to.
  std::map<CUfunc_st *, unsigned> sharedLimits;
  std::map<CUgraph_st *, std::unique_ptr<CUgraph_st>> graphs;
  std::map<CUgraphExec_st *, std::unique_ptr<CUgraphExec_st>> executables;
  std::map<cublasLtContext *, std::unique_ptr<cublasLtContext>> handles;
};

namespace dv::rt::cuda::sim {

/// What the driver claims to run on. Tests may change it between contexts.
struct Hardware {
  static constexpr int kMaxDevices = 2;

  int driverVersion = 13000;
  int devices = kMaxDevices;
  int chip = 90;
  /// Few, so that small tensors already make kernels stride over the grid.
  int multiprocessors = 1;
  size_t memoryBytes = size_t{16} << 30;
  /// The most that a function may opt in to.
  int sharedBytes = 232'448;
  bool hasBlas = true;
  /// What cuBLASLt's heuristic gives.
  BlasStatus blasStatus = kBlasSuccess;
};

Hardware &getHardware();

/// What contexts still held when they ended. If a process ends without having
/// taken this, it prints it and fails.
std::string takeLeaks();

/// Held during every call.
std::mutex &getMutex();
/// The calling thread's context if it is alive, or else null.
ContextHandle getCurrent();

/// Whether a call that needs a healthy current context may go ahead.
Result checkContext();

/// Runs `body` as such a call.
template <typename Body>
Result inContext(Body body) {
  std::lock_guard lock(getMutex());
  Result result = checkContext();
  return result == kSuccess ? body(*getCurrent()) : result;
}

// Graphs.cpp has these. The first three need the mutex to be held.

/// Adds work to a stream, or to its capture.
Result enqueue(CUctx_st &context, Stream stream, Node node);
/// For a call that allocates or frees. Voids the captures that forbid it.
Result checkNoCapture(CUctx_st &context);
bool isInGraph(const CUctx_st &context, const CUfunc_st &function);

Result beginCapture(Stream stream, CaptureMode mode);
Result endCapture(Stream stream, Graph *graph);
Result destroyGraph(Graph graph);
Result instantiateGraph(GraphExec *executable, Graph graph,
                        unsigned long long flags);
Result launchGraph(GraphExec executable, Stream stream);
Result destroyGraphExec(GraphExec executable);

const Blas &getBlas();

} // namespace dv::rt::cuda::sim

#endif // DV_LIB_SIMULATOR_GPU_H
