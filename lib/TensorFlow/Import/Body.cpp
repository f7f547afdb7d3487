// Imports a graph or a function step by step, in the order that Schedule.cpp
// gives, and resolves each edge ("node:1") to a value. A branch step becomes an
// `scf.if` and a loop step an `scf.while`, with a result for each Merge:
//
//   s = Switch(x, p)             %y = scf.if (graph.truth %p) {
//   a = Neg(s:1)           =>      scf.yield "Neg"(%x)
//   b = Abs(s:0)                 } else {
//   y = Merge(a, b)                scf.yield "Abs"(%x)
//                                }

#include "Access.h"

#include "dv/Dialect/Graph.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace dv;
using namespace dv::importer;

Model::Model(const format::LoadedModel &file, SymbolTable &symbols)
    : symbols(symbols), resources(file, symbols), schemas(file.meta) {
  for (const format::Function &function :
       file.meta.graph_def().library().function())
    functions[function.signature().name()] = &function;
}

int64_t Model::countInlined(StringRef name, int depth) {
  const format::Function *function = functions.lookup(name);
  // Recursion is refused when the call is reached.
  if (!function || depth > kMaxCallDepth ||
      !inlinedCounts.try_emplace(name, 0).second)
    return inlinedCounts.lookup(name);
  int64_t count = function->node_def_size();
  for (const format::Node &node : function->node_def()) {
    count += countInlined(node.op(), depth + 1);
    for (const auto &[key, attr] : node.attr()) {
      if (attr.has_func())
        count += countInlined(attr.func().name(), depth + 1);
      for (const format::FunctionRef &branch : attr.list().func())
        count += countInlined(branch.name(), depth + 1);
    }
  }
  count = std::min(count, kMaxNodes + 1);
  inlinedCounts[name] = count;
  return count;
}

/// "x" and "x:0" are one tensor.
static StringRef normalize(StringRef tensor) {
  if (tensor.count(':') == 1)
    tensor.consume_back(":0");
  return tensor;
}

Body::Body(Model &model, OpBuilder &builder, const Nodes &nodes,
           const format::Function *function, Place place)
    : model(model), builder(builder), nodes(nodes), function(function),
      place(std::move(place)), imported(nodes.size()) {
  for (int i = 0; i < nodes.size(); ++i) {
    if (!positions.try_emplace(nodes[i].name(), i).second)
      repeated = &nodes[i];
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
  if (!function)
    return NameLoc::get(name);
  return NameLoc::get(
      name, NameLoc::get(builder.getStringAttr(function->signature().name())));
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
  const Schema *schema = model.schemas.find(node);
  if (!schema)
    return std::nullopt;
  size_t start = 0;
  for (const ArgumentSpec &spec : schema->outputs) {
    if (spec.name == output)
      return start + index;
    if (!spec.listAttr.empty())
      start += getAttr(node, spec.listAttr).list().type_size();
    else if (!spec.countAttr.empty())
      start += getAttr(node, spec.countAttr).i();
    else
      ++start;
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

/// A node belongs to the replica that calls its function. If the call is
/// outside the replicas, the node's own trace decides.
LogicalResult Body::findPlace(int position, Site &site) const {
  if (!site.node.device().empty())
    site.place.device = site.node.device();
  if (!function) {
    site.place.resource = model.resources.findResourceObject(site.node);
    return success();
  }
  const FunctionTrace &trace = model.tracing.get(*function);
  Traced own = trace.nodes[position];
  Traced &traced = site.place.traced;
  site.place.replicas = std::max(place.replicas, trace.replicas);
  if (traced.isOutside() || traced.unsure) {
    if (own.isOutside())
      traced.unsure |= own.unsure;
    else
      traced = own;
    return success();
  }
  // The nodes of a branch or a loop repeat the scope of their replica.
  if (own.index > 0 && (own.kind != traced.kind || own.index != traced.index))
    return emitError(site.loc,
                     "this was traced for several replicas, and is called by "
                     "one; call the saved step outside strategy.run");
  return success();
}

LogicalResult Body::importNode(int position) {
  const format::Node &node = nodes[position];
  Site site{node, locate(node.name()), place};
  if (++model.nodeCount > Model::kMaxNodes)
    return emitError(site.loc)
           << "with its calls inlined the model has over " << Model::kMaxNodes
           << " nodes; choose fewer entries with --entry";
  if (failed(findPlace(position, site)))
    return failure();

  auto data = llvm::make_filter_range(
      node.input(), [](StringRef edge) { return !edge.starts_with("^"); });
  auto resolveInputs = [&](unsigned replica, Values &values) {
    for (const std::string &edge : data) {
      Value value = resolve(edge, replica, site.loc);
      if (!value)
        return failure();
      values.push_back(value);
    }
    return success();
  };
  SmallVector<Values, 1> &results = imported[position].results;
  // A loop imports some nodes twice.
  results.clear();
  // The region that its users are in has already chosen the side.
  if (getFlowKind(node) == "Switch") {
    Value input = resolve(node.input(0), 0, site.loc);
    results.push_back({input, input});
    return success(input != nullptr);
  }
  // A TPU cluster is stored once and unrolled here; these two ops are its
  // edges.
  if (node.op() == "TPUReplicatedInput") {
    Values inputs;
    if (failed(resolveInputs(0, inputs)))
      return failure();
    for (Value input : inputs)
      results.push_back({input});
    return success();
  }
  if (node.op() == "TPUReplicatedOutput") {
    int64_t count =
        std::min<int64_t>(getAttr(node, "num_replicas").i(), kMaxReplicas);
    Values outputs;
    for (int64_t replica = 0; replica < count; ++replica)
      if (failed(resolveInputs(replica, outputs)))
        return failure();
    results.push_back(outputs);
    return success();
  }

  FailureOr<unsigned> replicas = countReplicas(node);
  if (failed(replicas))
    return failure();
  for (unsigned replica = 0; replica < *replicas; ++replica) {
    if (*replicas > 1)
      site.place.replica =
          CaptureAttr::get(builder.getContext(), replica, *replicas);
    if (clusters.contains(getAttr(node, "_tpu_replicate").s()))
      site.place.device = "/device:TPU:" + std::to_string(replica);
    site.operands.clear();
    if (failed(resolveInputs(replica, site.operands)))
      return failure();
    FailureOr<Values> values = importOp(model, builder, site);
    if (failed(values))
      return failure();
    results.push_back(std::move(*values));
  }
  return success();
}

Value Body::evaluate(StringRef tensor) {
  Location loc = locate(getNodeName(tensor));
  Value value = resolve(tensor, 0, loc);
  if (!model.references.contains(value))
    return value;
  return Access(model, builder, {format::Node::default_instance(), loc, place},
                value)
      .read();
}

FailureOr<Values> Body::gatherJoins(const Step &step, size_t side) {
  Values values;
  for (const Step::Join &join : step.joins) {
    Value value = evaluate(join.edges[side]);
    if (!value)
      return failure();
    values.push_back(graph::castTo(
        builder, value, UnrankedTensorType::get(getElementTypeOrSelf(value))));
  }
  return values;
}

void Body::bindJoins(const Step &step, ValueRange values) {
  for (auto [join, value] : llvm::zip(step.joins, values))
    imported[join.merge].results = {{value}};
}

LogicalResult Body::importBranch(const Step &step) {
  Location loc = locate(nodes[step.node].name());
  Value condition = evaluate(step.condition);
  if (!condition)
    return failure();
  SmallVector<Type> types;
  for (const Step::Join &join : step.joins)
    types.push_back(UnrankedTensorType::get(importElementType(
        builder.getContext(), getAttr(nodes[join.merge], "T").type())));
  auto op = scf::IfOp::create(
      builder, loc, types,
      graph::TruthOp::create(builder, loc, builder.getI1Type(), condition),
      /*addThenBlock=*/true, /*addElseBlock=*/true);
  OpBuilder::InsertionGuard guard(builder);
  for (size_t side : {0, 1}) {
    builder.setInsertionPointToEnd(&op->getRegion(side).front());
    if (failed(importSteps(step.blocks[side])))
      return failure();
    FailureOr<Values> results = gatherJoins(step, side);
    if (failed(results))
      return failure();
    scf::YieldOp::create(builder, loc, *results);
  }
  bindJoins(step, op.getResults());
  return success();
}

LogicalResult Body::importLoop(const Step &step) {
  Location loc = locate(nodes[step.node].name());
  FailureOr<Values> values = gatherJoins(step, 0);
  if (failed(values))
    return failure();
  SmallVector<Type> types(ValueRange(*values).getTypes());
  SmallVector<Location> locs(types.size(), loc);
  auto op = scf::WhileOp::create(builder, loc, types, *values);
  bindJoins(
      step,
      builder.createBlock(&op.getBefore(), {}, types, locs)->getArguments());
  if (failed(importSteps(step.blocks[0])))
    return failure();
  Value condition = evaluate(step.condition);
  if (!condition)
    return failure();
  scf::ConditionOp::create(
      builder, loc,
      graph::TruthOp::create(builder, loc, builder.getI1Type(), condition),
      op.getBeforeArguments());
  bindJoins(
      step,
      builder.createBlock(&op.getAfter(), {}, types, locs)->getArguments());
  if (failed(importSteps(step.blocks[1])))
    return failure();
  FailureOr<Values> next = gatherJoins(step, 1);
  if (failed(next))
    return failure();
  scf::YieldOp::create(builder, loc, *next);
  builder.setInsertionPointAfter(op);
  bindJoins(step, op.getResults());
  return importSteps(step.blocks[2]);
}

LogicalResult Body::importSteps(ArrayRef<Step> steps) {
  int depth = 0;
  for (Operation *op = builder.getBlock()->getParentOp(); op;
       op = op->getParentOp())
    if (++depth > kMaxNesting)
      return emitError(op->getLoc())
             << "loops and branches nest over " << kMaxNesting << " deep";
  auto importStep = [&](const Step &step) {
    switch (step.kind) {
    case Step::Kind::Node: return importNode(step.node);
    case Step::Kind::Branch: return importBranch(step);
    case Step::Kind::Loop: return importLoop(step);
    }
    llvm_unreachable("unknown kind of step");
  };
  for (const Step &step : steps)
    if (failed(importStep(step)))
      return failure();
  return success();
}

FailureOr<Values> Body::run(ArrayRef<std::string> tensors,
                            ArrayRef<std::string> targets) {
  if (repeated)
    return emitError(locate(repeated->name()),
                     "the model is damaged: two nodes have this name");
  auto isFed = [&](StringRef edge) {
    return feeds.contains(edge.starts_with("^") ? edge.drop_front()
                                                : normalize(edge));
  };
  auto locateNode = [&](StringRef node) { return locate(node); };
  FailureOr<std::vector<Step>> steps =
      schedule({nodes, positions, isFed, locateNode},
               llvm::to_vector_of<std::string>(
                   llvm::concat<const std::string>(tensors, targets)));
  if (failed(steps) || failed(importSteps(*steps)))
    return failure();
  Values values;
  for (const std::string &tensor : tensors) {
    Value value = evaluate(tensor);
    if (!value)
      return failure();
    values.push_back(value);
  }
  return values;
}
