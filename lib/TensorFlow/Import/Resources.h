// Finds the variable or the table behind each node that makes a handle.

#ifndef DV_LIB_TENSORFLOW_IMPORT_RESOURCES_H
#define DV_LIB_TENSORFLOW_IMPORT_RESOURCES_H

#include "Attributes.h"
#include "dv/TensorFlow/Format/SavedModel.h"

#include "llvm/ADT/StringSet.h"

namespace dv::importer {

/// What a variable's record says of the strategy that made it.
enum class Distribution : uint8_t {
  /// Nothing. Still, versions before 2.4 leave no mark on a mirrored variable.
  None,
  /// It has a synchronization, as every variable of a strategy does.
  Possible,
  /// The file names each of its components.
  Expanded,
  /// It is a ShardedVariable, whose shards are not replicas.
  Sharded,
};

/// The rows of a ShardedVariable that one of its shards holds.
struct Shard {
  int64_t firstRow, rows;
};

/// Whether a node makes a table that outlives a call. `object` is the resource
/// of the object graph that the node stands for, if there is one.
bool makesTable(const format::Node &node, std::optional<int> object);

/// Adds each to the module when it is first asked for, so that only the weights
/// in use are read.
class Resources {
public:
  Resources(const format::LoadedModel &model, mlir::SymbolTable &symbols);

  /// For a VarHandleOp, VariableV2 or Variable node. Null after a diagnostic.
  VariableOp getVariable(const format::Node &node, mlir::Location loc);
  Distribution getDistribution(VariableOp variable) const;
  /// The component that a VarHandleOp of an expanded save names, or null.
  CaptureAttr findComponent(const format::Node &node,
                            VariableOp variable) const;
  /// The shard that a VarHandleOp stands for, if it does.
  std::optional<Shard> findShard(const format::Node &node,
                                 VariableOp variable) const;

  /// For a node that makes a table. Null after a diagnostic.
  TableOp getTable(const format::Node &node, mlir::Location loc,
                   mlir::ValueRange operands, std::optional<int> object);
  /// The table that a node has made so far, or null.
  TableOp findTable(const format::Node &node) const {
    return tables.lookup(identify(node, findResourceObject(node)));
  }

  /// The resource of the object graph whose handle a top-level node gives.
  std::optional<int> findResourceObject(const format::Node &node) const;
  /// Whether a loader would restore the resource that a node makes.
  bool isInCheckpoint(const format::Node &node,
                      std::optional<int> object) const;

  /// The objects that a top-level call captures, or null if it is no such call.
  const format::ObjectGraph::Binding *
  getBinding(const format::Node &call) const;

  /// Whether a loader would feed this top-level node with an asset's path, or
  /// it is the variable in which TensorFlow 2 keeps that path.
  bool isAsset(const format::Node &node) const {
    return assets.contains(node.name());
  }
  /// Null after a diagnostic.
  AssetOp getAsset(const format::Node &node, mlir::Location loc);

  /// The keys and values that the checkpoint has for the mutable tables so far.
  using TableContents = std::tuple<TableOp, mlir::TypedAttr, mlir::TypedAttr>;
  llvm::ArrayRef<TableContents> getTableContents() const {
    return tableContents;
  }

  /// Whether a variable has this name, even one that no chosen entry uses. Its
  /// name must not depend on the choice, since users go by it.
  bool namesVariable(llvm::StringRef name) const {
    return variableNames.contains(name);
  }

private:
  /// A value in the checkpoint, as RestoreV2 names it.
  struct Source {
    std::string key, part;
  };

  /// What TensorFlow's resource manager would know a node's resource by.
  static std::string identify(const format::Node &node,
                              std::optional<int> object = std::nullopt);

  void findObjects();
  void findRestores();
  void findAssets();
  /// Where the checkpoint has a TensorFlow 1 variable, if it has it.
  std::optional<Source> findSource(const format::Node &node);
  mlir::LogicalResult restoreTable(TableOp table, const format::Node &node,
                                   std::optional<int> object);
  VariableOp getObject(int id, mlir::Location loc);
  mlir::LogicalResult openCheckpoint();
  /// Null after a diagnostic. A part also sets `offsets`.
  mlir::TypedAttr read(const Source &source, mlir::Location loc,
                       std::vector<int64_t> *offsets = nullptr);

  const format::LoadedModel &model;
  mlir::SymbolTable &symbols;
  std::vector<std::string> objectNames;
  llvm::StringSet<> variableNames;
  std::optional<format::CheckpointReader> checkpoint;
  format::CheckpointObjects checkpointObjects;

  // By the name of a top-level node.
  llvm::StringMap<int> objects, resourceObjects;
  llvm::StringMap<Source> restores;
  llvm::StringMap<format::VariableRecord> records;
  llvm::StringMap<std::string> assets;

  llvm::DenseMap<int, VariableOp> variablesByObject;
  llvm::DenseMap<VariableOp, const format::Object::Variable *> savedVariables;
  // By what `identify` gives.
  llvm::StringMap<VariableOp> variables;
  llvm::StringMap<TableOp> tables;
  llvm::StringMap<AssetOp> assetsByFile;
  llvm::SmallVector<TableContents> tableContents;
};

} // namespace dv::importer

#endif // DV_LIB_TENSORFLOW_IMPORT_RESOURCES_H
