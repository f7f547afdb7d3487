// Writes the object graph, from which tf.saved_model.load rebuilds a model:
//
//   root
//     variable_0, constant_0, asset_0, ...
//     table_0           _create_resource, and functions to save and restore
//     initializer_0     _create_resource, _initialize
//     signatures        a concrete function for each entry

#include "Contents.h"

#include "mlir/IR/TypeUtilities.h"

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
  for (const Port &port : ports)
    describeSpec(fields[port.name], port.name, exportDType(port.type),
                 exportShape(port.type));
}

namespace {

/// Writes one of the small functions by which Python manages a resource.
class Method {
public:
  Method(Library &library, StringRef name) : function(library.create(name)) {
    function.mutable_signature()->set_is_stateful(true);
  }

  std::string addArgument(const std::string &name, format::DataType dtype) {
    format::OpDef::Arg &argument =
        *function.mutable_signature()->add_input_arg();
    argument.set_name(names.take(name));
    argument.set_type(dtype);
    return argument.name();
  }

  format::Node &addNode(ArrayRef<std::string> inputs = {}) {
    format::Node &node = *function.add_node_def();
    node.set_name(names.take("node"));
    node.mutable_input()->Add(inputs.begin(), inputs.end());
    return node;
  }

  std::string addConstant(TypedAttr value) {
    format::Node &node = addNode();
    makeConstant(node, value);
    return node.name() + ":output:0";
  }

  void addResult(const std::string &tensor, format::DataType dtype) {
    format::OpDef::Arg &result =
        *function.mutable_signature()->add_output_arg();
    result.set_name(names.take("output"));
    result.set_type(dtype);
    (*function.mutable_ret())[result.name()] = tensor;
  }

  void addEffect(const format::Node &node) {
    function.mutable_signature()->add_control_output(node.name());
    (*function.mutable_control_ret())[node.name()] = node.name();
  }

  const std::string &getName() const { return function.signature().name(); }

private:
  format::Function &function;
  Names names;
};

class ObjectWriter {
public:
  ObjectWriter(const Contents &contents, const NodeNames &nodes,
               Library &library, format::ObjectGraph &graph)
      : contents(contents), nodes(nodes), library(library), graph(graph) {}

  format::CheckpointObjects write() {
    graph.add_nodes();
    stored.add_nodes();
    makeUserObject(kRoot, "_generic_user_object");
    for (auto [position, variable] : llvm::enumerate(contents.variables))
      addVariable(variable, position);
    for (int position = 0; VariableOp constant : contents.constants) {
      int id = addChild(kRoot, "constant_" + std::to_string(position++));
      ids[constant.getSymNameAttr()] = id;
      graph.mutable_nodes(id)->mutable_constant()->set_operation(
          nodes.at(constant.getSymNameAttr()));
    }
    for (const Table &table : contents.tables)
      addTable(table);
    for (int position = 0; auto [asset, file] : contents.assets) {
      int id = addChild(kRoot, "asset_" + std::to_string(position));
      ids[asset.getSymNameAttr()] = id;
      graph.mutable_nodes(id)->mutable_asset()->set_asset_file_def_index(
          position++);
    }
    // The loader runs each resource's _initialize after it has restored the
    // variables. An initializer may fill several tables, so it gets a resource
    // of its own, whose handle nothing uses.
    for (auto [position, initializer] :
         llvm::enumerate(contents.initializers)) {
      Method creator(library, "create");
      format::Node &node = creator.addNode();
      node.set_op("VarHandleOp");
      (*node.mutable_attr())["dtype"].set_type(format::DT_BOOL);
      (*node.mutable_attr())["shape"].mutable_shape();
      creator.addResult(node.name() + ":resource:0", format::DT_RESOURCE);
      int owner =
          addResource("initializer_" + std::to_string(position), creator);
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
    int id = addChild(kRoot, getVariableName(position));
    ids[variable.getSymNameAttr()] = id;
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

  int addResource(const std::string &name, const Method &creator) {
    int id = addChild(kRoot, name);
    graph.mutable_nodes(id)->mutable_resource();
    describeSpec(*addFunction(id, "_create_resource", {creator.getName()}, {})
                      .mutable_output_signature(),
                 "handle", format::DT_RESOURCE, {});
    return id;
  }

  void addTable(Table table) {
    Method creator(library, "create");
    format::Node &node = creator.addNode();
    describeTable(table, node,
                  [&](TypedAttr key) { return creator.addConstant(key); });
    const char *result =
        node.op() == "SentencepieceOp" ? ":handle:0" : ":table_handle:0";
    creator.addResult(node.name() + result, format::DT_RESOURCE);
    int id = addResource(table.name, creator);
    ids[table.op.getSymNameAttr()] = id;
    if (!table.keys)
      return;
    auto &value = *stored.mutable_nodes(id)->add_attributes();
    value.set_name("table");
    value.set_checkpoint_key(table.getCheckpointKey());
    format::Object::Saveable saveable;
    saveable.set_save_function(addTableSaver(table));
    saveable.set_restore_function(addTableRestorer(table));
    (*graph.mutable_nodes(id)->mutable_saveable_objects())["table"] = saveable;
  }

  /// From a key in the checkpoint to the name, the slice and the tensor of each
  /// thing to save.
  int addTableSaver(Table table) {
    MLIRContext *context = table.op.getContext();
    Type text = RankedTensorType::get({}, StringType::get(context));
    Method saver(library, "save_table");
    auto addText = [&](StringRef value) {
      return saver.addConstant(
          DenseStringElementsAttr::get(cast<ShapedType>(text), value));
    };
    std::string key = saver.addArgument("checkpoint_key", format::DT_STRING);
    format::Node &exported =
        saver.addNode(saver.addArgument("table", format::DT_RESOURCE));
    makeTableExport(table, exported);

    format::Structure results;
    for (auto [part, value] :
         {std::pair("keys", table.keys), std::pair("values", table.values)}) {
      format::Node &name =
          saver.addNode({key, addText(std::string("-") + part)});
      name.set_op("Add");
      setAttr(name, "T", TypeAttr::get(text));
      Type tensor =
          UnrankedTensorType::get(getElementTypeOrSelf(value.getType()));
      saver.addResult(name.name() + ":z:0", format::DT_STRING);
      saver.addResult(addText(""), format::DT_STRING);
      saver.addResult(exported.name() + ":" + part + ":0", exportDType(tensor));
      describePorts(*results.mutable_list_value()->add_values(),
                    {{"name", text}, {"slice_spec", text}, {"tensor", tensor}});
    }
    return addMethod(table, saver, {{"checkpoint_key", text}}, results);
  }

  int addTableRestorer(Table table) {
    auto makePort = [](const char *name, TypedAttr value) {
      return Port{
          name, UnrankedTensorType::get(getElementTypeOrSelf(value.getType()))};
    };
    Port keys = makePort("keys", table.keys),
         values = makePort("values", table.values);
    Method restorer(library, "restore_table");
    restorer.addArgument(keys.name, exportDType(keys.type));
    restorer.addArgument(values.name, exportDType(values.type));
    format::Node &import =
        restorer.addNode({restorer.addArgument("table", format::DT_RESOURCE),
                          keys.name, values.name});
    makeTableImport(table, import);
    restorer.addEffect(import);
    // In a graph, Python needs a tensor by which to run the function.
    std::string done = restorer.addConstant(DenseElementsAttr::get(
        RankedTensorType::get({}, IntegerType::get(table.op.getContext(), 32)),
        1));
    restorer.addResult(done, format::DT_INT32);
    format::Structure result;
    describeSpec(result, "done", format::DT_INT32, {});
    return addMethod(table, restorer, {keys, values}, result);
  }

  /// A function that captures a table, takes positional arguments, and is no
  /// object's child.
  int addMethod(Table table, const Method &method, ArrayRef<Port> inputs,
                const format::Structure &results) {
    int id = graph.nodes_size();
    auto &object = *graph.add_nodes()->mutable_bare_concrete_function();
    stored.add_nodes();
    object.set_concrete_function_name(method.getName());
    object.set_allowed_positional_arguments(std::ssize(inputs));
    format::ObjectGraph::Binding &binding =
        (*graph.mutable_concrete_functions())[method.getName()];
    binding.add_bound_inputs(ids[table.op.getSymNameAttr()]);
    *binding.mutable_output_signature() = results;
    auto &arguments =
        *binding.mutable_canonicalized_input_signature()->mutable_tuple_value();
    auto &positional = *arguments.add_values()->mutable_tuple_value();
    arguments.add_values()->mutable_dict_value();
    for (const Port &input : inputs) {
      object.add_argument_keywords(input.name);
      describeSpec(*positional.add_values(), input.name,
                   exportDType(input.type), exportShape(input.type));
    }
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
    object.set_allowed_positional_arguments(inputs.size() == 1 ? 1 : 0);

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
  const NodeNames &nodes;
  Library &library;
  format::ObjectGraph &graph;
  format::CheckpointObjects stored;
  DenseMap<StringAttr, int> ids;
};

} // namespace

format::CheckpointObjects
exporter::writeObjectGraph(const Contents &contents, const NodeNames &nodes,
                           Library &library, format::ObjectGraph &graph) {
  return ObjectWriter(contents, nodes, library, graph).write();
}
