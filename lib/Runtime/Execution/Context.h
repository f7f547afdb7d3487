// The interpreter of programs, with all that is private to one call.

#ifndef DV_LIB_RUNTIME_EXECUTION_CONTEXT_H
#define DV_LIB_RUNTIME_EXECUTION_CONTEXT_H

#include "Execution/Arena.h"
#include "Execution/LoadedProgram.h"

#include <unordered_map>

namespace dv::rt {

using Clock = CallOptions::Clock;
using StepTimes = std::unordered_map<const Instruction *, StepTime>;

inline double getSecondsSince(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

/// Runs one call at a time. Its vectors keep their memory between calls.
class Context {
public:
  Context(const LoadedProgram &loaded, State &state);

  /// The caller holds the state's lock. `inputs` may be a view of `outputs`.
  /// Adds to `times`, if it is given.
  void run(const Routine &routine, std::span<const Tensor> inputs,
           std::vector<Tensor> &outputs, const CallOptions &callOptions,
           StepTimes *times);

  Queue &getQueue() { return *queue; }
  Arena &getArena() { return arena; }

private:
  struct Register {
    Tensor tensor;
    int64_t index = 0;
  };

  /// What one Call instruction keeps here.
  struct CallSite {
    std::any cache;
    std::vector<Tensor> inputs, results;
    std::vector<int64_t> indices;
  };

  void takeInputs(const Routine &routine, std::span<const Tensor> inputs);
  /// Starts the copies that bring each output to where the caller wants it.
  void placeOutputs(std::vector<Tensor> &outputs);
  void collectOutputs(const Block &body, std::vector<Tensor> &outputs);
  /// Lets go of every tensor, after a failure.
  void abandon();

  void execute(const StepBlock &block);
  void execute(const Step &step);
  void executeTimed(const Step &step);
  void release(std::span<const uint32_t> numbers);
  /// Sets all of `to` at once, since a loop may permute its values. Releasing
  /// the sources is what lets the next iteration update a tensor in place.
  void move(std::span<const uint32_t> from, std::span<const uint32_t> to,
            std::span<const uint32_t> releases);
  void loop(const Step &step);
  [[noreturn]] void failRequirement(const Instruction &op) const;

  bool isScratch(int64_t global) const;
  Variable &getVariable(int64_t global);
  void load(const Instruction &op);
  void store(const Step &step);
  /// Whether the step may overwrite the elements of its dying input. If they
  /// are a variable's, that counts as the start of the write.
  bool claimDyingInput(const Step &step);

  /// Sets `shape` from the result's type and the last indices.
  void computeResultShape(const Instruction &op);
  void call(const Step &step);
  void reshape(const Instruction &op);
  void pack(const Instruction &op);
  void callBuiltin(const Step &step);

  void launch(const Step &step);
  /// Returns false if the kernel has to do the work.
  bool multiply(const Instruction &op, const Step::Matmul &matmul);
  void allocateResults(const Instruction &op);
  void prepareDestination(const Step &step, const Kernel &kernel);
  void packArguments(const Instruction &op);

  const LoadedProgram &loaded;
  const Program &program;
  State &state;
  std::unique_ptr<Queue> queue;
  Arena arena;
  std::vector<Register> registers, moving;
  /// As in `Program::globals`, of which only the scratch variables are here.
  std::vector<Variable> scratch;
  std::vector<CallSite> callSites;
  Shape shape;
  std::vector<uint64_t> arguments;
  /// A library call's right operand.
  Tensor matrices;

  // Of the current call.
  const CallOptions *options = nullptr;
  StateAccess access = StateAccess::Read;
  Clock::time_point started;
  bool hasWritten = false;
  StepTimes *stepTimes = nullptr;
};

} // namespace dv::rt

#endif // DV_LIB_RUNTIME_EXECUTION_CONTEXT_H
