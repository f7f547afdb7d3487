// Finds the schema of each node, and infers one where the model lacks it.
//
// A SavedModel should declare every op that it uses, but TensorFlow leaves out
// those in the bodies of loops and branches. There the edges tell enough:
//
//   y = Cast(split:offsets:0) {SrcT = int64}
//
// shows that the node `split` has a result named `offsets`, of type int64.

#include "Schemas.h"

#include "Attributes.h"

using llvm::ArrayRef;
using llvm::StringRef;
using namespace dv;
using namespace dv::importer;

static Schema importSchema(const format::OpDef &op) {
  auto importArguments = [](const auto &arguments) {
    SmallVector<ArgumentSpec, 0> specs;
    for (const format::OpDef::Arg &arg : arguments)
      specs.push_back({arg.name(), arg.type(), arg.type_attr(),
                       arg.type_list_attr(), arg.number_attr()});
    return specs;
  };
  Schema schema{importArguments(op.input_arg()),
                importArguments(op.output_arg())};
  for (const format::OpDef::AttrDef &attr : op.attr()) {
    const format::Attr &value = attr.default_value();
    schema.defaults[attr.name()] = value.has_type() ? value.type() : value.i();
  }
  schema.stateful = op.is_stateful();
  return schema;
}

Schemas::Schemas(const format::MetaGraph &meta) {
  for (const format::OpDef &op : meta.meta_info_def().stripped_op_list().op())
    declared[op.name()] = importSchema(op);
  const auto &library = meta.graph_def().library().function();
  for (const format::Function &function : library)
    functions[function.signature().name()] = &function.signature();
  for (const format::Function &function : library)
    inferFromUsers(function);
}

const Schema *Schemas::find(const format::Node &node) const {
  if (const Schema *own = findSchema(node.op()))
    return own;
  if (auto found = declared.find(node.op()); found != declared.end())
    return &found->second;
  auto found = inferred.find(&node);
  return found == inferred.end() ? nullptr : &found->second;
}

/// The type of one of the tensors that `arguments` stand for in `node`.
static format::DataType getType(const format::Node &node, const Schema &schema,
                                ArrayRef<ArgumentSpec> arguments,
                                int64_t position) {
  auto getNumber = [&](const std::string &name) -> int64_t {
    const format::Attr &given = getAttr(node, name);
    if (given.has_type())
      return given.type();
    return given.has_i() ? given.i() : schema.defaults.lookup(name);
  };
  for (const ArgumentSpec &argument : arguments) {
    const auto &types = getAttr(node, argument.listAttr).list().type();
    int64_t count = 1;
    if (!argument.listAttr.empty())
      count = types.size();
    else if (!argument.countAttr.empty())
      count = std::max<int64_t>(getNumber(argument.countAttr), 0);
    if (position >= count) {
      position -= count;
      continue;
    }
    if (!argument.listAttr.empty())
      return static_cast<format::DataType>(types[static_cast<int>(position)]);
    return static_cast<format::DataType>(
        argument.dtype != 0 ? argument.dtype : getNumber(argument.typeAttr));
  }
  return format::DT_INVALID;
}

format::DataType Schemas::getResultType(const format::Node &node,
                                        int64_t position) const {
  const Schema *schema = find(node);
  return schema ? getType(node, *schema, schema->outputs, position)
                : format::DT_INVALID;
}

format::DataType Schemas::getOperandType(const format::Node &node,
                                         int64_t position) const {
  if (const format::OpDef *callee = functions.lookup(node.op());
      callee && position < callee->input_arg_size())
    return callee->input_arg(static_cast<int>(position)).type();
  const Schema *schema = find(node);
  return schema ? getType(node, *schema, schema->inputs, position)
                : format::DT_INVALID;
}

void Schemas::inferFromUsers(const format::Function &function) {
  constexpr size_t kMaxListLength = 1 << 12;
  /// By node, and then by the name of a result, the type of each of its
  /// tensors.
  llvm::StringMap<std::map<StringRef, std::vector<format::DataType>>> unknown;
  for (const format::Node &node : function.node_def())
    if (!find(node) && !functions.contains(node.op()))
      unknown.try_emplace(node.name());
  if (unknown.empty())
    return;

  auto note = [&](StringRef edge, format::DataType type) {
    SmallVector<StringRef, 3> parts;
    edge.split(parts, ':');
    size_t index = 0;
    if (parts.size() != 3 || !unknown.contains(parts[0]) ||
        !to_integer(parts[2], index) || index >= kMaxListLength)
      return;
    std::vector<format::DataType> &types = unknown[parts[0]][parts[1]];
    // A result that only unknown ops use is taken as a variant.
    types.resize(std::max(types.size(), index + 1), format::DT_VARIANT);
    if (type != format::DT_INVALID)
      types[index] = type;
  };
  for (const format::Node &user : function.node_def())
    for (auto [position, edge] : llvm::enumerate(user.input()))
      note(edge, getOperandType(user, static_cast<int64_t>(position)));
  for (const format::OpDef::Arg &output : function.signature().output_arg())
    if (auto edge = function.ret().find(output.name());
        edge != function.ret().end())
      note(edge->second, output.type());

  for (const format::Node &node : function.node_def()) {
    if (!unknown.contains(node.name()))
      continue;
    Schema &schema = inferred[&node];
    schema.stateful = true;
    for (const auto &[name, types] : unknown[node.name()])
      for (format::DataType type : types)
        schema.outputs.push_back({name.str(), type});
  }
}
