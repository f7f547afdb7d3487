// A copy of a model's state, apart from the model and from any file.

#ifndef DV_LIB_RUNTIME_EXECUTION_SAVEDSTATE_H
#define DV_LIB_RUNTIME_EXECUTION_SAVEDSTATE_H

#include "Execution/State.h"

namespace dv::rt {

/// Everything is on the host, and goes by name.
struct SavedState {
  struct TableContents {
    Tensor keys, values;
  };

  /// A variable that has no value yet is an unset tensor.
  std::map<std::string, Tensor> variables;
  std::map<std::string, TableContents> tables;
  State::Positions streams;
};

/// The caller holds the state for reading. The result stays as it is after
/// that, since a writer does not update in place what another holds.
SavedState captureState(const Program &program, State &state, Queue &queue);

/// The caller holds the state for writing. Fails with the cause, and changes
/// nothing, unless `saved` fits the program exactly.
void restoreState(const Program &program, State &state, SavedState saved);

// StateFolder.cpp has these two.
void writeState(const Program &program, const SavedState &saved,
                const std::string &folder);
SavedState readState(const std::string &folder);

} // namespace dv::rt

#endif // DV_LIB_RUNTIME_EXECUTION_SAVEDSTATE_H
