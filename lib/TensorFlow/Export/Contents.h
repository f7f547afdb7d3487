// What a model is written from, and the views of that which TensorFlow loads.

#ifndef DV_LIB_TENSORFLOW_EXPORT_CONTENTS_H
#define DV_LIB_TENSORFLOW_EXPORT_CONTENTS_H

#include "Functions.h"
#include "dv/TensorFlow/Format/checkpoint.pb.h"

namespace dv::exporter {

struct Port {
  std::string name;
  mlir::Type type;
  /// Its tensor's name in the source model, if it had one.
  std::string tensor;
  mlir::TypedAttr defaultValue;
};

struct Entry {
  std::string key, method;
  /// Sorted by name, as Python flattens them.
  std::vector<Port> inputs, outputs;
  WrittenFunction function;
};

struct Table {
  TableOp op;
  /// Its name as an object and as a resource.
  std::string name;
  /// What the checkpoint holds of a mutable table. Null for a static one.
  mlir::TypedAttr keys, values;

  std::string getCheckpointKey() const { return name + "/.ATTRIBUTES/table"; }
};

struct Asset {
  AssetOp op;
  /// Its path within assets/.
  std::string file;
};

struct Contents {
  std::vector<VariableOp> variables;
  /// Each stands for a constant that several functions capture.
  std::vector<VariableOp> constants;
  std::vector<Table> tables;
  std::vector<Asset> assets;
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

/// Fills in the placeholder for an input. `addConstant` gives it its default.
void describeInput(
    const Port &port, format::Node &node,
    llvm::function_ref<std::string(mlir::TypedAttr)> addConstant);

// Tables.cpp

std::vector<Table> listTables(mlir::ModuleOp module);
/// Takes the first contents of the mutable tables out of the initializers.
/// There they would undo what a table had learned whenever the model was
/// loaded.
void moveContentsToCheckpoint(mlir::SymbolTable &symbols,
                              std::vector<Table> &tables);
/// Fills in the node that makes a table. `addConstant` gives it its operands.
void describeTable(
    const Table &table, format::Node &node,
    llvm::function_ref<std::string(mlir::TypedAttr)> addConstant);
/// Fill in the nodes that restore and that save a mutable table.
void makeTableImport(const Table &table, format::Node &node);
void makeTableExport(const Table &table, format::Node &node);

// Folder.cpp

/// The module's assets, and any other that its source lists.
std::vector<Asset> listAssets(mlir::SymbolTable &symbols);
/// Writes the assets, and the other files that the source's folder passes on.
llvm::Error carryFiles(mlir::ModuleOp module, const Contents &contents,
                       const std::string &folder);

/// What TensorFlow Serving loads: a graph, signatures, a saver and an init op.
/// Returns the node that holds each shared constant.
using NodeNames = llvm::DenseMap<mlir::StringAttr, std::string>;
NodeNames writeServingGraph(const Contents &contents, const Library &library,
                            format::MetaGraph &meta);

/// What tf.saved_model.load rebuilds. Returns the checkpoint's copy of it.
format::CheckpointObjects writeObjectGraph(const Contents &contents,
                                           const NodeNames &nodes,
                                           Library &library,
                                           format::ObjectGraph &graph);

/// Moves the only entry and the initializers from the library of `graph` to its
/// top level.
void writeFrozenGraph(const Contents &contents, EntryOp entry,
                      format::Graph &graph);

} // namespace dv::exporter

#endif // DV_LIB_TENSORFLOW_EXPORT_CONTENTS_H
