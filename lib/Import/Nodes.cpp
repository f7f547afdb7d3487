// Chooses how to import a node, and imports the ordinary ones.

#include "Body.h"
#include "dv/Dialect/Graph.h"

using namespace mlir;
using namespace dv;
using namespace dv::importer;

void importer::setPlacement(Operation *op, const Site &site) {
  Builder builder(op->getContext());
  if (!site.place.device.empty())
    op->setAttr(kDeviceAttr, builder.getStringAttr(site.place.device));
  const auto &peers = getAttr(site.node, "_class").list().s();
  if (!peers.empty())
    op->setAttr(kColocationAttr,
                builder.getStrArrayAttr(llvm::to_vector_of<StringRef>(peers)));
}

static FailureOr<Values> importGeneric(Model &model, OpBuilder &builder,
                                       const Site &site) {
  StringRef kind = site.node.op();
  const Schema *schema = model.findSchema(kind);
  DictionaryAttr attributes =
      importAttributes(site.loc, site.node, [&](StringRef name) {
        return importOutlined(model, site, name);
      });
  if (!attributes)
    return failure();
  FailureOr<SmallVector<OutputSpec>> outputs = schema->listOutputs(attributes);
  if (failed(outputs))
    return emitError(site.loc) << "the attributes of this " << kind
                               << " do not give its result types";
  SmallVector<Type> types;
  SmallVector<StringRef> names;
  for (const OutputSpec &output : *outputs) {
    types.push_back(UnrankedTensorType::get(output.elementType));
    names.push_back(output.name);
  }

  NamedAttrList options(attributes);
  bool isOwn = findSchema(kind) != nullptr;
  if (isOwn)
    for (NamedAttribute derived : schema->deriveAttributes(
             builder.getContext(), ValueRange(site.operands).getTypes(), types))
      options.erase(derived.getName());
  auto op =
      graph::NodeOp::create(builder, site.loc, types, kind, site.operands,
                            options.getDictionary(builder.getContext()),
                            isOwn ? nullptr : builder.getStrArrayAttr(names));
  setPlacement(op, site);
  return Values(op.getResults());
}

/// A quantised constant is the integers that hold it, and a Bitcast.
static FailureOr<Values> importConstant(OpBuilder &builder, const Site &site) {
  static const std::map<format::DataType, format::DataType> holders = {
      {format::DT_QINT8, format::DT_INT8},
      {format::DT_QUINT8, format::DT_UINT8},
      {format::DT_QINT16, format::DT_INT16},
      {format::DT_QUINT16, format::DT_UINT16},
      {format::DT_QINT32, format::DT_INT32}};
  const format::Tensor &tensor = getAttr(site.node, "value").tensor();
  auto holder = holders.find(tensor.dtype());
  format::Tensor integers;
  if (holder != holders.end()) {
    integers = tensor;
    integers.set_dtype(holder->second);
  }
  TypedAttr value =
      importTensor(site.loc, holder == holders.end() ? tensor : integers);
  if (!value)
    return failure();
  Value constant = ConstantOp::create(builder, site.loc, value);
  if (holder == holders.end())
    return Values{constant};
  return Values{graph::createNode(
      builder, site.loc, "Bitcast",
      importType(builder.getContext(), tensor.dtype(), tensor.tensor_shape()),
      constant)};
}

/// Nodes that pass their operands on, or that only order others.
static bool isTransparent(const format::Node &node) {
  return llvm::is_contained<StringRef>(
      {"ControlTrigger", "Enter", "Exit", "Identity", "IdentityN", "LoopCond",
       "NextIteration", "NoOp", "PlaceholderWithDefault",
       "TPUReplicateMetadata"},
      getFlowKind(node));
}

FailureOr<Values> importer::importOp(Model &model, OpBuilder &builder,
                                     Site site) {
  StringRef kind = site.node.op();
  const Schema *schema = model.findSchema(kind);
  if (!schema && !model.functions.contains(kind))
    return emitError(site.loc)
           << "the op " << kind << " is neither TensorFlow's nor declared in "
           << "the model; choose an entry that does not reach it with --entry";
  // An Identity shares a reference variable's buffer, so it sees later writes.
  if (isTransparent(site.node))
    return site.operands;
  for (auto [position, operand] : llvm::enumerate(site.operands)) {
    bool takesReference = schema && position < schema->inputs.size() &&
                          schema->inputs[position].isRef;
    if (model.references.contains(operand) && !takesReference)
      operand = Access(model, builder, site, operand).read();
  }

  if (Handled handled = importStateOp(model, builder, site))
    return *handled;
  if (kind == "Const")
    return importConstant(builder, site);
  if (kind == "Placeholder" || kind == "PlaceholderV2")
    return emitError(
        site.loc,
        "the entry needs this placeholder, but its signature does not "
        "list it; add it to the signature's inputs");
  for (auto handler : {importControlFlow, importOptimizer})
    if (Handled handled = handler(model, builder, site))
      return *handled;
  if (llvm::any_of(schema->inputs,
                   [](const ArgumentSpec &input) { return input.isRef; }) ||
      llvm::any_of(schema->outputs,
                   [](const ArgumentSpec &output) { return output.isRef; }))
    return emitError(site.loc)
           << kind << " works on a reference, which dv cannot read; "
           << "save the model with resource variables";
  return importGeneric(model, builder, site);
}
