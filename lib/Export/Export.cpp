// Gathers a module's contents and writes a SavedModel's files.

#include "dv/Export/Export.h"

#include "Contents.h"
#include "dv/Format/Checkpoint.h"
#include "dv/Format/Files.h"
#include "dv/Format/SavedModel.h"
#include "dv/Ops/Data.h"

#include "llvm/Support/FileSystem.h"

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

static Contents writeFunctions(ModuleOp module, Library &library) {
  SymbolTable symbols(module);
  Contents contents;
  llvm::append_range(contents.variables, module.getOps<VariableOp>());
  llvm::append_range(contents.tables, module.getOps<TableOp>());
  for (EntryOp op : module.getOps<EntryOp>()) {
    auto function = symbols.lookup<func::FuncOp>(op.getFunction());
    Entry &entry =
        contents.entries.emplace_back(op.getKey().str(), op.getMethod().str());
    SmallVector<unsigned> inputs =
        sortPorts(op.getInputs(), function.getArgumentTypes(), entry.inputs);
    SmallVector<unsigned> outputs =
        sortPorts(op.getOutputs(), function.getResultTypes(), entry.outputs);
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

  Library library(*meta.mutable_graph_def()->mutable_library());
  Contents contents = writeFunctions(module, library);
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
          return writeFiles(module, folder);
        } catch (const rt::Error &failure) {
          return llvm::createStringError(Twine(failure.what()));
        }
      });
  if (error)
    return emitError(UnknownLoc::get(module.getContext()),
                     toString(std::move(error)));
  return success();
}
