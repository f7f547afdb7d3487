// Gives a signature to a bare GraphDef, from the tensors that --inputs and
// --outputs name. Any placeholder that the outputs still need is an input too.

#include "BareGraph.h"

#include "Attributes.h"
#include "Schedule.h"
#include "Schemas.h"

#include "llvm/ADT/StringSet.h"

using namespace mlir;
using namespace dv;
using namespace dv::importer;

/// Whether a node takes the next item of a queue or an iterator.
static bool takesNextItem(const format::Node &node) {
  StringRef kind = node.op();
  return kind.starts_with("QueueDequeue") ||
         kind.starts_with("IteratorGetNext");
}

static bool suppliesItems(const format::Node &node) {
  StringRef kind = node.op();
  return kind.starts_with("QueueEnqueue") || kind == "MakeIterator";
}

/// A tensor's name with its number, so that "x" and "x:0" are equal.
static std::string getFullName(StringRef tensor) {
  return getNodeName(tensor).str() + ":" +
         std::to_string(getResultNumber(tensor));
}

namespace {

class BareGraph {
public:
  BareGraph(MLIRContext &context, const format::MetaGraph &meta)
      : context(context), graph(meta.graph_def()), schemas(meta) {
    for (const format::Node &node : graph.node())
      nodes[node.name()] = &node;
  }

  /// Null after a diagnostic, which names the flag that asked for the tensor.
  const format::Node *findNode(StringRef tensor, StringRef flag) const {
    const format::Node *node = nodes.lookup(getNodeName(tensor));
    if (!node)
      emitError(UnknownLoc::get(&context))
          << "the graph has no node '" << getNodeName(tensor) << "' for "
          << flag;
    return node;
  }

  bool hasNoResults(const format::Node &node) const {
    const Schema *schema = schemas.find(node);
    return schema && schema->outputs.empty();
  }

  /// The nodes that `roots` need when the tensors `fed` are given.
  std::vector<const format::Node *>
  findNeeded(ArrayRef<std::string> roots, ArrayRef<std::string> fed) const {
    llvm::StringSet<> cuts(llvm::from_range, llvm::map_range(fed, getFullName));
    SetVector<const format::Node *> needed;
    auto follow = [&](StringRef edge) {
      const format::Node *node = nodes.lookup(getNodeName(edge));
      if (node && !cuts.contains(getFullName(edge)))
        needed.insert(node);
    };
    llvm::for_each(roots, follow);
    for (size_t next = 0; next < needed.size(); ++next)
      llvm::for_each(needed[next]->input(), follow);
    return {needed.begin(), needed.end()};
  }

  /// A signature from the placeholders that `outputs` need.
  format::Signature makeSignature(ArrayRef<std::string> outputs,
                                  ArrayRef<std::string> fed) const {
    format::Signature signature;
    signature.set_method_name("tensorflow/serving/predict");
    for (const std::string &output : outputs)
      (*signature.mutable_outputs())[output].set_name(output);
    for (const format::Node *node : findNeeded(outputs, fed))
      if (node->op() == "Placeholder" || node->op() == "PlaceholderV2")
        (*signature.mutable_inputs())[node->name()].set_name(node->name());
    return signature;
  }

  FailureOr<format::TensorInfo> describeFed(const std::string &tensor,
                                            ShapeInferrer inferShape) const {
    const format::Node *node = findNode(tensor, "--inputs");
    if (!node)
      return failure();
    format::TensorInfo info;
    info.set_name(tensor);
    info.set_dtype(schemas.getResultType(*node, getResultNumber(tensor)));
    if (!schemas.find(*node))
      info.set_dtype(findTypeByUsers(tensor));
    if (info.dtype() == format::DT_INVALID)
      return emitError(locate(*node))
             << "this " << node->op() << " has no result '" << tensor
             << "' of a known type for --inputs";
    if (StringRef(node->op()).starts_with("Placeholder"))
      return info;
    std::optional<format::Shape> shape = findStatedShape(tensor);
    if (!shape)
      shape = inferShape(makeSignature(tensor, {}));
    if (!shape)
      shape.emplace().set_unknown_rank(true);
    // The batch that the graph made for itself does not bind a caller.
    if (shape->dim_size() > 0)
      shape->mutable_dim(0)->set_size(-1);
    *info.mutable_tensor_shape() = *shape;
    return info;
  }

  /// A graph that was frozen with its input pipeline has no way in.
  LogicalResult checkFeedable(ArrayRef<const format::Node *> needed) const {
    auto reader = llvm::find_if(
        needed, [](const format::Node *node) { return takesNextItem(*node); });
    if (reader == needed.end() ||
        llvm::any_of(needed, [](auto *node) { return suppliesItems(*node); }))
      return success();
    bool runsAlone = llvm::any_of(needed, [](const format::Node *node) {
      return node->op() == "OneShotIterator";
    });
    Location loc = locate(**reader);
    InFlightDiagnostic said = runsAlone ? emitWarning(loc) : emitError(loc);
    said << "this " << (*reader)->op()
         << " takes its data from the graph's own input pipeline, which no "
            "request can reach; feed what follows it with --inputs="
         << suggestInputs(**reader, needed);
    return success(runsAlone);
  }

private:
  Location locate(const format::Node &node) const {
    return NameLoc::get(StringAttr::get(&context, node.name()));
  }

  format::DataType findTypeByUsers(StringRef tensor) const {
    for (const format::Node &user : graph.node())
      for (auto [position, edge] : llvm::enumerate(user.input()))
        if (!edge.starts_with('^') && getFullName(edge) == getFullName(tensor))
          if (format::DataType type =
                  schemas.getOperandType(user, static_cast<int64_t>(position)))
            return type;
    return format::DT_INVALID;
  }

  /// The results of `reader` that are in use, under the name of a copy if the
  /// graph's author gave them one.
  static std::string suggestInputs(const format::Node &reader,
                                   ArrayRef<const format::Node *> needed) {
    std::map<std::string, SmallVector<const format::Node *>> users;
    for (const format::Node *node : needed)
      for (const std::string &edge : node->input())
        if (!edge.starts_with('^') && getNodeName(edge) == reader.name())
          users[edge].push_back(node);
    SmallVector<StringRef> names;
    for (const auto &[edge, own] : users) {
      bool isCopied = own.size() == 1 && own[0]->op() == "Identity";
      names.push_back(isCopied ? own[0]->name() : edge);
    }
    return llvm::join(names, ",");
  }

  /// The shape that attributes give a tensor, or one that it is a copy of.
  std::optional<format::Shape> findStatedShape(StringRef tensor) const {
    auto pick = [&](const format::Node &node,
                    const char *attr) -> std::optional<format::Shape> {
      const auto &shapes = getAttr(node, attr).list().shape();
      auto number = static_cast<int>(getResultNumber(tensor));
      if (number < 0 || number >= shapes.size() ||
          shapes[number].unknown_rank())
        return std::nullopt;
      return shapes[number];
    };
    for (int steps = 0; steps < graph.node_size(); ++steps) {
      const format::Node *node = nodes.lookup(getNodeName(tensor));
      if (!node)
        break;
      for (const char *attr : {"_output_shapes", "output_shapes"})
        if (std::optional<format::Shape> shape = pick(*node, attr))
          return shape;
      const format::Node *source =
          node->input().empty() ? nullptr
                                : nodes.lookup(getNodeName(node->input(0)));
      if (source && takesNextItem(*node)) {
        std::optional<format::Shape> item = pick(*source, "shapes");
        bool isBatch =
            node->input_size() > 1 && !node->input(1).starts_with('^');
        return item && isBatch ? addBatchAxis(*item) : item;
      }
      if (!source || node->op() != "Identity")
        break;
      tensor = node->input(0);
    }
    return std::nullopt;
  }

  static format::Shape addBatchAxis(const format::Shape &item) {
    format::Shape batch;
    batch.add_dim()->set_size(-1);
    batch.MergeFrom(item);
    return batch;
  }

  MLIRContext &context;
  const format::Graph &graph;
  Schemas schemas;
  llvm::StringMap<const format::Node *> nodes;
};

} // namespace

LogicalResult importer::addGraphSignature(MLIRContext &context,
                                          format::MetaGraph &meta,
                                          const ImportOptions &options,
                                          ShapeInferrer inferShape) {
  BareGraph graph(context, meta);
  std::vector<std::string> tensors;
  for (const std::string &output : options.outputs) {
    const format::Node *node = graph.findNode(output, "--outputs");
    if (!node)
      return failure();
    if (!graph.hasNoResults(*node))
      tensors.push_back(output);
    else
      (*meta.mutable_collection_def())[format::kMainOpCollection.str()]
          .mutable_node_list()
          ->add_value(node->name());
  }
  if (tensors.empty())
    return emitError(
        UnknownLoc::get(&context),
        "--outputs names no tensor, so there is nothing to answer");

  format::Signature signature = graph.makeSignature(tensors, options.inputs);
  for (const std::string &input : options.inputs) {
    FailureOr<format::TensorInfo> info = graph.describeFed(input, inferShape);
    if (failed(info))
      return failure();
    (*signature.mutable_inputs())[input] = *info;
  }
  (*meta.mutable_signature_def())[format::kDefaultSignature.str()] = signature;
  return graph.checkFeedable(graph.findNeeded(options.outputs, options.inputs));
}
