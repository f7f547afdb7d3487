// Writes what TensorFlow Serving loads: a graph, signatures, a saver and an
// init op. The graph only makes the state and calls the library's functions.

#include "Contents.h"
#include "dv/Format/SavedModel.h"

using namespace mlir;
using namespace dv;
using namespace dv::exporter;

void exporter::describeTable(TableOp table, size_t position,
                             format::Node &node) {
  node.set_op(table.getKind().str());
  for (NamedAttribute option : table.getOptions())
    setAttr(node, option.getName(), option.getValue());
  (*node.mutable_attr())["shared_name"].set_s("table_" +
                                              std::to_string(position));
}

namespace {

class GraphWriter {
public:
  GraphWriter(const Contents &contents, format::MetaGraph &meta)
      : contents(contents), meta(meta) {}

  void write() {
    writeState();
    for (const Entry &entry : contents.entries)
      writeSignature(entry);
    writeInitOp();
    writeSaver();
  }

private:
  format::Node &addNode(StringRef name, StringRef kind,
                        ArrayRef<std::string> inputs = {}) {
    format::Node &node = *meta.mutable_graph_def()->add_node();
    node.set_name(names.take(name));
    node.set_op(kind.str());
    for (const std::string &input : inputs)
      node.add_input(input);
    return node;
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
    if (format::Shape *shape = tensor.mutable_tensor_shape(); !scalar)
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
    for (size_t position = 0; TableOp table : contents.tables) {
      format::Node &node = addNode(table.getName(), "");
      describeTable(table, position++, node);
      handles[table.getSymNameAttr()] = node.name();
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
    auto &attributes = *call.mutable_attr();
    attributes["f"].mutable_func()->set_name(function.name);
    auto getType = [](const Port &port) { return port.type; };
    setTypeList(call, "Tin", llvm::map_to_vector(types.inputs, getType));
    setTypeList(call, "Tout", llvm::map_to_vector(types.outputs, getType));
    for (StringAttr capture : function.captures)
      attributes["Tin"].mutable_list()->add_type(assetPaths.contains(capture)
                                                     ? format::DT_STRING
                                                     : format::DT_RESOURCE);
    return call;
  }

  void writeSignature(const Entry &entry) {
    format::Signature &signature = (*meta.mutable_signature_def())[entry.key];
    signature.set_method_name(entry.method);
    auto describe = [](format::TensorInfo &info, const std::string &node,
                       size_t result, Type type) {
      info.set_name(node + ":" + std::to_string(result));
      info.set_dtype(exportDType(type));
      *info.mutable_tensor_shape() = exportShape(type);
    };
    SmallVector<std::string> arguments;
    for (const auto &[name, type] : entry.inputs) {
      arguments.push_back(
          addTyped((entry.key + "_").append(name), "Placeholder", type).name());
      describe((*signature.mutable_inputs())[name], arguments.back(), 0, type);
    }
    format::Node &call =
        addCall("StatefulPartitionedCall", entry.function, arguments, entry);
    for (auto [position, port] : llvm::enumerate(entry.outputs))
      describe((*signature.mutable_outputs())[port.name], call.name(), position,
               port.type);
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
    // Neither op takes an empty list.
    if (!keys.empty()) {
      SmallVector<std::string> inputs = {
          filename, addStrings("save/keys", keys),
          addStrings("save/slices", SmallVector<std::string>(keys.size()))};
      format::Node &restore = addNode("save/RestoreV2", "RestoreV2", inputs);
      setTypeList(restore, "dtypes", types);
      for (VariableOp variable : contents.variables) {
        const std::string &handle = handles[variable.getSymNameAttr()];
        std::string value =
            restore.name() + ":" + std::to_string(restored.size());
        format::Node &assign =
            addNode("save/Assign", "AssignVariableOp", {handle, value});
        format::Node &read = addNode("save/Read", "ReadVariableOp", handle);
        setAttr(assign, "dtype", TypeAttr::get(variable.getType()));
        setAttr(read, "dtype", TypeAttr::get(variable.getType()));
        restored.push_back("^" + assign.name());
        inputs.push_back(read.name());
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
  format::MetaGraph &meta;
  Names names;
  DenseMap<StringAttr, std::string> handles, assetPaths;
  SmallVector<std::string> assetWrites;
};

} // namespace

void exporter::writeServingGraph(const Contents &contents,
                                 format::MetaGraph &meta) {
  GraphWriter(contents, meta).write();
}
