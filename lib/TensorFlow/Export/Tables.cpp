// Writes lookup tables, and finds what a checkpoint holds of them.

#include "Contents.h"

#include "dv/Core/Data.h"

using namespace mlir;
using namespace dv;
using namespace dv::exporter;

std::vector<Table> exporter::listTables(ModuleOp module) {
  std::vector<Table> tables;
  for (TableOp op : module.getOps<TableOp>())
    tables.push_back({op, "table_" + std::to_string(tables.size())});
  return tables;
}

/// What a new table would save, which for a dense one is its empty buckets.
static void setEmptyContents(Table &table) {
  rt::Attributes options = toRuntimeAttributes(table.op.getOptions());
  rt::Call call{options};
  call.inputs = {rt::createTable(table.op.getKind(), options)};
  rt::findBuiltin("LookupTableExportV2")(call);
  table.keys = toAttribute(table.op.getContext(), call.results[0]);
  table.values = toAttribute(table.op.getContext(), call.results[1]);
}

/// The op that sets a table from constants before anything else has used it.
static graph::NodeOp findFirstImport(SymbolTable &symbols, TableOp table) {
  auto module = cast<ModuleOp>(symbols.getOp());
  auto isOwnHandle = [&](Value value) {
    auto handle = value.getDefiningOp<HandleOp>();
    return handle && handle.getResource() == table.getName();
  };
  for (InitializerOp initializer : module.getOps<InitializerOp>()) {
    Operation *function = symbols.lookup(initializer.getFunction());
    Operation *user = nullptr;
    function->walk([&](Operation *op) {
      if (!user && llvm::any_of(op->getOperands(), isOwnHandle))
        user = op;
    });
    if (!user)
      continue;
    auto node = dyn_cast<graph::NodeOp>(user);
    bool isImport = node && node.getKind() == "LookupTableImportV2" &&
                    node->getParentOp() == function &&
                    node.getOperand(1).getDefiningOp<ConstantOp>() &&
                    node.getOperand(2).getDefiningOp<ConstantOp>();
    return isImport ? node : nullptr;
  }
  return nullptr;
}

void exporter::moveContentsToCheckpoint(SymbolTable &symbols,
                                        std::vector<Table> &tables) {
  for (Table &table : tables) {
    if (!table.op.getKind().starts_with("Mutable"))
      continue;
    graph::NodeOp import = findFirstImport(symbols, table.op);
    if (!import) {
      setEmptyContents(table);
      continue;
    }
    table.keys = import.getOperand(1).getDefiningOp<ConstantOp>().getValue();
    table.values = import.getOperand(2).getDefiningOp<ConstantOp>().getValue();
    SetVector<Value> operands(llvm::from_range, import.getOperands());
    import.erase();
    for (Value operand : operands)
      if (operand.use_empty())
        operand.getDefiningOp()->erase();
  }
}

/// A dense table's empty or deleted key, which its options hold as a list.
static TypedAttr getReservedKey(TableOp table, StringRef name) {
  rt::Attributes attributes = toRuntimeAttributes(table.getOptions());
  rt::Call options{attributes};
  auto dtype = static_cast<rt::DType>(options.get<int64_t>("key_dtype"));
  auto stated = table.getOptions().getAs<graph::ShapeAttr>("key_shape");
  rt::Shape shape = stated ? stated.getExtents().vec() : rt::Shape();
  return toAttribute(
      table.getContext(),
      dtype == rt::DType::String
          ? rt::Tensor::fromStrings(shape,
                                    options.get<std::vector<std::string>>(name))
          : rt::Tensor::fromIntegers(dtype, shape,
                                     options.get<rt::Shape>(name)));
}

void exporter::describeTable(const Table &table, format::Node &node,
                             function_ref<std::string(TypedAttr)> addConstant) {
  TableOp op = table.op;
  node.set_op(op.getKind().str());
  NamedAttrList options(op.getOptions());
  options.erase("key_shape");
  for (StringRef name : {"empty_key", "deleted_key"})
    if (options.erase(name))
      node.add_input(addConstant(getReservedKey(op, name)));
  for (NamedAttribute option : options)
    setAttr(node, option.getName(), option.getValue());
  (*node.mutable_attr())["shared_name"].set_s(table.name);
}

void exporter::makeTableImport(const Table &table, format::Node &node) {
  node.set_op("LookupTableImportV2");
  setAttr(node, "Tin", TypeAttr::get(table.keys.getType()));
  setAttr(node, "Tout", TypeAttr::get(table.values.getType()));
}

void exporter::makeTableExport(const Table &table, format::Node &node) {
  node.set_op("LookupTableExportV2");
  setAttr(node, "Tkeys", TypeAttr::get(table.keys.getType()));
  setAttr(node, "Tvalues", TypeAttr::get(table.values.getType()));
}
