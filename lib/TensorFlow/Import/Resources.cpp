// Finds the variable or the asset behind each node that makes a handle.
// Tables.cpp does so for tables.
//
// Names are not unique in TensorFlow 2, so its variables are bound through the
// object graph. Those of TensorFlow 1 are found by following the saver.

#include "Resources.h"

#include "Origin.h"
#include "Schedule.h"
#include "dv/Runtime/Error.h"
#include "dv/TensorFlow/Format/Identify.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

using namespace mlir;
using namespace dv;
using namespace dv::importer;

Resources::Resources(const format::LoadedModel &model, SymbolTable &symbols)
    : model(model), symbols(symbols) {
  findObjects();
  findRestores();
  findAssets();
  for (const auto &[name, collection] : model.meta.collection_def()) {
    format::VariableRecord record;
    for (const std::string &bytes : collection.bytes_list().value())
      if (name == "variables" && record.ParseFromString(bytes))
        records[getNodeName(record.variable_name())] = record;
  }
}

const format::ObjectGraph::Binding *
Resources::getBinding(const format::Node &call) const {
  const auto &bindings = model.meta.object_graph_def().concrete_functions();
  auto found = bindings.find(getAttr(call, "f").func().name());
  return found == bindings.end() ? nullptr : &found->second;
}

void Resources::findObjects() {
  const auto &nodes = model.meta.object_graph_def().nodes();
  llvm::StringMap<int> repeats;
  for (const format::Object &object : nodes) {
    std::string stem = object.variable().name().empty()
                           ? "variable"
                           : object.variable().name();
    std::string &name = objectNames.emplace_back(stem);
    while (object.has_variable() && !variableNames.insert(name).second)
      name = stem + "_" + std::to_string(repeats[stem]++);
  }
  for (const format::Node &node : model.meta.graph_def().node())
    if (llvm::is_contained<StringRef>({"VarHandleOp", "Variable", "VariableV2"},
                                      node.op()))
      variableNames.insert(node.name());
  for (const format::Node &call : model.meta.graph_def().node()) {
    const format::ObjectGraph::Binding *binding = getBinding(call);
    if (!binding)
      continue;
    auto data = llvm::make_filter_range(
        call.input(), [](StringRef input) { return !input.starts_with("^"); });
    for (auto [input, id] : llvm::zip(llvm::reverse(data),
                                      llvm::reverse(binding->bound_inputs()))) {
      if (id < 0 || id >= nodes.size())
        continue;
      if (nodes[id].has_variable())
        objects[getNodeName(input)] = id;
      else if (nodes[id].has_resource())
        resourceObjects[getNodeName(input)] = id;
    }
  }
}

std::optional<int>
Resources::findResourceObject(const format::Node &node) const {
  auto found = resourceObjects.find(node.name());
  if (found == resourceObjects.end())
    return std::nullopt;
  return found->second;
}

bool Resources::isInCheckpoint(const format::Node &node,
                               std::optional<int> object) const {
  if (!object)
    return restores.contains(node.name());
  return !model.meta.object_graph_def()
              .nodes(*object)
              .saveable_objects()
              .empty();
}

void Resources::findAssets() {
  for (const format::AssetFile &asset : listAssets(model.meta))
    assets[getNodeName(asset.tensor_info().name())] = asset.filename();
  for (const format::Node &node : model.meta.graph_def().node())
    if (node.op() == "AssignVariableOp" && node.input_size() >= 2 &&
        assets.contains(getNodeName(node.input(1))) &&
        !restores.contains(node.input(0))) {
      std::string file = assets[getNodeName(node.input(1))];
      assets[node.input(0)] = file;
    }
}

/// Why the asset `file`, which is at `path`, cannot be read; empty if it can.
static StringRef findAssetProblem(const format::LoadedModel &model,
                                  StringRef file, const std::string &path) {
  if (llvm::is_contained(llvm::split(file, '/'), "..") || !model.owns(path))
    return "it is outside the model's folder; copy it into assets/";
  if (file.contains('\0') || !llvm::sys::fs::is_regular_file(path))
    return "it is missing; copy the model's whole folder, with assets/";
  return format::identifyStandIn(path);
}

AssetOp Resources::getAsset(const format::Node &node, Location loc) {
  const std::string &file = assets[node.name()];
  AssetOp &asset = assetsByFile[file];
  if (asset)
    return asset;
  std::string path = model.folder + "/assets/" + file;
  StringRef problem = findAssetProblem(model, file, path);
  if (!problem.empty()) {
    emitError(loc) << "cannot read the asset '" << path << "': " << problem;
    return nullptr;
  }
  OpBuilder builder(loc.getContext());
  asset = AssetOp::create(builder, loc, llvm::sys::path::filename(file), path);
  symbols.insert(asset);
  return asset;
}

void Resources::findRestores() {
  llvm::StringMap<const format::Node *> nodes;
  for (const format::Node &node : model.meta.graph_def().node())
    nodes[node.name()] = &node;
  auto getString = [&](const format::Node &restore, int input, int position) {
    const format::Node *list =
        input < restore.input_size()
            ? nodes.lookup(getNodeName(restore.input(input)))
            : nullptr;
    const auto &strings =
        getAttr(list ? *list : restore, "value").tensor().string_val();
    // A list of one repeated string is stored short.
    return strings.empty() ? ""
                           : strings[std::min(position, strings.size() - 1)];
  };
  for (const format::Node &assign : model.meta.graph_def().node()) {
    // Whatever it restores, an op takes the handle and then the values.
    if (assign.input_size() < 2 || assign.input(1).starts_with('^'))
      continue;
    StringRef value = assign.input(1);
    const format::Node *source = nodes.lookup(getNodeName(value));
    constexpr int kMaxIdentities = 8;
    for (int i = 0; i < kMaxIdentities; ++i) {
      if (!source || source->op() != "Identity" || source->input_size() == 0)
        break;
      value = source->input(0);
      source = nodes.lookup(getNodeName(value));
    }
    if (!source || source->op() != "RestoreV2" || source->input_size() < 3)
      continue;
    // An initializer may restore from some other checkpoint: a warm start.
    if (getNodeName(source->input(0)) !=
        getNodeName(model.meta.saver_def().filename_tensor_name()))
      continue;
    uint16_t position = 0;
    llvm::to_integer(value.split(':').second, position);
    restores[getNodeName(assign.input(0))] = {getString(*source, 1, position),
                                              getString(*source, 2, position)};
  }
}

LogicalResult Resources::openCheckpoint() {
  if (checkpoint)
    return success();
  Location nowhere = UnknownLoc::get(symbols.getOp()->getContext());
  auto opened =
      format::CheckpointReader::open(format::getCheckpointPrefix(model.folder));
  if (!opened)
    return emitError(nowhere, toString(opened.takeError()));
  checkpoint = std::move(*opened);
  if (!checkpoint->contains(format::kObjectsKey.str()))
    return success();
  auto stored = checkpoint->read(format::kObjectsKey.str());
  if (!stored)
    return emitError(nowhere, toString(stored.takeError()));
  if (stored->strings.size() != 1 ||
      !checkpointObjects.ParseFromString(stored->strings[0]))
    return emitError(nowhere) << "the list of objects in the checkpoint of '"
                              << model.folder << "' is damaged";
  return success();
}

TypedAttr Resources::read(const Source &source, Location loc,
                          std::vector<int64_t> *offsets) {
  if (failed(openCheckpoint()))
    return nullptr;
  auto stored = checkpoint->read(source.key, source.part);
  if (!stored) {
    emitError(loc, toString(stored.takeError()));
    return nullptr;
  }
  if (offsets && !source.part.empty())
    *offsets = stored->starts;
  return importTensor(loc, *stored);
}

/// Both kinds of record have these fields.
template <typename Record>
static void setPolicy(VariableOp variable, const Record &record) {
  variable.setTrainable(record.trainable());
  if (record.synchronization() == format::VARIABLE_SYNCHRONIZATION_ON_READ)
    variable.setSynchronization(Synchronization::OnRead);
  variable.setAggregation(
      symbolizeAggregation(record.aggregation()).value_or(Aggregation::None));
}

VariableOp Resources::getObject(int id, Location loc) {
  if (VariableOp known = variablesByObject.lookup(id))
    return known;
  if (failed(openCheckpoint()))
    return nullptr;
  const format::Object::Variable &saved =
      model.meta.object_graph_def().nodes(id).variable();
  Source source;
  if (id < checkpointObjects.nodes_size())
    for (const auto &value : checkpointObjects.nodes(id).attributes())
      if (value.name() == "VARIABLE_VALUE")
        source.key = value.checkpoint_key();
  if (source.key.empty()) {
    emitError(loc) << "the checkpoint in '" << model.folder
                   << "' has no value for '" << saved.name()
                   << "'; it may belong to another model";
    return nullptr;
  }
  TypedAttr initial = read(source, loc);
  if (!initial)
    return nullptr;
  VariableOp variable = addVariable(
      symbols, loc, objectNames[id],
      importType(loc.getContext(), saved.dtype(), saved.shape()), initial);
  setPolicy(variable, saved);
  if (!saved.device().empty())
    variable->setAttr(kDeviceAttr,
                      StringAttr::get(loc.getContext(), saved.device()));
  savedVariables[variable] = &saved;
  variablesByObject[id] = variable;
  return variable;
}

Distribution Resources::getDistribution(VariableOp variable) const {
  const format::Object::Variable *saved = savedVariables.lookup(variable);
  if (!saved)
    return Distribution::None;
  if (saved->experimental_distributed_variable_components_size() > 1)
    return Distribution::Expanded;
  switch (saved->synchronization()) {
  case format::VARIABLE_SYNCHRONIZATION_AUTO: return Distribution::None;
  case format::VARIABLE_SYNCHRONIZATION_NONE: return Distribution::Sharded;
  default: return Distribution::Possible;
  }
}

CaptureAttr Resources::findComponent(const format::Node &node,
                                     VariableOp variable) const {
  // The name is "w" or "w/replica_1", with a suffix if it was taken.
  StringRef name = getAttr(node, "shared_name").s();
  if (getDistribution(variable) != Distribution::Expanded || name.empty())
    return nullptr;
  unsigned count = savedVariables.at(variable)
                       ->experimental_distributed_variable_components_size();
  StringRef last = name.rsplit('/').second;
  unsigned index = 0;
  if (last.consume_front("replica_"))
    (void)last.consumeInteger(10, index);
  if (index >= count)
    return nullptr;
  return CaptureAttr::get(variable.getContext(), index, count);
}

std::optional<Shard> Resources::findShard(const format::Node &node,
                                          VariableOp variable) const {
  TensorType whole = variable.getType();
  if (getDistribution(variable) != Distribution::Sharded ||
      !whole.hasStaticShape() || whole.getRank() == 0)
    return std::nullopt;
  auto countRows = [](const format::Node &handle) -> int64_t {
    const format::Shape &shape = getAttr(handle, "shape").shape();
    return shape.dim_size() == 0 ? -1 : shape.dim(0).size();
  };
  // The graph has the shards' handles in order, and then the whole one's.
  int64_t total = whole.getDimSize(0);
  int64_t rowsFromHere = 0;
  bool isReached = false;
  for (const format::Node &next : model.meta.graph_def().node()) {
    isReached |= &next == &node;
    if (!isReached || next.op() != "VarHandleOp")
      continue;
    int64_t rows = countRows(next);
    if (rows == total && &next != &node)
      return Shard{total - rowsFromHere, countRows(node)};
    if (rows < 0 || rows == total || rows > total - rowsFromHere)
      break;
    rowsFromHere += rows;
  }
  return std::nullopt;
}

std::string Resources::identify(const format::Node &node,
                                std::optional<int> object) {
  std::string name = getAttr(node, "shared_name").s();
  bool isVariable = StringRef(node.op()).starts_with("Var");
  if (name.empty() &&
      (isVariable || getAttr(node, "use_node_name_sharing").b()))
    name = node.name();
  if (name.empty() && object)
    return rt::join("object ", *object);
  // Without a name, a table is its node's alone.
  if (name.empty())
    return rt::join("node ", static_cast<const void *>(&node));
  const std::string &container = getAttr(node, "container").s();
  return rt::join(container.empty() ? "localhost" : container, "/", name);
}

/// A part of a variable as RestoreV2 names it: "20 4 0,7:0,4".
static std::string describeSlice(const format::VariableRecord::Slice &slice) {
  std::string text;
  for (int64_t extent : slice.full_shape())
    text += rt::join(extent, " ");
  SmallVector<std::string> ranges;
  for (auto [start, length] : llvm::zip(slice.var_offset(), slice.var_shape()))
    ranges.push_back(rt::join(start, ",", length));
  return text + llvm::join(ranges, ":");
}

std::optional<Resources::Source>
Resources::findSource(const format::Node &node) {
  if (auto restore = restores.find(node.name()); restore != restores.end())
    return restore->second;
  // With no saver, as in a Hub module, TensorFlow goes by the variables' names.
  if (model.meta.has_saver_def() || model.folder.empty() ||
      !llvm::sys::fs::exists(format::getCheckpointPrefix(model.folder) +
                             ".index"))
    return std::nullopt;
  Source source{node.name()};
  if (format::VariableRecord record = records.lookup(node.name());
      record.has_save_slice_info_def())
    source = {record.save_slice_info_def().full_name(),
              describeSlice(record.save_slice_info_def())};
  // If it does not open, reading the value will fail for the same cause.
  ScopedDiagnosticHandler quiet(symbols.getOp()->getContext(),
                                [](Diagnostic &) {});
  if (succeeded(openCheckpoint()) && checkpoint &&
      !checkpoint->contains(source.key))
    return std::nullopt;
  return source;
}

VariableOp Resources::getVariable(const format::Node &node, Location loc) {
  if (auto object = objects.find(node.name()); object != objects.end())
    return getObject(object->second, loc);
  if (VariableOp known = variables.lookup(identify(node)))
    return known;
  Type type = importType(loc.getContext(), getAttr(node, "dtype").type(),
                         getAttr(node, "shape").shape());
  TypedAttr initial;
  std::vector<int64_t> offsets;
  std::optional<Source> source = findSource(node);
  if (source) {
    initial = read(*source, loc, &offsets);
    if (!initial)
      return nullptr;
    // The first Variable op wrote an unknown shape as an empty one.
    if (node.op() == "Variable")
      type = initial.getType();
  }
  VariableOp variable = addVariable(symbols, loc, node.name(), type, initial);
  setPolicy(variable, records.lookup(node.name()));
  if (source && !offsets.empty()) {
    Builder builder(loc.getContext());
    variable->setAttr(kPartOfAttr, builder.getStringAttr(source->key));
    variable->setAttr(kOffsetsAttr, builder.getDenseI64ArrayAttr(offsets));
  }
  if (!node.device().empty())
    variable->setAttr(kDeviceAttr,
                      StringAttr::get(loc.getContext(), node.device()));
  variables[identify(node)] = variable;
  return variable;
}
