// Works out where TensorFlow was when it traced each node of a function.

#ifndef DV_LIB_TENSORFLOW_IMPORT_TRACING_H
#define DV_LIB_TENSORFLOW_IMPORT_TRACING_H

#include "dv/Dialect/DV.h"
#include "dv/TensorFlow/Format/SavedModel.h"

#include <set>

namespace dv::importer {

/// As a TracedAttr.
struct Traced {
  TraceKind kind = TraceKind::Across;
  unsigned index = 0;
  bool unsure = false;

  bool isOutside() const { return kind == TraceKind::Across; }
};

/// Who uses a parameter of a function, there or in the functions that it calls.
struct ParameterUse {
  std::set<unsigned> replicas, updates;
  bool isUsedOutside = false;
};

struct FunctionTrace {
  std::vector<Traced> nodes;
  std::vector<ParameterUse> parameters;
  /// How many replicas the function or its callees show; 1 if none do.
  unsigned replicas = 1;
};

class Tracing {
public:
  explicit Tracing(const llvm::StringMap<const format::Function *> &functions)
      : functions(functions) {}

  const FunctionTrace &get(const format::Function &function, int depth = 0);

  /// The most replicas that any function of the file shows.
  unsigned countReplicas();
  /// The replica, other than the first, whose device `device` names.
  std::optional<unsigned> findReplicaOn(llvm::StringRef device);

private:
  void addParameterUses(const format::Function &function, FunctionTrace &trace,
                        int depth);
  void surveyFile();

  const llvm::StringMap<const format::Function *> &functions;
  std::map<const format::Function *, FunctionTrace> traces;
  /// By a short name such as "cpu:1". Filled when it is first needed.
  std::optional<llvm::StringMap<unsigned>> replicaDevices;
  unsigned mostReplicas = 1;
};

/// Which component each of a variable's captures is, given who uses them.
/// Captures are in order of first use, which is not always that of the
/// replicas.
llvm::SmallVector<unsigned>
numberCaptures(llvm::ArrayRef<const ParameterUse *> uses);

} // namespace dv::importer

#endif // DV_LIB_TENSORFLOW_IMPORT_TRACING_H
