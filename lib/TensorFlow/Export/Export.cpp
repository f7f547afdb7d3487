// Gathers a module's contents, and writes the files of a SavedModel or a
// GraphDef.

#include "dv/Export/Export.h"

#include "Contents.h"
#include "JitCalls.h"
#include "LocalConstants.h"
#include "dv/Core/Data.h"
#include "dv/Dialect/Origin.h"
#include "dv/Dialect/Schema.h"
#include "dv/Dialect/Spelling.h"
#include "dv/TensorFlow/Export/Tensors.h"
#include "dv/TensorFlow/Format/Checkpoint.h"
#include "dv/TensorFlow/Format/Files.h"
#include "dv/TensorFlow/Format/SavedModel.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

using namespace mlir;
using namespace dv;
using namespace dv::exporter;

/// Sorts the ports by name, and returns where each came from.
static SmallVector<unsigned> sortPorts(ArrayAttr names, TypeRange types,
                                       ArrayAttr attributes,
                                       std::vector<Port> &ports) {
  auto getName = [&](unsigned position) {
    return cast<StringAttr>(names[position]).str();
  };
  SmallVector<unsigned> order =
      llvm::to_vector(llvm::seq<unsigned>(names.size()));
  std::ranges::sort(order, {}, getName);
  for (unsigned position : order) {
    Port &port = ports.emplace_back(getName(position), types[position]);
    if (!attributes)
      continue;
    auto own = cast<DictionaryAttr>(attributes[position]);
    if (auto tensor = own.getAs<StringAttr>(kTensorNameAttr))
      port.tensor = tensor.str();
    port.defaultValue = own.getAs<ElementsAttr>(kDefaultAttr);
  }
  return order;
}

static void writeFunctions(SymbolTable &symbols, Library &library,
                           Contents &contents) {
  auto module = cast<ModuleOp>(symbols.getOp());
  for (VariableOp variable : module.getOps<VariableOp>()) {
    if (library.getWeights().shared.contains(variable))
      contents.constants.push_back(variable);
    else
      contents.variables.push_back(variable);
  }
  for (EntryOp op : module.getOps<EntryOp>()) {
    auto function = symbols.lookup<func::FuncOp>(op.getFunction());
    Entry &entry =
        contents.entries.emplace_back(op.getKey().str(), op.getMethod().str());
    SmallVector<unsigned> inputs =
        sortPorts(op.getInputs(), function.getArgumentTypes(),
                  function.getArgAttrsAttr(), entry.inputs);
    SmallVector<unsigned> outputs =
        sortPorts(op.getOutputs(), getPromisedTypes(function),
                  function.getResAttrsAttr(), entry.outputs);
    entry.function = library.add(function, inputs, outputs);
  }
  for (InitializerOp op : module.getOps<InitializerOp>()) {
    auto function = symbols.lookup<func::FuncOp>(op.getFunction());
    if (!llvm::hasSingleElement(function.front()))
      contents.initializers.push_back(library.add(function, {}, {}));
  }
}

/// The GraphDef version of TensorFlow 2.6, the oldest whose files dv is tested
/// on.
static constexpr int kGraphVersion = 808;

/// Lowers the version as far as the retired ops that are left need.
static format::Version chooseVersion(ModuleOp module) {
  format::Version version;
  version.set_producer(kGraphVersion);
  version.set_min_consumer(12);
  module.walk([&](graph::NodeOp node) {
    const Schema *schema = findSchema(node.getKind());
    if (schema && schema->retiredAt != 0)
      version.set_producer(std::min(version.producer(), schema->retiredAt - 1));
  });
  return version;
}

/// A checkpoint needs a value even for a variable that is set before it is
/// read.
static rt::Tensor getInitialValue(VariableOp variable,
                                  const Contents &contents) {
  if (variable.getInitial())
    return toTensor(variable.getInitialAttr());
  bool hasInitializer =
      llvm::any_of(contents.initializers, [&](const WrittenFunction &function) {
        return llvm::is_contained(function.captures, variable.getSymNameAttr());
      });
  if (!hasInitializer && !variable->hasAttr(kScratchAttr))
    rt::fail("the variable '", variable.getName().str(),
             "' has no value in the checkpoint and no initializer");
  TensorType declared = variable.getType();
  rt::TensorType type = toRuntimeType(
      declared.hasRank() ? declared : declared.clone(ArrayRef<int64_t>()));
  std::ranges::replace(type.shape, rt::kDynamic, 0);
  return rt::Tensor::zeros(type.dtype, type.shape);
}

static llvm::Error writeCheckpoint(const Contents &contents,
                                   const format::CheckpointObjects &objects,
                                   const std::string &folder) {
  std::map<std::string, format::StoredTensor> tensors;
  tensors[format::kObjectsKey.str()] = {
      format::DT_STRING, {}, {objects.SerializeAsString()}};
  std::vector<rt::Tensor> owners;
  auto add = [&](const std::string &key, const rt::Tensor &value) {
    owners.push_back(value);
    format::StoredTensor &stored = tensors[key];
    stored = {static_cast<format::DataType>(value.getDType()),
              value.getShape()};
    stored.bytes = {value.getBytes(), value.getByteSize()};
    if (value.getDType() == rt::DType::String)
      llvm::append_range(stored.strings, value.strings());
  };
  for (auto [position, variable] : llvm::enumerate(contents.variables))
    add(getCheckpointKey(position), getInitialValue(variable, contents));
  for (const Table &table : contents.tables) {
    if (!table.keys)
      continue;
    add(table.getCheckpointKey() + "-keys", toTensor(table.keys));
    add(table.getCheckpointKey() + "-values", toTensor(table.values));
  }
  return format::writeCheckpoint(format::getCheckpointPrefix(folder), tensors);
}

static llvm::Error writeSavedModel(ModuleOp module, const std::string &folder,
                                   const ExportOptions &options) {
  format::SavedModel model;
  model.set_saved_model_schema_version(1);
  format::MetaGraph &meta = *model.add_meta_graphs();
  format::MetaGraph::Info &info = *meta.mutable_meta_info_def();
  info.add_tags("serve");
  info.set_stripped_default_attrs(true);
  if (auto version = module->getAttrOfType<StringAttr>(kModelVersionAttr))
    info.set_meta_graph_version(version.str());
  format::Graph &graph = *meta.mutable_graph_def();
  *graph.mutable_versions() = chooseVersion(module);

  SymbolTable symbols(module);
  Contents contents{.tables = listTables(module),
                    .assets = listAssets(symbols)};
  moveContentsToCheckpoint(symbols, contents.tables);
  Weights weights = placeWeights(symbols, options.inlinesWeights);
  Library library(*graph.mutable_library(), symbols, weights);
  writeFunctions(symbols, library, contents);
  NodeNames nodes = writeServingGraph(contents, library, meta);
  // Python imports functions at its own graph version, which refuses a retired
  // op. So only the graph's loaders can take such a model, as with its source.
  format::CheckpointObjects objects;
  if (graph.versions().producer() == kGraphVersion)
    objects = writeObjectGraph(contents, nodes, library,
                               *meta.mutable_object_graph_def());
  if (llvm::Error error = carryFiles(module, contents, folder))
    return error;
  if (llvm::Error error = writeCheckpoint(contents, objects, folder))
    return error;
  return format::writeMessage(model, folder + "/saved_model.pb");
}

static EntryOp getOnlyEntry(ModuleOp module) {
  SmallVector<EntryOp> entries(module.getOps<EntryOp>());
  if (entries.size() != 1)
    rt::fail("a GraphDef holds one entry, and the model has ", entries.size(),
             "; choose one with --entry");
  return entries[0];
}

static llvm::Error writeGraphDef(ModuleOp module, const std::string &path,
                                 const ExportOptions &) {
  EntryOp entry = getOnlyEntry(module);
  for (VariableOp variable : module.getOps<VariableOp>())
    rt::fail(
        "a frozen GraphDef cannot hold the variable '",
        variable.getName().str(),
        "'; fix it with --bind or --drop-unread-state, or write a SavedModel");
  for (AssetOp asset : module.getOps<AssetOp>())
    rt::fail("a GraphDef cannot hold the asset '", asset.getPath().str(),
             "'; write a SavedModel");
  format::Graph graph;
  *graph.mutable_versions() = chooseVersion(module);
  SymbolTable symbols(module);
  Contents contents{.tables = listTables(module)};
  Weights weights = placeWeights(symbols, /*inlinesAll=*/true);
  Library library(*graph.mutable_library(), symbols, weights);
  writeFunctions(symbols, library, contents);
  writeFrozenGraph(contents, entry, graph);
  GraphPorts nodes(entry);
  emitRemark(UnknownLoc::get(module.getContext()))
      << "the graph's inputs are '" << llvm::join(nodes.inputs, ",")
      << "', and its outputs '" << llvm::join(nodes.outputs, ",") << "'"
      << (contents.initializers.empty() ? "" : "; run init_all_tables first");
  return format::writeMessage(graph, path);
}

using Writer = llvm::Error (*)(ModuleOp, const std::string &,
                               const ExportOptions &);

/// Writes a copy of the module, which the writer may change, and checks that.
static llvm::Error writeChecked(ModuleOp module, const std::string &path,
                                const ExportOptions &options, Writer write) {
  try {
    OwningOpRef<ModuleOp> copy = module.clone();
    spellInGraph(*copy);
    regroupJitCalls(*copy);
    copySmallConstantsIntoRegions(*copy);
    if (llvm::Error error = write(*copy, path, options))
      return error;
  } catch (const std::runtime_error &failure) {
    return llvm::createStringError(Twine(failure.what()));
  }
  if (options.check && failed(options.check(path)))
    return llvm::createStringError(
        "the output did not pass its check, so nothing was written");
  return llvm::Error::success();
}

static LogicalResult report(ModuleOp module, llvm::Error error) {
  if (!error)
    return success();
  return emitError(UnknownLoc::get(module.getContext()),
                   toString(std::move(error)));
}

LogicalResult dv::exportSavedModel(ModuleOp module, const std::string &path,
                                   const ExportOptions &options) {
  auto fill = [&](const std::string &folder) {
    return writeChecked(module, folder, options, writeSavedModel);
  };
  return report(module, format::writeFolder(path, options.replace, fill));
}

LogicalResult dv::exportSavedModel(ModuleOp module, const std::string &path,
                                   bool replace) {
  return exportSavedModel(module, path, ExportOptions{replace});
}

LogicalResult dv::exportGraphDef(ModuleOp module, const std::string &path,
                                 const ExportOptions &options) {
  auto refuse = [&](StringRef cause) {
    return emitError(UnknownLoc::get(module.getContext()))
           << "cannot write '" << path << "': " << cause;
  };
  if (llvm::sys::path::filename(path) == "saved_model.pb")
    return refuse("a GraphDef of that name would be taken for a SavedModel; "
                  "give -o the model's folder");
  if (llvm::sys::fs::exists(path) && !llvm::sys::fs::is_regular_file(path))
    return refuse("it is not a regular file");
  if (llvm::sys::fs::exists(path) && !options.replace)
    return refuse("it exists; choose another name, or pass --force");
  auto fill = [&](const std::string &file) {
    return writeChecked(module, file, options, writeGraphDef);
  };
  return report(module, format::publishFile(path, fill));
}
