// Chooses how to import a node, and imports the ordinary ones.

#include "Access.h"
#include "dv/Dialect/Graph.h"
#include "dv/Dialect/Origin.h"

using namespace mlir;
using namespace dv;
using namespace dv::importer;

void importer::setPlacement(Operation *op, const Site &site) {
  Builder builder(op->getContext());
  if (!site.place.device.empty())
    op->setAttr(kDeviceAttr, builder.getStringAttr(site.place.device));
  if (site.place.jitCall != 0)
    op->setAttr(kJitCompileAttr, builder.getI64IntegerAttr(site.place.jitCall));
  const auto &peers = getAttr(site.node, "_class").list().s();
  if (!peers.empty())
    op->setAttr(kColocationAttr,
                builder.getStrArrayAttr(llvm::to_vector_of<StringRef>(peers)));
}

/// Gives a node that dv cannot see into handles of its own, which say for which
/// replica it takes each variable.
static FailureOr<Values> passHandles(Model &model, OpBuilder &builder,
                                     const Site &site) {
  Values operands = site.operands;
  for (Value &operand : operands) {
    Access access(model, builder, site, operand);
    if (!access)
      continue;
    if (model.shards.contains(operand))
      return emitError(site.loc)
             << site.node.op() << " takes a shard of '"
             << access.getVariable().getName()
             << "', and dv keeps only the whole; use an ordinary variable";
    auto handle = operand.getDefiningOp<HandleOp>();
    auto own = HandleOp::create(builder, site.loc, access.getVariable());
    addEvidence(model, site, handle, own);
    operand = own;
  }
  return operands;
}

/// Takes out what a newer TensorFlow has added to one of its ops. Older ones
/// ignore such attributes, and so does dv.
static NamedAttrList takeNewerOptions(const Schema &schema,
                                      NamedAttrList &options) {
  NamedAttrList newer;
  for (NamedAttribute option : options)
    if (!schema.allowsAttribute(option.getName()))
      newer.push_back(option);
  for (NamedAttribute option : newer)
    options.erase(option.getName());
  return newer;
}

/// The shapes of a few ops' results depend on the strings that they decode.
/// What the author said with set_shape is then all that is known.
static void takeStatedShapes(const format::Node &node,
                             MutableArrayRef<Type> types) {
  StringRef kind = node.op();
  if (!llvm::is_contained<StringRef>({"DecodeImage", "DeserializeManySparse",
                                      "DeserializeSparse", "ParseTensor"},
                                     kind))
    return;
  for (auto [type, shape] :
       llvm::zip(types, getAttr(node, "_output_shapes").list().shape())) {
    // An image is taken to have rank 3 anyway, and only when compiling.
    if (shape.unknown_rank() ||
        (kind == "DecodeImage" && shape.dim_size() != 4))
      continue;
    type = importType(type.getContext(), format::DT_FLOAT, shape)
               .clone(cast<TensorType>(type).getElementType());
  }
}

static FailureOr<Values> importGeneric(Model &model, OpBuilder &builder,
                                       const Site &site) {
  StringRef kind = site.node.op();
  const Schema *schema = model.schemas.find(site.node);
  DictionaryAttr attributes =
      importAttributes(site.loc, site.node, [&](StringRef name) {
        return importOutlined(model, site, name);
      });
  if (!attributes)
    return failure();
  FailureOr<SmallVector<OutputSpec>> outputs = listOutputs(*schema, attributes);
  if (failed(outputs))
    return emitError(site.loc) << "the attributes of this " << kind
                               << " do not give its result types";
  SmallVector<Type> types;
  SmallVector<StringRef> names;
  for (const OutputSpec &output : *outputs) {
    types.push_back(UnrankedTensorType::get(output.elementType));
    names.push_back(output.name);
  }
  takeStatedShapes(site.node, types);

  bool makesResource = llvm::any_of(*outputs, [](const OutputSpec &output) {
    return isa<ResourceType>(output.elementType);
  });
  if (makesResource &&
      model.resources.isInCheckpoint(site.node, site.place.resource))
    return emitError(site.loc)
           << "the checkpoint holds the contents of this " << kind
           << ", and dv can restore only variables and TensorFlow's tables; "
              "choose an entry that does not reach it with --entry";

  NamedAttrList options(attributes);
  bool isOwn = findSchema(kind) != nullptr;
  NamedAttrList newer;
  if (isOwn) {
    for (NamedAttribute derived : schema->deriveAttributes(
             builder.getContext(), ValueRange(site.operands).getTypes(), types))
      options.erase(derived.getName());
    newer = takeNewerOptions(*schema, options);
  }
  FailureOr<Values> operands = passHandles(model, builder, site);
  if (failed(operands))
    return failure();
  auto op =
      graph::NodeOp::create(builder, site.loc, types, kind, *operands,
                            options.getDictionary(builder.getContext()),
                            isOwn ? nullptr : builder.getStrArrayAttr(names));
  if (!newer.empty())
    op->setAttr(kNewerOptionsAttr, newer.getDictionary(builder.getContext()));
  noteDataset(model, site, op.getResults());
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

static FailureOr<Values> emitNode(Model &model, OpBuilder &builder,
                                  Site &site) {
  StringRef kind = site.node.op();
  const Schema *schema = model.schemas.find(site.node);
  if (!schema && !model.functions.contains(kind))
    return emitError(site.loc)
           << "the op " << kind << " is neither TensorFlow's nor declared in "
           << "the model, so dv cannot name its results; choose an entry that "
              "does not reach it with --entry, or feed them with --inputs";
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
  for (auto handler : {importControlFlow, importBatchFunction,
                       importDatasetConsumer, importOptimizer})
    if (Handled handled = handler(model, builder, site))
      return *handled;
  auto isRef = [](const ArgumentSpec &argument) { return argument.isRef; };
  if (llvm::any_of(schema->inputs, isRef) ||
      llvm::any_of(schema->outputs, isRef))
    return emitError(site.loc)
           << kind << " works on a reference, which dv cannot read; "
           << "save the model with resource variables";
  return importGeneric(model, builder, site);
}

FailureOr<Values> importer::importOp(Model &model, OpBuilder &builder,
                                     Site site) {
  Block *block = builder.getBlock();
  Operation *previous = block->empty() ? nullptr : &block->back();
  FailureOr<Values> results = emitNode(model, builder, site);
  // One node can become several ops.
  for (Operation *op = block->empty() ? nullptr : &block->back();
       op != previous; op = op->getPrevNode())
    if (!op->hasAttr(kDeviceAttr) && !isa<HandleOp>(op) &&
        !op->hasTrait<OpTrait::ConstantLike>())
      setPlacement(op, site);
  return results;
}
