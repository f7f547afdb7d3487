// Finds the table behind each node that makes one, and its saved contents.

#include "Resources.h"

#include "dv/Core/Data.h"
#include "dv/Core/Guard.h"
#include "dv/Dialect/Graph.h"

using namespace mlir;
using namespace dv;
using namespace dv::importer;

/// The op that makes a named table of the same kind; empty if it makes none.
/// A SentencePiece model counts as a table that never changes.
static std::string getTableKind(StringRef op) {
  if (op == "SentencepieceOp")
    return op.str();
  if (!op.consume_front("Anonymous") && !op.consume_back("V2"))
    return "";
  bool isTable =
      llvm::is_contained({"HashTable", "MutableDenseHashTable",
                          "MutableHashTable", "MutableHashTableOfTensors"},
                         op);
  return isTable ? op.str() + "V2" : "";
}

bool importer::makesTable(const format::Node &node, std::optional<int> object) {
  // Unless an object holds it, an anonymous table is new in each call.
  return !getTableKind(node.op()).empty() &&
         (object || !StringRef(node.op()).starts_with("Anonymous"));
}

/// The first dense tables could remove nothing, and so reserved no key for
/// that. A request that has the one chosen here fails.
static rt::Tensor makeUpDeletedKey(const rt::Tensor &empty) {
  rt::Tensor deleted = empty.clone();
  if (deleted.size() == 0)
    return deleted;
  if (deleted.getDType() == rt::DType::String)
    deleted.strings()[0] += "\x7f(deleted)";
  else
    deleted.getBytes()[rt::getWidth(deleted.getDType()) - 1] ^= 0x55;
  return deleted;
}

/// Makes options of a dense table's operands: the two reserved keys.
static LogicalResult addReservedKeys(Location loc, ValueRange operands,
                                     NamedAttrList &options) {
  SmallVector<rt::Tensor> keys;
  for (Value operand : operands) {
    auto constant = graph::skipIdentities(operand).getDefiningOp<ConstantOp>();
    if (!constant ||
        !isa<StringType, IntegerType>(constant.getType().getElementType()))
      return emitError(loc, "the table's empty and deleted keys must be "
                            "constant integers or strings");
    keys.push_back(toTensor(constant.getValue()));
  }
  if (keys.size() == 1)
    keys.push_back(makeUpDeletedKey(keys[0]));

  Builder builder(loc.getContext());
  for (auto [name, key] :
       llvm::zip(std::array{"empty_key", "deleted_key"}, keys)) {
    options.set(name, key.getDType() == rt::DType::String
                          ? builder.getStrArrayAttr(
                                llvm::to_vector_of<StringRef>(key.strings()))
                          : builder.getI64ArrayAttr(key.toIntegers()));
    options.set("key_shape",
                graph::ShapeAttr::get(loc.getContext(), true, key.getShape()));
  }
  return success();
}

TableOp Resources::getTable(const format::Node &node, Location loc,
                            ValueRange operands, std::optional<int> object) {
  std::string identity = identify(node, object);
  if (TableOp known = tables.lookup(identity))
    return known;
  DictionaryAttr attributes = importAttributes(loc, node);
  if (!attributes)
    return nullptr;
  // The symbol is the table's identity from here on.
  NamedAttrList options(attributes);
  for (StringRef name : {"container", "shared_name", "use_node_name_sharing"})
    options.erase(name);
  LogicalResult added = failure();
  auto addKeys = [&] { added = addReservedKeys(loc, operands, options); };
  if (failed(guard(loc, addKeys)) || failed(added))
    return nullptr;
  OpBuilder builder(loc.getContext());
  auto table =
      TableOp::create(builder, loc, node.name(), getTableKind(node.op()),
                      options.getDictionary(loc.getContext()));
  symbols.insert(table);
  if (table.getKind().starts_with("Mutable") &&
      failed(restoreTable(table, node, object)))
    return nullptr;
  tables[identity] = table;
  return table;
}

LogicalResult Resources::restoreTable(TableOp table, const format::Node &node,
                                      std::optional<int> object) {
  Location loc = table.getLoc();
  std::string saved = restores.lookup(node.name()).key;
  if (object) {
    if (failed(openCheckpoint()))
      return failure();
    if (*object >= checkpointObjects.nodes_size())
      return emitError(loc) << "the checkpoint in '" << model.folder
                            << "' does not have this table; it may belong to "
                               "another model";
    for (const auto &value : checkpointObjects.nodes(*object).attributes())
      saved = value.checkpoint_key();
  }
  // The contents are under the keys K-keys and K-values.
  StringRef key = saved;
  if (!key.consume_back("-keys"))
    key.consume_back("-values");
  if (key.empty())
    return success();
  TypedAttr keys = read({key.str() + "-keys"}, loc);
  TypedAttr values = keys ? read({key.str() + "-values"}, loc) : nullptr;
  tableContents.emplace_back(table, keys, values);
  return success(values != nullptr);
}
