// Imports what must run before a model's first request.

#include "ModuleImporter.h"

#include "dv/Dialect/Graph.h"
#include "dv/Dialect/Origin.h"

using namespace mlir;
using namespace dv;
using namespace dv::importer;

static std::vector<std::string> getCollection(const format::MetaGraph &meta,
                                              StringRef name) {
  auto found = meta.collection_def().find(name.str());
  if (found == meta.collection_def().end())
    return {};
  const auto &nodes = found->second.node_list().value();
  return {nodes.begin(), nodes.end()};
}

/// What TensorFlow's loaders run, in the places that they look.
static std::vector<std::string> findMainOp(const format::MetaGraph &meta) {
  std::vector<std::string> nodes;
  auto signature = meta.signature_def().find(format::kInitSignature.str());
  if (signature != meta.signature_def().end())
    for (const auto &[key, info] : signature->second.outputs())
      nodes.push_back(info.name());
  if (nodes.empty())
    nodes = getCollection(meta, format::kMainOpCollection);
  return nodes.empty() ? getCollection(meta, "legacy_init_op") : nodes;
}

LogicalResult ModuleImporter::importInitializer(StringRef name,
                                                ArrayRef<std::string> nodes,
                                                bool isRunByLoaders) {
  if (nodes.empty())
    return success();
  auto targets = llvm::map_to_vector(
      nodes, [](const std::string &node) { return "^" + node; });
  func::FuncOp function = importFunction(name, {}, {}, targets);
  if (!function)
    return failure();
  if (llvm::hasSingleElement(function.front())) {
    symbols.erase(function);
    return success();
  }
  auto initializer =
      InitializerOp::create(builder, function.getLoc(), function.getName());
  if (!isRunByLoaders)
    initializer->setAttr(kUnlistedAttr, builder.getUnitAttr());
  return success();
}

/// For each static table that nothing fills so far, a node that would.
std::vector<std::string> ModuleImporter::findUnusedFillers() {
  DenseSet<StringAttr> filled = graph::findFilledTables(symbols.getOp());
  std::vector<std::string> fillers;
  for (const format::Node &node : meta.graph_def().node()) {
    if (!graph::fillsTable(node.op()) || node.input().empty())
      continue;
    const format::Node *maker = findNode(node.input(0));
    TableOp table = maker ? model.resources.findTable(*maker) : nullptr;
    if (table && table.getKind() == "HashTableV2" &&
        filled.insert(table.getSymNameAttr()).second)
      fillers.push_back(node.name());
  }
  return fillers;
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

LogicalResult ModuleImporter::importInitializers() {
  std::vector<std::string> nodes = findMainOp(meta);
  bool hasMainOp = !nodes.empty();
  if (!hasMainOp)
    nodes = getCollection(meta, "table_initializer");
  if (failed(importInitializer("initialize", nodes, hasMainOp)) ||
      failed(importInitializer("fill_tables", findUnusedFillers(),
                               /*isRunByLoaders=*/false)))
    return failure();
  restoreTables();
  return success();
}
