// The interpreter of plans.

#ifndef DV_LIB_RUNTIME_INTERPRETER_H
#define DV_LIB_RUNTIME_INTERPRETER_H

#include "Device.h"
#include "dv/Runtime/Budget.h"

#include <chrono>
#include <mutex>
#include <unordered_map>

namespace dv::rt {

using Clock = std::chrono::steady_clock;
using StepTimes = std::unordered_map<const Instruction *, StepTime>;

inline double getSecondsSince(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

class Interpreter {
public:
  Interpreter(Program loaded, Resources resources, const Interpreter *sibling);
  /// Adds to `times`, if it is given.
  std::vector<Tensor> run(const Function &function, std::vector<Tensor> inputs,
                          StepTimes *times = nullptr);
  std::optional<DeviceCounts> getDeviceCounts() const;

  const Program program;

private:
  struct Register {
    Tensor tensor;
    int64_t index = 0;
  };

  /// What an instruction works out on its first run.
  struct Prepared {
    Builtin builtin = nullptr;
    bool isReshape = false;
    /// It handles a list's items without looking at their elements.
    bool onlyMovesItems = false;
    std::any cache;
  };

  /// What the instances of one model share.
  struct State {
    std::mutex mutex;
    std::vector<Tensor> globals;
    std::shared_ptr<Budget> budget;
  };

  void execute(const Block &block);
  void release(std::span<const uint32_t> numbers);
  void executeTimed(const Instruction &op, const Instruction *next);
  void execute(const Instruction &op, const Instruction *next);
  const Tensor &load(const Instruction &op);
  void loop(const Instruction &op);
  /// Whether `op` holds the last use of its first input's elements. A variable
  /// does not count as a use if the next instruction replaces its value.
  bool mayOverwrite(const Instruction &op, const Instruction *next) const;
  void call(const Instruction &op, const Instruction *next);
  /// In the memory of the shape that the result's register had last.
  Shape takeResultShape(const Instruction &op);
  void launch(const Instruction &op);
  /// Sets all of `to` at once, since a loop may permute its values. Letting go
  /// of the sources is what lets the next turn update a list in place.
  void move(std::span<const uint32_t> from, std::span<const uint32_t> to,
            std::span<const uint32_t> releases);
  std::vector<Tensor> getTensors(const Registers &numbers) const;
  std::vector<int64_t> getIndices(const Registers &numbers) const;

  // Declared before every tensor that it may have allocated.
  std::unique_ptr<Device> device;
  std::shared_ptr<State> state;
  std::vector<Tensor> &globals;
  double timeout;
  Clock::time_point started;
  std::vector<Register> registers, moving;
  StepTimes *stepTimes = nullptr;
  std::vector<uint64_t> arguments;
  std::unordered_map<const Instruction *, Prepared> prepared;
};

} // namespace dv::rt

#endif // DV_LIB_RUNTIME_INTERPRETER_H
