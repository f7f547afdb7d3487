// Writes an entry as a flat graph, for tools that do not follow calls. It has
// been written as a function first, so only names and edges change:
//
//                                      x = Placeholder
//   Neg = Neg(input_0)           =>    Neg = Neg(x)
//   Identity = Identity(Neg:y:0)       y = Identity(Neg)

#include "Contents.h"

#include "dv/TensorFlow/Export/Tensors.h"

using namespace mlir;
using namespace dv;
using namespace dv::exporter;

GraphPorts::GraphPorts(EntryOp entry) {
  Names names;
  auto nameAll = [&](ArrayAttr keys, std::vector<std::string> &nodes) {
    for (StringRef key : keys.getAsValueRange<StringAttr>()) {
      key.consume_back(":0");
      nodes.push_back(names.take(key));
    }
  };
  nameAll(entry.getInputs(), inputs);
  nameAll(entry.getOutputs(), outputs);
}

namespace {

class FrozenGraphWriter {
public:
  FrozenGraphWriter(const Contents &contents, format::Graph &graph)
      : contents(contents), graph(graph) {}

  void write(EntryOp op) {
    const Entry &entry = contents.entries[0];
    GraphPorts ports(op);
    std::vector<std::string> inputs =
        reserve(op.getInputs(), ports.inputs, entry.inputs);
    std::vector<std::string> outputs =
        reserve(op.getOutputs(), ports.outputs, entry.outputs);
    std::string init = names.take("init_all_tables");
    for (auto [name, port] : llvm::zip(inputs, entry.inputs))
      addInput(name, port);
    writeCaptures();
    inlineFunction(entry.function, inputs, outputs);

    std::vector<std::string> effects;
    for (const WrittenFunction &initializer : contents.initializers)
      llvm::append_range(effects, inlineFunction(initializer, {}, {}));
    if (!effects.empty())
      addNode(init, "NoOp")
          .mutable_input()
          ->Add(effects.begin(), effects.end());
  }

private:
  /// The nodes for `sorted`, given those for `keys`.
  std::vector<std::string> reserve(ArrayAttr keys, ArrayRef<std::string> nodes,
                                   ArrayRef<Port> sorted) {
    llvm::StringMap<std::string> byKey;
    for (auto [key, node] :
         llvm::zip(keys.getAsValueRange<StringAttr>(), nodes))
      byKey[key] = names.take(node);
    std::vector<std::string> reserved;
    for (const Port &port : sorted)
      reserved.push_back(byKey[port.name]);
    return reserved;
  }

  format::Node &addNode(const std::string &name, const std::string &kind) {
    format::Node &node = *graph.add_node();
    node.set_name(name);
    node.set_op(kind);
    return node;
  }

  std::string addConstant(StringRef name, TypedAttr value) {
    format::Node &node = addNode(names.take(name), "");
    makeConstant(node, value);
    return node.name();
  }

  void addInput(const std::string &name, const Port &port) {
    describeInput(port, addNode(name, ""), [&](TypedAttr value) {
      return addConstant(name + "/default", value);
    });
  }

  void writeCaptures() {
    for (VariableOp constant : contents.constants)
      captures[constant.getSymNameAttr()] =
          addConstant(constant.getName(), constant.getInitialAttr());
    for (Table table : contents.tables) {
      format::Node &node = addNode(names.take(table.op.getName()), "");
      describeTable(table, node,
                    [&](TypedAttr key) { return addConstant("key", key); });
      captures[table.op.getSymNameAttr()] = node.name();
    }
  }

  format::Function takeFunction(const std::string &name) {
    auto &library = *graph.mutable_library()->mutable_function();
    auto found = llvm::find_if(library, [&](const format::Function &function) {
      return function.signature().name() == name;
    });
    format::Function function = std::move(*found);
    library.erase(found);
    return function;
  }

  /// Returns control edges from the function's effects.
  std::vector<std::string> inlineFunction(const WrittenFunction &written,
                                          std::vector<std::string> arguments,
                                          ArrayRef<std::string> results) {
    format::Function function = takeFunction(written.name);
    const format::OpDef &signature = function.signature();
    for (StringAttr capture : written.captures)
      arguments.push_back(captures[capture]);
    llvm::StringMap<std::string> renamed;
    for (auto [parameter, argument] :
         llvm::zip(signature.input_arg(), arguments))
      renamed[parameter.name()] = argument;
    for (auto [output, result] : llvm::zip(signature.output_arg(), results))
      renamed[StringRef(function.ret().at(output.name())).split(':').first] =
          result;

    // A node comes after those that it uses.
    for (format::Node &node : *function.mutable_node_def()) {
      std::string &name = renamed[node.name()];
      if (name.empty())
        name = names.take(node.name());
      node.set_name(name);
      for (std::string &edge : *node.mutable_input()) {
        unsigned number = written.resultNumbers.lookup(edge);
        StringRef source = StringRef(edge).split(':').first;
        std::string prefix = source.consume_front("^") ? "^" : "";
        edge = prefix + renamed[source];
        if (number > 0)
          edge += ":" + std::to_string(number);
      }
      *graph.add_node() = std::move(node);
    }
    std::vector<std::string> effects;
    for (const std::string &effect : signature.control_output())
      effects.push_back("^" + renamed[effect]);
    return effects;
  }

  const Contents &contents;
  format::Graph &graph;
  Names names;
  NodeNames captures;
};

} // namespace

void exporter::writeFrozenGraph(const Contents &contents, EntryOp entry,
                                format::Graph &graph) {
  FrozenGraphWriter(contents, graph).write(entry);
}
