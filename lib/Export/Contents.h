// What a SavedModel is written from, and its two views of that.

#ifndef DV_LIB_EXPORT_CONTENTS_H
#define DV_LIB_EXPORT_CONTENTS_H

#include "Functions.h"
#include "dv/Format/checkpoint.pb.h"

namespace dv::exporter {

struct Port {
  std::string name;
  mlir::Type type;
};

struct Entry {
  std::string key, method;
  /// Sorted by name, as Python flattens them.
  std::vector<Port> inputs, outputs;
  WrittenFunction function;
};

struct Contents {
  std::vector<VariableOp> variables;
  std::vector<TableOp> tables;
  /// Each with its file name in assets/.
  std::vector<std::pair<AssetOp, std::string>> assets;
  std::vector<Entry> entries;
  std::vector<WrittenFunction> initializers;
};

/// The name of a variable's object, and its key in the checkpoint.
inline std::string getVariableName(size_t position) {
  return "variable_" + std::to_string(position);
}
inline std::string getCheckpointKey(size_t position) {
  return getVariableName(position) + "/.ATTRIBUTES/VARIABLE_VALUE";
}

/// Fills in the node that makes table number `position`.
void describeTable(TableOp table, size_t position, format::Node &node);

/// What TensorFlow Serving loads: a graph, signatures, a saver and an init op.
void writeServingGraph(const Contents &contents, format::MetaGraph &meta);

/// What tf.saved_model.load rebuilds. Returns the checkpoint's copy of it.
format::CheckpointObjects writeObjectGraph(const Contents &contents,
                                           Library &library,
                                           format::ObjectGraph &graph);

} // namespace dv::exporter

#endif // DV_LIB_EXPORT_CONTENTS_H
