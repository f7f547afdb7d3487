// Turns a SavedModel's signatures and its init op into functions.

#include "dv/Import/Import.h"

#include "Body.h"
#include "Entries.h"
#include "dv/Dialect/Graph.h"
#include "dv/Runtime/Suggest.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Verifier.h"
#include "llvm/Support/FileSystem.h"

using namespace mlir;
using namespace dv;
using namespace dv::importer;

namespace {

/// A signature's tensors by name, in order.
using Ports = std::map<std::string, format::TensorInfo>;

class ModuleImporter {
public:
  ModuleImporter(const format::LoadedModel &file, ModuleOp module)
      : meta(file.meta), symbols(module), model(file, symbols),
        builder(module.getContext()) {}

  LogicalResult importEntry(const std::string &key,
                            const format::Signature &signature);
  LogicalResult importInitializer();
  void restoreTables();
  bool hasReplicas() { return model.tracing.countReplicas() > 1; }

private:
  func::FuncOp importFunction(StringRef name, const Ports &inputs,
                              const Ports &outputs,
                              ArrayRef<std::string> targets);
  TensorType getDeclaredType(const format::TensorInfo &info,
                             const format::Node *node);
  /// Before version 22 an empty shape also meant an unknown one.
  bool isAmbiguous(TensorType declared) const {
    constexpr int kFirstExactVersion = 22;
    return declared.hasRank() && declared.getRank() == 0 &&
           meta.graph_def().versions().producer() < kFirstExactVersion;
  }

  const format::MetaGraph &meta;
  SymbolTable symbols;
  Model model;
  OpBuilder builder;
};

} // namespace

/// Gives each part of a sparse or ragged tensor a port of its own.
static Ports
flatten(const google::protobuf::Map<std::string, format::TensorInfo> &infos) {
  Ports ports;
  for (const auto &[key, info] : infos) {
    const auto &parts = info.composite_tensor().components();
    auto kind = info.composite_tensor().type_spec().type_spec_class();
    if (info.has_coo_sparse()) {
      auto add = [&](const char *part, const std::string &name,
                     format::DataType dtype, int rank) {
        format::TensorInfo &port = ports[key + part];
        port.set_name(name);
        port.set_dtype(dtype);
        while (rank-- > 0)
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
      std::string part = std::to_string(i);
      if (kind == format::TypeSpec::RAGGED_TENSOR_SPEC)
        part = i == 0   ? "values"
               : i == 1 ? "row_splits"
                        : "row_splits_" + std::to_string(i - 1);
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

TensorType ModuleImporter::getDeclaredType(const format::TensorInfo &info,
                                           const format::Node *node) {
  format::Shape shape = info.tensor_shape();
  if (!info.has_tensor_shape() && node && getAttr(*node, "shape").has_shape())
    shape = getAttr(*node, "shape").shape();
  else if (!info.has_tensor_shape())
    shape.set_unknown_rank(true);
  format::DataType dtype = info.dtype();
  if (dtype == format::DT_INVALID && node)
    dtype = getAttr(*node, "dtype").type();
  return importType(builder.getContext(), dtype, shape);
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
    TensorType type = getDeclaredType(info, body.findNode(info.name()));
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

LogicalResult ModuleImporter::importEntry(const std::string &key,
                                          const format::Signature &signature) {
  Ports inputs = flatten(signature.inputs()),
        outputs = flatten(signature.outputs());
  func::FuncOp function =
      importFunction(key.empty() ? "entry" : key, inputs, outputs, {});
  if (!function)
    return failure();
  for (auto [position, info] :
       llvm::enumerate(llvm::make_second_range(outputs))) {
    TensorType type = getDeclaredType(info, nullptr);
    if (type.hasRank() && !isAmbiguous(type) &&
        areCompatible(type, function.getResultTypes()[position]))
      function.setResultAttr(position, kDeclaredTypeAttr, TypeAttr::get(type));
  }
  auto getNames = [&](const Ports &ports) {
    return builder.getStrArrayAttr(
        llvm::to_vector_of<StringRef>(llvm::make_first_range(ports)));
  };
  EntryOp::create(builder, function.getLoc(), key, function.getName(),
                  getNames(inputs), getNames(outputs), signature.method_name());
  return success();
}

LogicalResult ModuleImporter::importInitializer() {
  SmallVector<std::string> targets;
  auto signature = meta.signature_def().find(format::kInitSignature.str());
  if (signature != meta.signature_def().end())
    for (const auto &[key, info] : signature->second.outputs())
      targets.push_back("^" + info.name());
  for (const char *name : {"saved_model_main_op", "legacy_init_op"})
    if (auto found = meta.collection_def().find(name);
        targets.empty() && found != meta.collection_def().end())
      for (const std::string &node : found->second.node_list().value())
        targets.push_back("^" + node);
  func::FuncOp function = importFunction("initialize", {}, {}, targets);
  if (!function)
    return failure();
  if (llvm::hasSingleElement(function.front()))
    symbols.erase(function);
  else
    InitializerOp::create(builder, function.getLoc(), function.getName());
  return success();
}

/// A loader restores the checkpoint before it runs the init op.
void ModuleImporter::restoreTables() {
  if (model.resources.getTableContents().empty())
    return;
  Location loc = NameLoc::get(builder.getStringAttr("restore_tables"));
  auto function = func::FuncOp::create(loc, "restore_tables",
                                       builder.getFunctionType({}, {}));
  symbols.insert(function, symbols.getOp()->getRegion(0).front().begin());
  builder.setInsertionPointAfter(function);
  InitializerOp::create(builder, loc, function.getName());
  builder.setInsertionPointToEnd(function.addEntryBlock());
  for (auto [table, keys, values] : model.resources.getTableContents())
    graph::NodeOp::create(builder, loc, TypeRange(), "LookupTableImportV2",
                          ValueRange{HandleOp::create(builder, loc, table),
                                     ConstantOp::create(builder, loc, keys),
                                     ConstantOp::create(builder, loc, values)},
                          builder.getDictionaryAttr({}), nullptr);
  func::ReturnOp::create(builder, loc);
}

static std::set<std::string> listSignatures(const format::MetaGraph &meta) {
  std::set<std::string> keys;
  for (const auto &[key, signature] : meta.signature_def())
    if (key != format::kInitSignature && key != "__saved_model_train_op")
      keys.insert(key);
  return keys;
}

/// Gives each wanted entry a signature in `meta`, and returns their keys.
static llvm::Expected<std::set<std::string>>
chooseEntries(format::MetaGraph &meta, const ImportOptions &options) {
  if (!options.outputs.empty())
    if (llvm::Error error = addGraphSignature(meta, options.outputs))
      return error;
  std::set<std::string> offered = listSignatures(meta);
  std::set<std::string> wanted(options.entries.begin(), options.entries.end());
  if (wanted.empty() && !offered.empty())
    return offered;
  std::vector<std::string> functions = listSavedFunctions(meta);
  if (wanted.empty())
    wanted.insert(functions.begin(), functions.end());
  if (wanted.empty())
    return llvm::createStringError("the model has no signature and no saved "
                                   "function; save it with signatures=...");
  for (const std::string &key : wanted) {
    llvm::Expected<bool> exists =
        offered.contains(key) ? true : addFunctionSignature(meta, key);
    if (!exists)
      return exists.takeError();
    if (!*exists)
      return llvm::createStringError(
          "there is no entry '" + key + "'; " +
          rt::suggest(
              key, llvm::to_vector_of<std::string>(
                       llvm::concat<const std::string>(offered, functions))) +
          "the model has: " +
          (offered.empty() ? llvm::join(functions, ", ")
                           : llvm::join(offered, ", ")));
  }
  return wanted;
}

OwningOpRef<ModuleOp> dv::importSavedModel(MLIRContext &context,
                                           const std::string &path,
                                           const ImportOptions &options) {
  context.loadDialect<DVDialect, graph::GraphDialect, func::FuncDialect,
                      scf::SCFDialect, tensor::TensorDialect>();
  Location nowhere = UnknownLoc::get(&context);
  llvm::Expected<format::LoadedModel> file =
      options.outputs.empty() ? format::readSavedModel(path, options.tags)
                              : format::readGraphDef(path);
  if (!file) {
    emitError(nowhere, toString(file.takeError()));
    return nullptr;
  }
  bool hasSignatures =
      file->meta.signature_def().size() >
      file->meta.signature_def().count(format::kInitSignature.str());
  llvm::Expected<std::set<std::string>> entries =
      chooseEntries(file->meta, options);
  if (!entries) {
    emitError(nowhere) << "'" << path << "': " << toString(entries.takeError());
    return nullptr;
  }

  OwningOpRef<ModuleOp> module = ModuleOp::create(nowhere);
  ModuleImporter importer(*file, *module);
  if (options.withSiblings && importer.hasReplicas())
    entries->merge(listSignatures(file->meta));
  for (const std::string &key : *entries)
    if (failed(importer.importEntry(key, file->meta.signature_def().at(key))))
      return nullptr;
  if (failed(importer.importInitializer()))
    return nullptr;
  importer.restoreTables();
  if (std::string extra = file->folder + "/assets.extra";
      !file->folder.empty() && llvm::sys::fs::is_directory(extra))
    (*module)->setAttr(kExtraAssetsAttr, StringAttr::get(&context, extra));
  if (!hasSignatures)
    (*module)->setAttr(kUnsignedAttr, UnitAttr::get(&context));
  // State first, as a reader would want it.
  Operation *firstFunction = *module->getOps<func::FuncOp>().begin();
  for (Operation &op : llvm::make_early_inc_range(*module->getBody()))
    if (isa<VariableOp, TableOp, AssetOp>(op))
      op.moveBefore(firstFunction);
  return succeeded(verify(*module)) ? std::move(module) : nullptr;
}
