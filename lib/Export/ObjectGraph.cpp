// Writes what tf.saved_model.load rebuilds: a root that holds the variables,
// the tables and the signatures.

#include "Contents.h"

using namespace mlir;
using namespace dv;
using namespace dv::exporter;

static void describeSpec(format::Structure &structure, const std::string &name,
                         format::DataType dtype, const format::Shape &shape) {
  format::Structure::TensorSpec &spec = *structure.mutable_tensor_spec_value();
  spec.set_name(name);
  spec.set_dtype(dtype);
  *spec.mutable_shape() = shape;
}

static void describePorts(format::Structure &structure, ArrayRef<Port> ports) {
  auto &fields = *structure.mutable_dict_value()->mutable_fields();
  for (const auto &[name, type] : ports)
    describeSpec(fields[name], name, exportDType(type), exportShape(type));
}

namespace {

class ObjectWriter {
public:
  ObjectWriter(const Contents &contents, Library &library,
               format::ObjectGraph &graph)
      : contents(contents), library(library), graph(graph) {}

  format::CheckpointObjects write() {
    graph.add_nodes();
    stored.add_nodes();
    makeUserObject(kRoot, "_generic_user_object");
    for (auto [position, variable] : llvm::enumerate(contents.variables))
      addVariable(variable, position);
    for (size_t position = 0; TableOp table : contents.tables) {
      format::Node node;
      describeTable(table, position, node);
      ids[table.getSymNameAttr()] =
          addResource("table_" + std::to_string(position++), node);
    }
    for (int position = 0; auto [asset, file] : contents.assets) {
      int id = ids[asset.getSymNameAttr()] =
          addChild(kRoot, "asset_" + std::to_string(position));
      graph.mutable_nodes(id)->mutable_asset()->set_asset_file_def_index(
          position++);
    }
    // The loader runs each resource's _initialize after it has restored the
    // variables. An initializer may fill several tables, so it gets a resource
    // of its own, whose handle nothing uses.
    for (auto [position, initializer] :
         llvm::enumerate(contents.initializers)) {
      format::Node node;
      node.set_op("VarHandleOp");
      (*node.mutable_attr())["dtype"].set_type(format::DT_BOOL);
      (*node.mutable_attr())["shape"].mutable_shape();
      int owner = addResource("initializer_" + std::to_string(position), node);
      addFunction(owner, "_initialize", initializer, {})
          .mutable_output_signature()
          ->mutable_tuple_value();
    }
    int signatures = addChild(kRoot, "signatures");
    makeUserObject(signatures, "signature_map");
    for (const Entry &entry : contents.entries)
      describePorts(
          *addFunction(signatures, entry.key, entry.function, entry.inputs)
               .mutable_output_signature(),
          entry.outputs);
    return stored;
  }

private:
  static constexpr int kRoot = 0;

  int addChild(int parent, const std::string &name) {
    format::ObjectRef child;
    child.set_node_id(graph.nodes_size());
    child.set_local_name(name);
    *graph.mutable_nodes(parent)->add_children() = child;
    *stored.mutable_nodes(parent)->add_children() = child;
    graph.add_nodes();
    stored.add_nodes();
    return child.node_id();
  }

  void makeUserObject(int id, const char *identifier) {
    format::Object::User &object =
        *graph.mutable_nodes(id)->mutable_user_object();
    object.set_identifier(identifier);
    object.mutable_version()->set_producer(1);
    object.mutable_version()->set_min_consumer(1);
  }

  void addVariable(VariableOp variable, size_t position) {
    int id = ids[variable.getSymNameAttr()] =
        addChild(kRoot, getVariableName(position));
    format::Object::Variable &saved =
        *graph.mutable_nodes(id)->mutable_variable();
    saved.set_name(Names().take(variable.getName()));
    saved.set_dtype(exportDType(variable.getType()));
    *saved.mutable_shape() = exportShape(variable.getType());
    saved.set_trainable(variable.getTrainable());
    // The policy matters again if the model is loaded under a strategy.
    if (variable.isOnRead())
      saved.set_synchronization(format::VARIABLE_SYNCHRONIZATION_ON_READ);
    saved.set_aggregation(
        static_cast<format::Aggregation>(variable.getAggregation()));
    auto &value = *stored.mutable_nodes(id)->add_attributes();
    value.set_name("VARIABLE_VALUE");
    value.set_checkpoint_key(getCheckpointKey(position));
  }

  /// `maker` is the node that gives the resource's handle.
  int addResource(const std::string &name, format::Node maker) {
    int id = addChild(kRoot, name);
    graph.mutable_nodes(id)->mutable_resource();
    format::Function &creator = library.create("create");
    maker.set_name("handle");
    (*creator.mutable_ret())["output"] = maker.op() == "VarHandleOp"
                                             ? "handle:resource:0"
                                             : "handle:table_handle:0";
    *creator.add_node_def() = std::move(maker);
    creator.mutable_signature()->set_is_stateful(true);
    format::OpDef::Arg &result = *creator.mutable_signature()->add_output_arg();
    result.set_name("output");
    result.set_type(format::DT_RESOURCE);
    describeSpec(
        *addFunction(id, "_create_resource", {creator.signature().name()}, {})
             .mutable_output_signature(),
        "handle", format::DT_RESOURCE, {});
    return id;
  }

  /// The caller describes the results.
  format::ObjectGraph::Binding &addFunction(int parent, const std::string &name,
                                            const WrittenFunction &function,
                                            ArrayRef<Port> inputs) {
    auto &object = *graph.mutable_nodes(addChild(parent, name))
                        ->mutable_bare_concrete_function();
    object.set_concrete_function_name(function.name);
    for (const Port &input : inputs)
      object.add_argument_keywords(input.name);
    // As in TensorFlow, a lone input need not be named.
    object.set_allowed_positional_arguments(inputs.size() == 1);

    format::ObjectGraph::Binding &binding =
        (*graph.mutable_concrete_functions())[function.name];
    for (StringAttr capture : function.captures)
      binding.add_bound_inputs(ids[capture]);
    auto &arguments =
        *binding.mutable_canonicalized_input_signature()->mutable_tuple_value();
    arguments.add_values()->mutable_tuple_value();
    describePorts(*arguments.add_values(), inputs);
    return binding;
  }

  const Contents &contents;
  Library &library;
  format::ObjectGraph &graph;
  format::CheckpointObjects stored;
  DenseMap<StringAttr, int> ids;
};

} // namespace

format::CheckpointObjects
exporter::writeObjectGraph(const Contents &contents, Library &library,
                           format::ObjectGraph &graph) {
  return ObjectWriter(contents, library, graph).write();
}
