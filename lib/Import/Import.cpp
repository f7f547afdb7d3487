// Turns a SavedModel's signatures and its init op into functions.

#include "dv/Import/Import.h"

#include "Body.h"
#include "dv/Dialect/Graph.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Verifier.h"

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

private:
  func::FuncOp importFunction(StringRef name, const Ports &inputs,
                              const Ports &outputs,
                              ArrayRef<std::string> targets);
  TensorType getInputType(const format::TensorInfo &info,
                          const format::Node *node);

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

TensorType ModuleImporter::getInputType(const format::TensorInfo &info,
                                        const format::Node *node) {
  format::Shape shape = info.tensor_shape();
  // Before version 22 an empty shape also meant an unknown one.
  constexpr int kFirstExactVersion = 22;
  if (!info.has_tensor_shape() && node && getAttr(*node, "shape").has_shape())
    shape = getAttr(*node, "shape").shape();
  else if (!info.has_tensor_shape())
    shape.set_unknown_rank(true);
  if (shape.dim().empty() &&
      meta.graph_def().versions().producer() < kFirstExactVersion)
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
  auto function =
      func::FuncOp::create(loc, name, builder.getFunctionType({}, {}));
  symbols.insert(function);
  Block *block = function.addEntryBlock();
  builder.setInsertionPointToEnd(block);
  Body body(model, builder, meta.graph_def().node());
  for (const auto &[key, info] : inputs)
    body.feed(info.name(),
              block->addArgument(getInputType(info, body.findNode(info.name())),
                                 NameLoc::get(builder.getStringAttr(key))));
  SmallVector<std::string> tensors;
  for (const auto &[key, info] : outputs)
    tensors.push_back(info.name());
  FailureOr<Values> results = body.run(tensors, targets);
  if (failed(results))
    return nullptr;
  func::ReturnOp::create(builder, loc, *results);
  function.setType(builder.getFunctionType(block->getArgumentTypes(),
                                           ValueRange(*results).getTypes()));

  // Accesses name their variables, so most handles have served their purpose.
  model.references.clear();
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

OwningOpRef<ModuleOp> dv::importSavedModel(MLIRContext &context,
                                           const std::string &path,
                                           const ImportOptions &options) {
  context.loadDialect<DVDialect, graph::GraphDialect, func::FuncDialect,
                      scf::SCFDialect, tensor::TensorDialect>();
  Location nowhere = UnknownLoc::get(&context);
  llvm::Expected<format::LoadedModel> file =
      format::readSavedModel(path, options.tags);
  if (!file) {
    emitError(nowhere, toString(file.takeError()));
    return nullptr;
  }
  std::map<std::string, const format::Signature *> signatures;
  for (const auto &[key, signature] : file->meta.signature_def())
    if (key != format::kInitSignature && key != "__saved_model_train_op")
      signatures[key] = &signature;
  if (signatures.empty()) {
    emitError(nowhere) << "'" << path
                       << "' has no signature; save it with signatures=...";
    return nullptr;
  }
  for (const std::string &entry : options.entries)
    if (!signatures.contains(entry)) {
      emitError(nowhere) << "there is no entry '" << entry
                         << "'; the model has: "
                         << llvm::join(llvm::make_first_range(signatures),
                                       ", ");
      return nullptr;
    }

  OwningOpRef<ModuleOp> module = ModuleOp::create(nowhere);
  ModuleImporter importer(*file, *module);
  for (const auto &[key, signature] : signatures)
    if ((options.entries.empty() || llvm::is_contained(options.entries, key)) &&
        failed(importer.importEntry(key, *signature)))
      return nullptr;
  if (failed(importer.importInitializer()))
    return nullptr;
  // State first, as a reader would want it.
  for (Operation &op : llvm::make_early_inc_range(*module->getBody()))
    if (auto functions = module->getOps<func::FuncOp>();
        isa<VariableOp, TableOp>(op))
      op.moveBefore(*functions.begin());
  return succeeded(verify(*module)) ? std::move(module) : nullptr;
}
