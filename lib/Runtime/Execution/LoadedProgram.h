// A program with its code loaded and its names resolved. It never changes, so
// every call shares it.

#ifndef DV_LIB_RUNTIME_EXECUTION_LOADEDPROGRAM_H
#define DV_LIB_RUNTIME_EXECUTION_LOADEDPROGRAM_H

#include "Execution/State.h"

namespace dv::rt {

inline bool isLaunch(const Instruction &op) {
  return op.opcode == Opcode::Launch || op.opcode == Opcode::LibraryCall;
}

struct Step;

struct StepBlock {
  const Block *source = nullptr;
  std::vector<Step> steps;
};

/// An instruction, with what can be worked out before it runs.
struct Step {
  /// The attributes of a LibraryCall of "matmul".
  struct Matmul {
    uint32_t lhsRegister, rhsRegister;
    std::optional<uint32_t> biasRegister;
    bool transposeLhs, transposeRhs, isRhsInPanels;
  };

  const Instruction *op = nullptr;
  /// Null for a Call of a builtin that this runtime lacks.
  const BuiltinInfo *builtin = nullptr;
  NodeState *nodeState = nullptr;
  /// A Call's number among those of the program.
  uint32_t callNumber = 0;
  /// Leaving its blocks aside.
  bool writesState = false;
  /// A Download whose result the host does not read, but only returns.
  bool isOnlyReturned = false;
  /// The register of the input that it could update in place, if this is the
  /// register's last use and its only one here.
  std::optional<uint32_t> dyingInput;
  /// The global that the next instruction sets to this one's result.
  std::optional<int64_t> replacedGlobal;
  std::optional<Matmul> matmul;
  std::vector<StepBlock> blocks;
};

/// An entry or an initializer.
struct Routine {
  StateAccess access = StateAccess::Write;
  StepBlock body;
  /// By input, whether the host reads its elements.
  std::vector<bool> isInputRead;
};

class LoadedProgram {
public:
  /// Adds to `state` the nodes that keep some.
  LoadedProgram(Program source, const Resources &resources, State &state,
                const LoadedProgram *sibling);

  /// Fails unless `entry` is one of this program's.
  const Routine &getRoutine(const Function &entry) const;

  const Program program;
  const double loopTimeoutSeconds;
  std::unique_ptr<Device> device;
  std::vector<Routine> initializers, entries;
  /// What a context needs to run any of them.
  uint32_t registerCount = 0, slotCount = 0, callCount = 0;
  std::vector<size_t> scratchGlobals;
};

} // namespace dv::rt

#endif // DV_LIB_RUNTIME_EXECUTION_LOADEDPROGRAM_H
