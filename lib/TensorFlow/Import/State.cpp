// Imports the nodes that make, read and write variables and tables. A resource
// becomes a symbol, and each access names it:
//
//   h = VarHandleOp("w")                dv.variable @w
//   AssignAddVariableOp(h, x)     =>    dv.assign_add @w, %x
//   y = ReadVariableOp(h)               %y = dv.read @w

#include "Access.h"
#include "Term.h"

#include "dv/Core/Data.h"

using namespace mlir;
using namespace dv;
using namespace dv::importer;

static Value createScalar(OpBuilder &builder, Location loc, rt::DType dtype,
                          double value) {
  return ConstantOp::create(
      builder, loc,
      toAttribute(builder.getContext(), rt::Tensor::scalar(dtype, value)));
}

static Handled importHandle(Model &model, OpBuilder &builder,
                            const Site &site) {
  StringRef kind = site.node.op();
  bool isReference = kind == "VariableV2" || kind == "Variable";
  Operation *symbol = nullptr;
  if (site.place.callDepth == 0 && model.resources.isAsset(site.node)) {
    symbol = model.resources.getAsset(site.node, site.loc);
  } else if (makesTable(site.node, site.place.resource)) {
    symbol = model.resources.getTable(site.node, site.loc, site.operands,
                                      site.place.resource);
  } else if (isReference || kind == "VarHandleOp") {
    symbol = model.resources.getVariable(site.node, site.loc);
  } else {
    return std::nullopt;
  }
  if (!symbol)
    return FailureOr<Values>(failure());
  auto handle = HandleOp::create(builder, site.loc, symbol);
  if (auto variable = dyn_cast<VariableOp>(symbol)) {
    handle.setCaptureAttr(model.resources.findComponent(site.node, variable));
    if (std::optional<Shard> shard =
            model.resources.findShard(site.node, variable))
      model.shards[handle] = *shard;
  }
  if (isReference)
    model.references.insert(handle);
  return Values{handle};
}

/// tf.random.Generator's state is Philox's counter, in two words, and its key.
/// A request for another algorithm fails in the op that draws the numbers.
static Value readAndSkip(OpBuilder &builder, const Access &access,
                         Value count) {
  constexpr int64_t kBlocksPerValue = 256;
  Term state{&builder, access.read()};
  Term step = Term{&builder, count}.cast(builder.getI64Type()) *
              state.like(kBlocksPerValue);
  // With its sign bit flipped, the low word compares as if it were unsigned.
  Term low = state.apply("Gather", state.like(0)) + state.like(INT64_MIN);
  Term carry = (low + step)
                   .apply("Less", low, builder.getI1Type())
                   .cast(builder.getI64Type());
  auto positionsType = RankedTensorType::get({2, 1}, builder.getI64Type());
  Term counterWords{&builder, ConstantOp::create(
                                  builder, state.value.getLoc(),
                                  DenseElementsAttr::get(
                                      positionsType, ArrayRef<int64_t>{0, 1}))};
  Term skipped = state.apply("TensorScatterAdd",
                             {counterWords, step.apply("Pack", carry)});
  access.assign(skipped.value);
  return state.value;
}

static Handled importRead(OpBuilder &builder, const Site &site,
                          const Access &access) {
  StringRef kind = site.node.op();
  Location loc = site.loc;
  Type like =
      UnrankedTensorType::get(access.getVariable().getType().getElementType());
  if (kind == "ReadVariableOp")
    return Values{access.read()};
  if (kind == "ResourceGather" && site.operands.size() == 2) {
    int64_t batchRank = getAttr(site.node, "batch_dims").i();
    Value axis = createScalar(builder, loc, rt::DType::I32,
                              static_cast<double>(batchRank));
    return Values{graph::createNode(
        builder, loc, "GatherV2", like, {access.read(), site.operands[1], axis},
        {{"batch_dims", builder.getI64IntegerAttr(batchRank)}})};
  }
  if (kind == "ResourceGatherNd" && site.operands.size() == 2)
    return Values{graph::createNode(builder, loc, "GatherNd", like,
                                    {access.read(), site.operands[1]})};
  if (kind == "RngReadAndSkip" && site.operands.size() == 3 &&
      access.getVariable().getType().getElementType().isSignlessInteger(64))
    return Values{readAndSkip(builder, access, site.operands[2])};
  if (kind == "DisableCopyOnRead")
    return Values();
  if (kind == "VariableShape") {
    bool wide = getAttr(site.node, "out_type").type() == format::DT_INT64;
    return Values{graph::createNode(
        builder, loc, "Shape",
        UnrankedTensorType::get(builder.getIntegerType(wide ? 64 : 32)),
        access.read())};
  }
  if ((kind == "VarIsInitializedOp" || kind == "IsVariableInitialized") &&
      access.getVariable().getInitial())
    return Values{createScalar(builder, loc, rt::DType::Bool, 1)};
  return std::nullopt;
}

static Handled importWrite(OpBuilder &builder, const Site &site,
                           const Access &access) {
  // Each op has a resource form and a reference form, which returns its handle.
  StringRef kind = site.node.op();
  bool isResource =
      kind.consume_front("Resource") || kind.consume_back("VariableOp");
  ArrayRef<Value> operands = site.operands;
  std::optional<ScatterKind> scatter =
      symbolizeScatterKind(kind.substr(strlen("Scatter")).lower());
  if (kind == "Assign" && operands.size() == 2) {
    access.assign(operands[1]);
  } else if (kind == "AssignAdd" && operands.size() == 2) {
    access.add(operands[1]);
  } else if (kind == "AssignSub" && operands.size() == 2) {
    access.subtract(operands[1]);
  } else if (kind.starts_with("Scatter") && scatter && operands.size() == 3) {
    access.scatter(*scatter, operands[2], operands[1]);
  } else if (kind.consume_front("ScatterNd") &&
             symbolizeScatterKind(kind.lower()) && operands.size() == 3) {
    NamedAttrList options;
    if (getAttr(site.node, "bad_indices_policy").s() == "IGNORE")
      options.append("bad_indices_policy", builder.getStringAttr("IGNORE"));
    Value old = access.read();
    access.assign(
        graph::createNode(builder, site.loc, ("TensorScatter" + kind).str(),
                          UnrankedTensorType::get(getElementTypeOrSelf(old)),
                          {old, operands[1], operands[2]}, options));
  } else if (kind == "StridedSliceAssign" && operands.size() == 5) {
    NamedAttrList masks;
    for (const auto &[name, attr] : site.node.attr())
      if (name.ends_with("_mask") && attr.i() != 0)
        masks.append(name, builder.getI64IntegerAttr(attr.i()));
    access.assignSlice(operands[4], operands.slice(1, 3),
                       masks.getDictionary(builder.getContext()));
  } else {
    return std::nullopt;
  }
  return isResource ? Values() : Values{operands[0]};
}

/// TensorFlow 1's tools freeze a variable even if the graph still updates it,
/// as batch normalisation does its moving averages.
static Handled importFrozenAccess(OpBuilder &builder, const Site &site) {
  StringRef kind = site.node.op();
  if (kind == "ReadVariableOp")
    return site.operands;
  bool isResource = kind.consume_back("VariableOp");
  if (!llvm::is_contained({"Assign", "AssignAdd", "AssignSub"}, kind) ||
      site.operands.size() != 2)
    return std::nullopt;
  emitWarning(site.loc, "this updates a variable that was frozen, so the "
                        "update does not last");
  if (isResource)
    return Values();
  Term old{&builder, site.operands[0]}, value{&builder, site.operands[1]};
  if (kind == "Assign")
    return Values{value.value};
  return Values{(kind == "AssignAdd" ? old + value : old - value).value};
}

Handled importer::importStateOp(Model &model, OpBuilder &builder,
                                const Site &site) {
  if (Handled handle = importHandle(model, builder, site))
    return handle;
  if (site.operands.empty())
    return std::nullopt;
  // The variable that holds an asset's path is that path.
  auto source = site.operands[0].getDefiningOp<HandleOp>();
  if (source && isa<StringType>(getElementTypeOrSelf(source.getType())) &&
      StringRef(site.node.op()).ends_with("VariableOp"))
    return site.node.op() == "ReadVariableOp" ? site.operands : Values();
  if (site.operands[0].getDefiningOp<ConstantOp>())
    return importFrozenAccess(builder, site);
  Access access(model, builder, site, site.operands[0]);
  if (!access)
    return std::nullopt;
  if (Handled read = importRead(builder, site, access))
    return read;
  return importWrite(builder, site, access);
}
