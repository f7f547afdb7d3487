// Orders the nodes of a graph or a function, and connects their values.

#include "Body.h"

#include "llvm/Support/Regex.h"

using namespace mlir;
using namespace dv;
using namespace dv::importer;

/// Inlining can multiply a small file without bound.
static constexpr int64_t kMaxNodes = 20'000'000;
static constexpr int64_t kMaxReplicas = 1 << 14;

static Schema importSchema(const format::OpDef &op) {
  Schema schema;
  for (const format::OpDef::Arg &arg : op.output_arg())
    schema.outputs.push_back({arg.name(), arg.type(), arg.type_attr(),
                              arg.type_list_attr(), arg.number_attr()});
  for (const format::OpDef::AttrDef &attr : op.attr()) {
    const format::Attr &value = attr.default_value();
    schema.defaults[attr.name()] = value.has_type() ? value.type() : value.i();
  }
  schema.stateful = op.is_stateful();
  return schema;
}

Model::Model(const format::LoadedModel &file, SymbolTable &symbols)
    : symbols(symbols), resources(file, symbols) {
  for (const format::Function &function :
       file.meta.graph_def().library().function())
    functions[function.signature().name()] = &function;
  for (const format::OpDef &op :
       file.meta.meta_info_def().stripped_op_list().op())
    declaredOps[op.name()] = importSchema(op);
}

const Schema *Model::findSchema(StringRef kind) const {
  if (const Schema *own = dv::findSchema(kind))
    return own;
  auto found = declaredOps.find(kind);
  return found == declaredOps.end() ? nullptr : &found->second;
}

static StringRef getNodeName(StringRef tensor) {
  tensor.consume_front("^");
  return tensor.split(':').first;
}

/// "x" and "x:0" are one tensor.
static StringRef normalize(StringRef tensor) {
  if (tensor.count(':') == 1)
    tensor.consume_back(":0");
  return tensor;
}

Body::Body(Model &model, OpBuilder &builder, const Nodes &nodes,
           StringRef function, Place place)
    : model(model), builder(builder), nodes(nodes), function(function),
      place(std::move(place)), imported(nodes.size()) {
  for (int i = 0; i < nodes.size(); ++i) {
    positions[nodes[i].name()] = i;
    if (nodes[i].op() == "TPUReplicateMetadata")
      clusters[getAttr(nodes[i], "_tpu_replicate").s()] =
          getAttr(nodes[i], "num_replicas").i();
  }
}

void Body::feed(StringRef tensor, Value value) {
  feeds[normalize(tensor)] = value;
}

const format::Node *Body::findNode(StringRef tensor) const {
  auto found = positions.find(getNodeName(tensor));
  return found == positions.end() ? nullptr : &nodes[found->second];
}

Location Body::locate(StringRef node) const {
  StringAttr name = builder.getStringAttr(node);
  if (function.empty())
    return NameLoc::get(name);
  return NameLoc::get(name, NameLoc::get(builder.getStringAttr(function)));
}

FailureOr<SmallVector<int>> Body::schedule(ArrayRef<std::string> roots) {
  // The node behind an edge; -1 if it is fed. No recursion: graphs can be deep.
  auto follow = [&](StringRef edge, StringRef user) -> FailureOr<int> {
    if (feeds.contains(edge.starts_with("^") ? edge.drop_front()
                                             : normalize(edge)))
      return -1;
    auto found = positions.find(getNodeName(edge));
    if (found == positions.end())
      return emitError(locate(user))
             << "the model is damaged: there is no node '" << getNodeName(edge)
             << "'";
    return found->second;
  };
  std::vector<SmallVector<int, 2>> inputs(nodes.size());
  std::vector<bool> needed(nodes.size());
  SmallVector<int> pending;
  for (const std::string &root : roots) {
    FailureOr<int> position = follow(root, root);
    if (failed(position))
      return failure();
    pending.push_back(*position);
  }
  while (!pending.empty()) {
    int position = pending.pop_back_val();
    if (position < 0 || needed[position])
      continue;
    needed[position] = true;
    const format::Node &node = nodes[position];
    if (llvm::is_contained<StringRef>(
            {"Switch", "Merge", "Enter", "RefSwitch", "RefEnter"}, node.op()))
      return emitError(locate(node.name()))
             << node.op()
             << " is TensorFlow 1 control flow, which dv cannot read; save the "
             << "model after calling tf.compat.v1.enable_control_flow_v2()";
    for (const std::string &edge : node.input()) {
      FailureOr<int> input = follow(edge, node.name());
      if (failed(input))
        return failure();
      if (*input >= 0)
        inputs[position].push_back(pending.emplace_back(*input));
    }
  }

  enum State : uint8_t { New, Open, Done };
  std::vector<State> states(nodes.size(), New);
  SmallVector<int> order;
  for (int root = 0; root < nodes.size(); ++root) {
    if (needed[root] && states[root] == New)
      pending.push_back(root);
    while (!pending.empty()) {
      int position = pending.back();
      states[position] = Open;
      if (inputs[position].empty()) {
        states[position] = Done;
        order.push_back(pending.pop_back_val());
        continue;
      }
      int input = inputs[position].pop_back_val();
      if (states[input] == Open)
        return emitError(locate(nodes[input].name()),
                         "the model is damaged: the node depends on itself");
      if (states[input] == New)
        pending.push_back(input);
    }
  }
  return order;
}

/// The position of a function's "node:output:2" among the node's results.
static std::optional<size_t> findOutput(const Model &model,
                                        const format::Node &node,
                                        StringRef output, size_t index) {
  if (const format::Function *callee = model.functions.lookup(node.op())) {
    for (auto [position, arg] :
         llvm::enumerate(callee->signature().output_arg()))
      if (arg.name() == output)
        return position;
    return std::nullopt;
  }
  size_t start = 0;
  for (const ArgumentSpec &spec : model.findSchema(node.op())->outputs) {
    if (spec.name == output)
      return start + index;
    if (!spec.listAttr.empty())
      start += getAttr(node, spec.listAttr).list().type_size();
    else
      start += spec.countAttr.empty() ? 1 : getAttr(node, spec.countAttr).i();
  }
  return std::nullopt;
}

Value Body::resolve(StringRef tensor, unsigned replica, Location user) {
  if (Value fed = feeds.lookup(normalize(tensor)))
    return fed;
  SmallVector<StringRef, 3> parts;
  tensor.split(parts, ':');
  int position = positions.lookup(parts[0]);
  std::optional<size_t> index = 0;
  if (parts.size() > 1 && !llvm::to_integer(parts.back(), *index))
    index = std::nullopt;
  if (index && parts.size() == 3)
    index = findOutput(model, nodes[position], parts[1], *index);
  ArrayRef<Values> results = imported[position].results;
  if (results.size() == 1)
    replica = 0;
  if (index && replica < results.size() && *index < results[replica].size())
    return results[replica][*index];
  emitError(user) << "the model is damaged: there is no tensor '" << tensor
                  << "'";
  return nullptr;
}

FailureOr<unsigned> Body::countReplicas(const format::Node &node) const {
  const std::string &cluster = getAttr(node, "_tpu_replicate").s();
  // A function that a cluster calls is marked too, but runs once for each call.
  if (!clusters.contains(cluster))
    return 1;
  int64_t count = clusters.lookup(cluster);
  if (count < 1 || count > kMaxReplicas)
    return emitError(locate(node.name()))
           << "a TPU cluster cannot have " << count << " replicas";
  return count;
}

/// The innermost scope counts: optimizers wrap it in an `update` scope of their
/// own, which is numbered by variable.
static std::optional<unsigned> findUpdateScope(StringRef name) {
  static const llvm::Regex pattern("^(.*/)?update_([0-9]+)(_[0-9]+)?/");
  SmallVector<StringRef, 4> groups;
  unsigned replica = 0;
  if (name.contains("update_") && pattern.match(name, &groups) &&
      llvm::to_integer(groups[2], replica, 10))
    return replica;
  return std::nullopt;
}

LogicalResult Body::importNode(int position) {
  const format::Node &node = nodes[position];
  Site site{node, locate(node.name()), place};
  if (++model.nodeCount > kMaxNodes)
    return emitError(site.loc) << "with its calls inlined the model has over "
                               << kMaxNodes << " nodes";
  if (function.empty() && model.resources.isAsset(node))
    return emitError(site.loc, "this is an asset file, which dv cannot read; "
                               "build the table from tensors instead");
  if (!node.device().empty())
    site.place.device = node.device();
  if (std::optional<unsigned> scope = findUpdateScope(node.name()))
    site.place.updateScope = scope;

  auto data = llvm::make_filter_range(
      node.input(), [](StringRef edge) { return !edge.starts_with("^"); });
  SmallVector<Values, 1> &results = imported[position].results;
  // A TPU cluster is stored once and unrolled here; these two ops are its
  // edges.
  if (node.op() == "TPUReplicatedInput") {
    for (const std::string &edge : data)
      if (!results.emplace_back().emplace_back(resolve(edge, 0, site.loc)))
        return failure();
    return success();
  }
  if (node.op() == "TPUReplicatedOutput") {
    results.emplace_back();
    for (int64_t replica = 0;
         replica < std::min(getAttr(node, "num_replicas").i(), kMaxReplicas);
         ++replica)
      for (const std::string &edge : data)
        if (!results[0].emplace_back(resolve(edge, replica, site.loc)))
          return failure();
    return success();
  }

  FailureOr<unsigned> replicas = countReplicas(node);
  for (unsigned replica = 0; succeeded(replicas) && replica < *replicas;
       ++replica) {
    if (*replicas > 1) {
      site.place.replica =
          CaptureAttr::get(builder.getContext(), replica, *replicas);
      site.place.device = "/device:TPU:" + std::to_string(replica);
    }
    site.operands.clear();
    for (const std::string &edge : data)
      if (!site.operands.emplace_back(resolve(edge, replica, site.loc)))
        return failure();
    FailureOr<Values> values = importOp(model, builder, site);
    if (failed(values))
      return failure();
    results.push_back(std::move(*values));
  }
  return success(succeeded(replicas));
}

FailureOr<Values> Body::run(ArrayRef<std::string> tensors,
                            ArrayRef<std::string> targets) {
  FailureOr<SmallVector<int>> order = schedule(llvm::to_vector_of<std::string>(
      llvm::concat<const std::string>(tensors, targets)));
  if (failed(order))
    return failure();
  for (int position : *order)
    if (failed(importNode(position)))
      return failure();
  Values values;
  for (const std::string &tensor : tensors) {
    Location loc = locate(getNodeName(tensor));
    Value &value = values.emplace_back(resolve(tensor, 0, loc));
    if (!value)
      return failure();
    if (model.references.contains(value))
      value = Access(model, builder,
                     {format::Node::default_instance(), loc, place}, value)
                  .read();
  }
  return values;
}
