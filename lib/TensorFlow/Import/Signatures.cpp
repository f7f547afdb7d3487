// Turns a signature into a function and its `dv.entry`.

#include "ModuleImporter.h"

#include "Entries.h"
#include "dv/Dialect/Graph.h"
#include "dv/Dialect/Origin.h"

using namespace mlir;
using namespace dv;
using namespace dv::importer;

static std::string nameRaggedPart(int position) {
  if (position == 0)
    return "values";
  if (position == 1)
    return "row_splits";
  return "row_splits_" + std::to_string(position - 1);
}

/// Gives each part of a sparse or ragged tensor a port of its own.
static std::map<std::string, format::TensorInfo>
flatten(const google::protobuf::Map<std::string, format::TensorInfo> &infos) {
  std::map<std::string, format::TensorInfo> ports;
  for (const auto &[key, info] : infos) {
    const auto &parts = info.composite_tensor().components();
    auto kind = info.composite_tensor().type_spec().type_spec_class();
    if (info.has_coo_sparse()) {
      auto add = [&](const char *part, const std::string &name,
                     format::DataType dtype, int rank) {
        format::TensorInfo &port = ports[key + part];
        port.set_name(name);
        port.set_dtype(dtype);
        for (int axis = 0; axis < rank; ++axis)
          port.mutable_tensor_shape()->add_dim()->set_size(-1);
      };
      add(".indices", info.coo_sparse().indices_tensor_name(), format::DT_INT64,
          2);
      add(".values", info.coo_sparse().values_tensor_name(), info.dtype(), 1);
      add(".dense_shape", info.coo_sparse().dense_shape_tensor_name(),
          format::DT_INT64, 1);
    } else if (!info.has_composite_tensor()) {
      ports[key] = info;
    }
    for (int i = 0; i < parts.size(); ++i) {
      bool isRagged = kind == format::TypeSpec::RAGGED_TENSOR_SPEC;
      std::string part = isRagged ? nameRaggedPart(i) : std::to_string(i);
      ports[(key + ".").append(part)] = parts[i];
    }
  }
  return ports;
}

/// Older gradients sum over axes that are found at run time, and then reshape.
/// Keeping those axes changes nothing but gives the sum a fixed rank.
static void keepGradientRanks(graph::NodeOp sum) {
  auto isReshaped = [](OpOperand &use) {
    auto user = dyn_cast<graph::NodeOp>(use.getOwner());
    return user && user.getKind() == "Reshape" && use.getOperandNumber() == 0;
  };
  if (sum.getKind() != "Sum" || sum.getNumOperands() != 2 ||
      !graph::getDefiningNode(sum.getOperand(1), "BroadcastGradientArgs") ||
      !llvm::all_of(sum->getUses(), isReshaped))
    return;
  NamedAttrList options(sum.getOptions());
  options.set("keep_dims", BoolAttr::get(sum.getContext(), true));
  sum.setOptionsAttr(options.getDictionary(sum.getContext()));
}

bool ModuleImporter::isAmbiguous(TensorType declared) const {
  constexpr int kFirstExactVersion = 22;
  return declared.hasRank() && declared.getRank() == 0 &&
         meta.graph_def().versions().producer() < kFirstExactVersion;
}

/// A signature may be wrong about its tensor, and TensorFlow goes by the
/// tensor.
TensorType ModuleImporter::getInputType(const format::TensorInfo &info,
                                        const format::Node *node) {
  format::Shape unknown;
  unknown.set_unknown_rank(true);
  TensorType declared =
      importType(builder.getContext(), info.dtype(),
                 info.has_tensor_shape() ? info.tensor_shape() : unknown);
  if (!node)
    return declared;
  format::DataType dtype =
      model.schemas.getResultType(*node, getResultNumber(info.name()));
  const format::Attr &shape = getAttr(*node, "shape");
  TensorType actual = importType(
      builder.getContext(), dtype == format::DT_INVALID ? info.dtype() : dtype,
      shape.has_shape() ? shape.shape() : unknown);
  bool isCredible = areCompatible(declared, actual) ||
                    (isAmbiguous(actual) &&
                     declared.getElementType() == actual.getElementType());
  return info.has_tensor_shape() && isCredible ? declared : actual;
}

const format::Node *ModuleImporter::findNode(StringRef tensor) const {
  const auto &nodes = meta.graph_def().node();
  auto found = llvm::find_if(nodes, [&](const format::Node &node) {
    return node.name() == getNodeName(tensor);
  });
  return found == nodes.end() ? nullptr : &*found;
}

const format::Tensor *
ModuleImporter::findDefault(const format::Signature &signature,
                            const std::string &key, StringRef tensor) const {
  if (auto given = signature.defaults().find(key);
      given != signature.defaults().end())
    return &given->second;
  const format::Node *node = findNode(tensor);
  if (!node || node->op() != "PlaceholderWithDefault" || node->input().empty())
    return nullptr;
  const format::Node *source = findNode(node->input(0));
  return source && source->op() == "Const" ? &getAttr(*source, "value").tensor()
                                           : nullptr;
}

func::FuncOp ModuleImporter::importFunction(StringRef name, const Ports &inputs,
                                            const Ports &outputs,
                                            ArrayRef<std::string> targets) {
  Location loc = NameLoc::get(builder.getStringAttr(name));
  std::string symbol = name.str();
  while (model.resources.namesVariable(symbol))
    symbol += "_entry";
  auto function =
      func::FuncOp::create(loc, symbol, builder.getFunctionType({}, {}));
  symbols.insert(function);
  Block *block = function.addEntryBlock();
  builder.setInsertionPointToEnd(block);
  Body body(model, builder, meta.graph_def().node());
  SmallVector<DictionaryAttr> hints;
  for (const auto &[key, info] : inputs) {
    TensorType type = getInputType(info, body.findNode(info.name()));
    NamedAttrList hint;
    if (isAmbiguous(type)) {
      hint.set(kDeclaredTypeAttr, TypeAttr::get(type));
      type = UnrankedTensorType::get(type.getElementType());
    }
    hints.push_back(hint.getDictionary(builder.getContext()));
    body.feed(info.name(), block->addArgument(
                               type, NameLoc::get(builder.getStringAttr(key))));
  }
  SmallVector<std::string> tensors;
  for (const auto &[key, info] : outputs)
    tensors.push_back(info.name());
  FailureOr<Values> results = body.run(tensors, targets);
  if (failed(results))
    return nullptr;
  func::ReturnOp::create(builder, loc, *results);
  function.setType(builder.getFunctionType(block->getArgumentTypes(),
                                           ValueRange(*results).getTypes()));

  function.setAllArgAttrs(hints);

  // Accesses name their variables, so most handles have served their purpose.
  model.references.clear();
  model.shards.clear();
  function.walk([](HandleOp handle) {
    if (handle.use_empty())
      handle.erase();
  });
  function.walk(keepGradientRanks);
  builder.setInsertionPointAfter(function);
  return function;
}

func::FuncOp ModuleImporter::importEntry(const std::string &key,
                                         const format::Signature &signature) {
  Ports inputs = flatten(signature.inputs()),
        outputs = flatten(signature.outputs());
  func::FuncOp function =
      importFunction(key.empty() ? "entry" : key, inputs, outputs, {});
  if (!function)
    return nullptr;
  for (auto [position, port] : llvm::enumerate(inputs)) {
    const auto &[name, info] = port;
    if (!isAddedNode(info.name()))
      function.setArgAttr(position, kTensorNameAttr,
                          builder.getStringAttr(info.name()));
    const format::Tensor *stored = findDefault(signature, name, info.name());
    if (!stored)
      continue;
    BlockArgument input = function.getArgument(position);
    TypedAttr value = importTensor(input.getLoc(), *stored);
    if (!value)
      return nullptr;
    if (areCompatible(value.getType(), input.getType()))
      function.setArgAttr(position, kDefaultAttr, value);
  }
  for (auto [position, info] :
       llvm::enumerate(llvm::make_second_range(outputs))) {
    if (!isAddedNode(info.name()))
      function.setResultAttr(position, kTensorNameAttr,
                             builder.getStringAttr(info.name()));
    TensorType type =
        importType(builder.getContext(), info.dtype(), info.tensor_shape());
    if (info.has_tensor_shape() && type.hasRank() && !isAmbiguous(type) &&
        areCompatible(type, function.getResultTypes()[position]))
      function.setResultAttr(position, kDeclaredTypeAttr, TypeAttr::get(type));
  }
  auto getNames = [&](const Ports &ports) {
    return builder.getStrArrayAttr(
        llvm::to_vector_of<StringRef>(llvm::make_first_range(ports)));
  };
  EntryOp::create(builder, function.getLoc(), key, function.getName(),
                  getNames(inputs), getNames(outputs), signature.method_name());
  return function;
}
