// Writes what TensorFlow Serving loads: a graph, signatures, a saver and an
// init op. The graph only makes the state and calls the library's functions.
//
//   x = Placeholder      w = VarHandleOp
//   call = StatefulPartitionedCall(x, w) {f = the entry's function}
//   y = IdentityN(call:0)

#include "Contents.h"
#include "dv/TensorFlow/Format/SavedModel.h"

#include "llvm/ADT/MapVector.h"

using namespace mlir;
using namespace dv;
using namespace dv::exporter;

void exporter::describeInput(const Port &port, format::Node &node,
                             function_ref<std::string(TypedAttr)> addConstant) {
  node.set_op(port.defaultValue ? "PlaceholderWithDefault" : "Placeholder");
  setAttr(node, "dtype", TypeAttr::get(port.type));
  *(*node.mutable_attr())["shape"].mutable_shape() = exportShape(port.type);
  if (port.defaultValue)
    node.add_input(addConstant(port.defaultValue));
}

/// The node that a port's tensor had, and the tensor's number there. Without
/// such a tensor, the node is `fallback`.
static std::pair<std::string, unsigned>
findOldTensor(const Port &port, const std::string &fallback) {
  constexpr unsigned kMaxNumber = 1 << 12;
  auto [node, suffix] = StringRef(port.tensor).split(':');
  unsigned number = 0;
  bool isValid = suffix.empty() ||
                 (llvm::to_integer(suffix, number, 10) && number < kMaxNumber);
  if (node.empty() || !isValid)
    return {fallback, 0};
  return {node.str(), number};
}

namespace {

class GraphWriter {
public:
  GraphWriter(const Contents &contents, const Library &library,
              format::MetaGraph &meta)
      : contents(contents), library(library), meta(meta) {}

  NodeNames write() {
    // These come first, to get the names that they had. Clients in C++, Java
    // and Go often go by those.
    std::vector<Ends> ends;
    ends.reserve(contents.entries.size());
    for (const Entry &entry : contents.entries)
      ends.push_back(writeSignature(entry));
    writeState();
    for (auto [entry, own] : llvm::zip(contents.entries, ends))
      connect(entry, own);
    writeInitOp();
    writeSaver();
    return handles;
  }

private:
  /// A signature's placeholders, and the nodes that pass its results on.
  struct Ends {
    SmallVector<std::string> inputs;
    /// For each node, the result that each of its tensors is.
    llvm::MapVector<format::Node *, SmallVector<size_t>> outputs;
  };

  format::Node &addNode(StringRef name, StringRef kind,
                        ArrayRef<std::string> inputs = {}) {
    format::Node &node = *meta.mutable_graph_def()->add_node();
    node.set_name(names.take(name));
    node.set_op(kind.str());
    for (const std::string &input : inputs)
      node.add_input(input);
    return node;
  }

  std::string addConstant(StringRef name, TypedAttr value) {
    format::Node &node = addNode(name, "");
    makeConstant(node, value);
    return node.name();
  }

  format::Node &addTyped(StringRef name, StringRef kind, Type type) {
    format::Node &node = addNode(name, kind);
    setAttr(node, "dtype", TypeAttr::get(type));
    *(*node.mutable_attr())["shape"].mutable_shape() = exportShape(type);
    return node;
  }

  std::string addStrings(StringRef name, ArrayRef<std::string> strings,
                         bool scalar = false) {
    format::Node &node = addNode(name, "Const");
    (*node.mutable_attr())["dtype"].set_type(format::DT_STRING);
    format::Tensor &tensor = *(*node.mutable_attr())["value"].mutable_tensor();
    tensor.set_dtype(format::DT_STRING);
    format::Shape *shape = tensor.mutable_tensor_shape();
    if (!scalar)
      shape->add_dim()->set_size(std::ssize(strings));
    for (const std::string &text : strings)
      tensor.add_string_val(text);
    return node.name();
  }

  void writeState() {
    for (VariableOp variable : contents.variables) {
      format::Node &node =
          addTyped(variable.getName(), "VarHandleOp", variable.getType());
      (*node.mutable_attr())["shared_name"].set_s(node.name());
      handles[variable.getSymNameAttr()] = node.name();
    }
    for (VariableOp constant : contents.constants)
      handles[constant.getSymNameAttr()] =
          addConstant(constant.getName(), constant.getInitialAttr());
    for (Table table : contents.tables) {
      format::Node &node = addNode(table.op.getName(), "");
      describeTable(table, node,
                    [&](TypedAttr key) { return addConstant("key", key); });
      handles[table.op.getSymNameAttr()] = node.name();
    }
    for (const auto &[asset, file] : contents.assets)
      writeAsset(asset, file);
  }

  /// A loader feeds the path only to the init op, so a variable keeps it.
  void writeAsset(AssetOp asset, const std::string &file) {
    Type type = getHandleType(asset);
    std::string path = addTyped("asset", "Placeholder", type).name();
    format::Node &holder = addTyped("asset/variable", "VarHandleOp", type);
    (*holder.mutable_attr())["shared_name"].set_s(holder.name());
    format::Node &assign =
        addNode("asset/assign", "AssignVariableOp", {holder.name(), path});
    format::Node &read = addNode("asset/read", "ReadVariableOp", holder.name());
    setAttr(assign, "dtype", TypeAttr::get(type));
    setAttr(read, "dtype", TypeAttr::get(type));
    handles[asset.getSymNameAttr()] = read.name();
    assetPaths[asset.getSymNameAttr()] = path;
    assetWrites.push_back("^" + assign.name());
    format::AssetFile &record = *meta.add_asset_file_def();
    record.mutable_tensor_info()->set_name(path + ":0");
    record.set_filename(file);
  }

  format::Node &addCall(StringRef name, const WrittenFunction &function,
                        SmallVector<std::string> arguments,
                        const Entry &types) {
    for (StringAttr capture : function.captures)
      arguments.push_back(handles[capture]);
    format::Node &call = addNode(name, "StatefulPartitionedCall", arguments);
    setCallee(call, "f", function.name);
    auto getType = [](const Port &port) { return port.type; };
    setTypeList(call, "Tin", llvm::map_to_vector(types.inputs, getType));
    setTypeList(call, "Tout", llvm::map_to_vector(types.outputs, getType));
    for (StringAttr capture : function.captures)
      setTypeList(call, "Tin", library.getCaptureType(capture));
    return call;
  }

  /// Signatures that shared a placeholder still do.
  std::string getPlaceholder(const Entry &entry, const Port &port,
                             ArrayRef<std::string> taken) {
    auto [wanted, number] = findOldTensor(port, entry.key + "_" + port.name);
    auto &[name, first] = placeholders[port.tensor];
    bool isSameInput = first && !port.tensor.empty() &&
                       first->type == port.type &&
                       first->defaultValue == port.defaultValue;
    if (isSameInput && !llvm::is_contained(taken, name))
      return name;
    format::Node &node = addNode(wanted, "");
    describeInput(port, node, [&](TypedAttr value) {
      return addConstant(node.name() + "/default", value);
    });
    name = node.name();
    first = &port;
    return name;
  }

  Ends writeSignature(const Entry &entry) {
    format::Signature &signature = (*meta.mutable_signature_def())[entry.key];
    signature.set_method_name(entry.method);
    auto describe = [](format::TensorInfo &info, const std::string &node,
                       size_t result, Type type) {
      info.set_name(node + ":" + std::to_string(result));
      info.set_dtype(exportDType(type));
      *info.mutable_tensor_shape() = exportShape(type);
    };
    Ends ends;
    for (const Port &port : entry.inputs) {
      ends.inputs.push_back(getPlaceholder(entry, port, ends.inputs));
      describe((*signature.mutable_inputs())[port.name], ends.inputs.back(), 0,
               port.type);
      if (port.defaultValue)
        (*signature.mutable_defaults())[port.name] =
            exportTensor(port.defaultValue);
    }
    llvm::StringMap<format::Node *> nodes;
    for (auto [position, port] : llvm::enumerate(entry.outputs)) {
      auto [wanted, number] = findOldTensor(port, entry.key + "/" + port.name);
      format::Node *&node = nodes[wanted];
      if (!node)
        node = &addNode(wanted, "IdentityN");
      // Any result can fill the numbers that no output has.
      SmallVector<size_t> &results = ends.outputs[node];
      results.resize(std::max<size_t>(results.size(), number + 1), position);
      results[number] = position;
      describe((*signature.mutable_outputs())[port.name], node->name(), number,
               port.type);
    }
    return ends;
  }

  void connect(const Entry &entry, const Ends &ends) {
    std::string call =
        addCall("call", entry.function, ends.inputs, entry).name();
    for (const auto &[node, results] : ends.outputs)
      for (size_t result : results) {
        node->add_input(call + ":" + std::to_string(result));
        setTypeList(*node, "T", entry.outputs[result].type);
      }
  }

  void writeInitOp() {
    for (const auto &[asset, path] : assetPaths)
      handles[asset] = path;
    SmallVector<std::string> last;
    for (const WrittenFunction &initializer : contents.initializers) {
      format::Node &call = addCall("initialize", initializer, {}, {});
      if (!last.empty())
        call.add_input(last[0]);
      last = {"^" + call.name()};
    }
    llvm::append_range(last, assetWrites);
    std::string key = format::kInitSignature.str();
    format::TensorInfo &info =
        (*(*meta.mutable_signature_def())[key].mutable_outputs())[key];
    info.set_name(addNode("init", "NoOp", last).name());
    info.mutable_tensor_shape()->set_unknown_rank(true);
    if (!contents.tables.empty())
      getCollection("table_initializer")
          .mutable_node_list()
          ->add_value(info.name());
  }

  /// TensorFlow 1's own savers and initializers go by the collections.
  format::MetaGraph::Collection &getCollection(const std::string &name) {
    return (*meta.mutable_collection_def())[name];
  }

  /// Adds the nodes that restore a variable from `value`, and that read it.
  void addSaved(VariableOp variable, const std::string &value,
                SmallVectorImpl<std::string> &restores,
                SmallVectorImpl<std::string> &saved) {
    const std::string &handle = handles[variable.getSymNameAttr()];
    format::Node &assign =
        addNode("save/Assign", "AssignVariableOp", {handle, value});
    format::Node &read = addNode("save/Read", "ReadVariableOp", handle);
    setAttr(assign, "dtype", TypeAttr::get(variable.getType()));
    setAttr(read, "dtype", TypeAttr::get(variable.getType()));
    restores.push_back("^" + assign.name());
    saved.push_back(read.name());

    format::VariableRecord record;
    record.set_variable_name(handle + ":0");
    record.set_initializer_name(assign.name());
    record.set_snapshot_name(read.name() + ":0");
    record.set_is_resource(true);
    record.set_trainable(variable.getTrainable());
    getCollection("variables")
        .mutable_bytes_list()
        ->add_value(record.SerializeAsString());
  }

  void addSaved(Table table, const std::string &keys, const std::string &values,
                SmallVectorImpl<std::string> &restores,
                SmallVectorImpl<std::string> &saved) {
    const std::string &handle = handles[table.op.getSymNameAttr()];
    format::Node &import = addNode("save/Import", "", {handle, keys, values});
    format::Node &exported = addNode("save/Export", "", handle);
    makeTableImport(table, import);
    makeTableExport(table, exported);
    restores.push_back("^" + import.name());
    saved.append({exported.name(), exported.name() + ":1"});
  }

  void writeSaver() {
    std::string filename =
        addStrings("save/filename", {"model"}, /*scalar=*/true);
    SmallVector<std::string> keys, restored, saved = {filename};
    SmallVector<Type> types;
    for (VariableOp variable : contents.variables) {
      keys.push_back(getCheckpointKey(keys.size()));
      types.push_back(variable.getType());
    }
    auto mutableTables =
        llvm::make_filter_range(contents.tables, [](const Table &table) {
          return table.keys != nullptr;
        });
    for (const Table &table : mutableTables) {
      keys.append({table.getCheckpointKey() + "-keys",
                   table.getCheckpointKey() + "-values"});
      types.append({table.keys.getType(), table.values.getType()});
    }
    // Neither op takes an empty list.
    if (!keys.empty()) {
      SmallVector<std::string> inputs = {
          filename, addStrings("save/keys", keys),
          addStrings("save/slices", SmallVector<std::string>(keys.size()))};
      format::Node &restore = addNode("save/RestoreV2", "RestoreV2", inputs);
      setTypeList(restore, "dtypes", types);
      size_t next = 0;
      auto takeValue = [&] {
        return restore.name() + ":" + std::to_string(next++);
      };
      for (VariableOp variable : contents.variables)
        addSaved(variable, takeValue(), restored, inputs);
      for (const Table &table : mutableTables) {
        std::string tableKeys = takeValue();
        addSaved(table, tableKeys, takeValue(), restored, inputs);
      }
      format::Node &save = addNode("save/SaveV2", "SaveV2", inputs);
      setTypeList(save, "dtypes", types);
      saved.push_back("^" + save.name());
    }
    format::Node &done = addNode("save/done", "Identity", saved);
    (*done.mutable_attr())["T"].set_type(format::DT_STRING);
    format::MetaGraph::Saver &saver = *meta.mutable_saver_def();
    saver.set_filename_tensor_name(filename + ":0");
    saver.set_save_tensor_name(done.name() + ":0");
    saver.set_restore_op_name(
        addNode("save/restore_all", "NoOp", restored).name());
    saver.set_version(format::MetaGraph::Saver::V2);
  }

  const Contents &contents;
  const Library &library;
  format::MetaGraph &meta;
  Names names;
  NodeNames handles, assetPaths;
  /// By a tensor's old name, its latest placeholder and the port that made it.
  llvm::StringMap<std::pair<std::string, const Port *>> placeholders;
  SmallVector<std::string> assetWrites;
};

} // namespace

NodeNames exporter::writeServingGraph(const Contents &contents,
                                      const Library &library,
                                      format::MetaGraph &meta) {
  return GraphWriter(contents, library, meta).write();
}
