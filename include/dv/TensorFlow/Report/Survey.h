// What a model holds, in the terms that its users know.

#ifndef DV_TENSORFLOW_REPORT_SURVEY_H
#define DV_TENSORFLOW_REPORT_SURVEY_H

#include "dv/Dialect/DV.h"

#include <map>
#include <set>

namespace dv {

struct Survey {
  explicit Survey(mlir::ModuleOp module);

  struct Port {
    std::string name, type;
  };
  struct Entry {
    std::string key, method;
    std::vector<Port> inputs, outputs;
    /// How many ops there are of each kind.
    std::map<std::string, int64_t> ops;
    /// The kinds that have no rule, and those that are placed on the host.
    std::set<std::string> unsupported, onHost;
  };
  struct Variable {
    std::string name, type, synchronization, aggregation;
    int64_t bytes = 0;
    /// The most times that one function captures it.
    unsigned components = 1;
    bool trainable = false;
    /// Why it cannot be frozen; empty if it can.
    std::string whyState;
  };

  std::vector<Entry> entries;
  std::vector<Variable> variables;
  std::vector<std::string> tables, assets;
  /// How many ops and variables are pinned to each device.
  std::map<std::string, int64_t> devices;
};

/// A tensor type as TensorFlow's users would write it: float32[?, 3].
std::string describeType(mlir::Type type);

/// An op's TensorFlow kind, or else its own name; empty for one that only holds
/// or passes values.
llvm::StringRef getKind(mlir::Operation *op);

/// An entry in Graphviz's language, with host and device ops in two colours.
std::string drawEntry(EntryOp entry);

} // namespace dv

#endif // DV_TENSORFLOW_REPORT_SURVEY_H
