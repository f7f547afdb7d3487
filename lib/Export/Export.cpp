// Gathers a module's contents and writes a SavedModel's files.

#include "dv/Export/Export.h"

#include "Contents.h"
#include "dv/Dialect/Spelling.h"
#include "dv/Format/Checkpoint.h"
#include "dv/Format/Files.h"
#include "dv/Format/SavedModel.h"
#include "dv/Ops/Data.h"

#include <filesystem>

using namespace mlir;
using namespace dv;
using namespace dv::exporter;

/// Sorts the ports by name, and returns where each came from.
static SmallVector<unsigned> sortPorts(ArrayAttr names, TypeRange types,
                                       std::vector<Port> &ports) {
  auto getName = [&](unsigned position) {
    return cast<StringAttr>(names[position]).str();
  };
  SmallVector<unsigned> order =
      llvm::to_vector(llvm::seq<unsigned>(names.size()));
  std::ranges::sort(order, {}, getName);
  for (unsigned position : order)
    ports.push_back({getName(position), types[position]});
  return order;
}

/// Turns large constants back into variables if the graph could not hold them.
static void spillLargeConstants(ModuleOp module) {
  constexpr int64_t kGraphBudget = int64_t{1900} << 20, kLarge = 1 << 16;
  auto getBytes = [](ConstantOp op) {
    auto dtype =
        static_cast<rt::DType>(getTypeNumber(op.getType().getElementType()));
    return op.getType().getNumElements() *
           static_cast<int64_t>(rt::getWidth(dtype));
  };
  int64_t total = 0;
  module.walk([&](ConstantOp op) { total += getBytes(op); });
  if (total <= kGraphBudget)
    return;
  emitRemark(module.getLoc(), "kept the large frozen weights in the "
                              "checkpoint, since a graph cannot pass 2 GB");
  SymbolTable symbols(module);
  DenseMap<Attribute, VariableOp> variables;
  module.walk([&](ConstantOp op) {
    if (getBytes(op) < kLarge)
      return;
    VariableOp &variable = variables[op.getValue()];
    if (!variable)
      variable = addVariable(symbols, op.getLoc(), "frozen", op.getType(),
                             op.getValue());
    OpBuilder builder(op);
    op.replaceAllUsesWith(
        ReadOp::create(builder, op.getLoc(), variable).getResult());
    op.erase();
  });
}

static llvm::Error copyAssets(ModuleOp module, const Contents &contents,
                              const std::string &folder) {
  namespace fs = std::filesystem;
  SmallVector<std::pair<fs::path, fs::path>> copies;
  for (auto [asset, file] : contents.assets)
    copies.emplace_back(asset.getPath().str(),
                        fs::path(folder) / "assets" / file);
  if (auto extra = module->getAttrOfType<StringAttr>(kExtraAssetsAttr)) {
    format::LoadedModel source{fs::path(extra.str()).parent_path()};
    for (const fs::directory_entry &entry :
         fs::recursive_directory_iterator(extra.str()))
      if (!source.owns(entry.path()))
        rt::fail("'", entry.path().string(),
                 "' links to a file outside the model; replace it with a copy");
      else if (entry.is_regular_file())
        copies.emplace_back(entry,
                            fs::path(folder) / "assets.extra" /
                                entry.path().lexically_relative(extra.str()));
  }
  // Not fs::copy, which would make the copy of a read-only model read-only.
  for (const auto &[from, to] : copies) {
    auto bytes = llvm::MemoryBuffer::getFile(from.string());
    if (!bytes)
      return llvm::createFileError(from.string(), bytes.getError());
    if (llvm::Error error = format::writeFile(to, [&](raw_ostream &file) {
          file << (*bytes)->getBuffer();
          return llvm::Error::success();
        }))
      return error;
  }
  return llvm::Error::success();
}

static Contents writeFunctions(ModuleOp module, SymbolTable &symbols,
                               Library &library) {
  Contents contents;
  std::set<std::string> files;
  for (AssetOp asset : module.getOps<AssetOp>()) {
    std::string file = std::filesystem::path(asset.getPath().str()).filename();
    while (!files.insert(file).second)
      file.insert(0, "_");
    contents.assets.emplace_back(asset, file);
  }
  llvm::append_range(contents.variables, module.getOps<VariableOp>());
  llvm::append_range(contents.tables, module.getOps<TableOp>());
  for (EntryOp op : module.getOps<EntryOp>()) {
    auto function = symbols.lookup<func::FuncOp>(op.getFunction());
    Entry &entry =
        contents.entries.emplace_back(op.getKey().str(), op.getMethod().str());
    SmallVector<unsigned> inputs =
        sortPorts(op.getInputs(), function.getArgumentTypes(), entry.inputs);
    SmallVector<unsigned> outputs =
        sortPorts(op.getOutputs(), getPromisedTypes(function), entry.outputs);
    entry.function = library.add(function, inputs, outputs);
  }
  for (InitializerOp op : module.getOps<InitializerOp>())
    contents.initializers.push_back(
        library.add(symbols.lookup<func::FuncOp>(op.getFunction()), {}, {}));
  return contents;
}

/// A checkpoint needs a value even for a variable that is set before it is
/// read.
static rt::Tensor getInitialValue(VariableOp variable,
                                  const Contents &contents) {
  if (variable.getInitial())
    return toTensor(variable.getInitialAttr());
  if (!variable->hasAttr(kScratchAttr) &&
      llvm::none_of(contents.initializers,
                    [&](const WrittenFunction &function) {
                      return llvm::is_contained(function.captures,
                                                variable.getSymNameAttr());
                    }))
    rt::fail("the variable '", variable.getName().str(),
             "' has no value in the checkpoint and no initializer");
  TensorType declared = variable.getType();
  rt::TensorType type = toRuntimeType(
      declared.hasRank() ? declared : declared.clone(ArrayRef<int64_t>()));
  std::ranges::replace(type.shape, rt::kDynamic, 0);
  return rt::Tensor::zeros(type.dtype, type.shape);
}

static llvm::Error writeFiles(ModuleOp module, const std::string &folder) {
  format::SavedModel model;
  model.set_saved_model_schema_version(1);
  format::MetaGraph &meta = *model.add_meta_graphs();
  meta.mutable_meta_info_def()->add_tags("serve");
  meta.mutable_meta_info_def()->set_stripped_default_attrs(true);
  // The graph version of TensorFlow 2.6, the oldest whose files dv is tested
  // on.
  meta.mutable_graph_def()->mutable_versions()->set_producer(808);
  meta.mutable_graph_def()->mutable_versions()->set_min_consumer(12);

  spillLargeConstants(module);
  SymbolTable symbols(module);
  Library library(meta, symbols);
  Contents contents = writeFunctions(module, symbols, library);
  if (llvm::Error error = copyAssets(module, contents, folder))
    return error;
  writeServingGraph(contents, meta);
  format::CheckpointObjects objects =
      writeObjectGraph(contents, library, *meta.mutable_object_graph_def());

  std::map<std::string, format::StoredTensor> tensors;
  tensors[format::kObjectsKey.str()] = {
      format::DT_STRING, {}, {objects.SerializeAsString()}};
  std::vector<rt::Tensor> values;
  for (VariableOp variable : contents.variables) {
    format::StoredTensor &stored = tensors[getCheckpointKey(values.size())];
    const rt::Tensor &value =
        values.emplace_back(getInitialValue(variable, contents));
    stored = {exportDType(variable.getType()), value.getShape()};
    stored.bytes = {value.getBytes(), value.getByteSize()};
    if (value.getDType() == rt::DType::String)
      llvm::append_range(stored.strings, value.strings());
  }
  if (llvm::Error error =
          format::writeCheckpoint(format::getCheckpointPrefix(folder), tensors))
    return error;
  return format::writeSavedModel(model, folder);
}

LogicalResult dv::exportSavedModel(ModuleOp module, const std::string &path,
                                   bool replace) {
  llvm::Error error = format::writeFolder(
      path, replace, [&](const std::string &folder) -> llvm::Error {
        try {
          OwningOpRef<ModuleOp> copy = module.clone();
          spellInGraph(*copy);
          return writeFiles(*copy, folder);
        } catch (const std::runtime_error &failure) {
          return llvm::createStringError(Twine(failure.what()));
        }
      });
  if (error)
    return emitError(UnknownLoc::get(module.getContext()),
                     toString(std::move(error)));
  return success();
}
