// Orders the nodes of a graph, and gives TensorFlow 1 control flow its
// structure.
//
// Switch, Merge and Enter mark a branch or a loop only by which nodes depend on
// them, along control edges too. So this works on the nodes themselves, before
// those edges are dropped.

#ifndef DV_LIB_TENSORFLOW_IMPORT_SCHEDULE_H
#define DV_LIB_TENSORFLOW_IMPORT_SCHEDULE_H

#include "dv/TensorFlow/Format/graph.pb.h"

#include "mlir/IR/Location.h"
#include "llvm/ADT/StringMap.h"

namespace dv::importer {

using Nodes = google::protobuf::RepeatedPtrField<format::Node>;

/// How deep loops and branches may nest, since MLIR recurses on regions.
constexpr int kMaxNesting = 300;

/// The node that an edge such as "^x" or "x:1" comes from.
inline llvm::StringRef getNodeName(llvm::StringRef edge) {
  edge.consume_front("^");
  return edge.split(':').first;
}

/// Which of its node's results an edge of a graph, such as "x:1", names.
inline unsigned getResultNumber(llvm::StringRef edge) {
  unsigned number = 0;
  return edge.split(':').second.getAsInteger(10, number) ? 0 : number;
}

/// A node's kind, with "RefSwitch" and the like taken as their plain forms.
llvm::StringRef getFlowKind(const format::Node &node);

struct Step {
  enum class Kind : uint8_t { Node, Branch, Loop };

  /// A Merge, and the edges that reach it: from the true and the false branch,
  /// or from before the loop and from its body.
  struct Join {
    int merge;
    std::array<std::string, 2> edges;
  };

  Kind kind = Kind::Node;
  /// The node itself, or one to blame.
  int node = 0;
  std::string condition;
  std::vector<Join> joins;
  /// A branch's true and false steps. A loop's condition, its body, and the
  /// Switch and Exit nodes that hand its results on.
  std::array<std::vector<Step>, 3> blocks;
};

struct GraphView {
  const Nodes &nodes;
  const llvm::StringMap<int> &positions;
  llvm::function_ref<bool(llvm::StringRef)> isFed;
  llvm::function_ref<mlir::Location(llvm::StringRef)> locate;
};

/// The steps that `roots` need, in the file's order as far as edges allow.
mlir::FailureOr<std::vector<Step>> schedule(const GraphView &graph,
                                            llvm::ArrayRef<std::string> roots);

} // namespace dv::importer

#endif // DV_LIB_TENSORFLOW_IMPORT_SCHEDULE_H
