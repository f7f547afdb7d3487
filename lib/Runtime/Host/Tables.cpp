// TensorFlow's lookup tables.

#include "BuiltinTable.h"
#include "Strided.h"

using namespace dv::rt;

namespace {

/// A table that is filled once. It is the buffer of its resource tensor.
struct HashTable final : Buffer {
  DType keyType = DType::I64, valueType = DType::I64;
  /// From the bytes of a key to its place in `values`.
  std::unordered_map<std::string_view, int64_t> places;
  Tensor keys, values;
};

HashTable &getTable(const Call &call) {
  auto *table = dynamic_cast<HashTable *>(call.input(0).getBuffer().get());
  if (!table)
    fail("the first input is not a table");
  return *table;
}

std::string_view getElementBytes(const Tensor &tensor, int64_t position) {
  if (tensor.getDType() == DType::String)
    return tensor.strings()[position];
  size_t width = getWidth(tensor.getDType());
  return {tensor.getBytes() + position * width, width};
}

void checkTypes(const HashTable &table, const Tensor &keys,
                const Tensor &values) {
  if (keys.getDType() != table.keyType || values.getDType() != table.valueType)
    fail("the table maps ", getName(table.keyType), " to ",
         getName(table.valueType), ", not ", getName(keys.getDType()), " to ",
         getName(values.getDType()));
}

void importTable(Call &call) {
  HashTable &table = getTable(call);
  Tensor keys = call.input(1).clone(), values = call.input(2).clone();
  checkTypes(table, keys, values);
  if (keys.getShape() != values.getShape())
    fail("the keys have the shape ", toString(keys.getShape()),
         " and the values ", toString(values.getShape()));
  std::unordered_map<std::string_view, int64_t> places;
  for (int64_t i = 0; i < keys.size(); ++i) {
    int64_t first = places.emplace(getElementBytes(keys, i), i).first->second;
    if (getElementBytes(values, first) != getElementBytes(values, i))
      fail("entries ", first, " and ", i, " give one key two values");
  }
  // TensorFlow tolerates a second initialisation of the same size.
  if (table.values) {
    if (places.size() != table.places.size())
      fail("the table was already filled with other data");
    return;
  }
  table.places = std::move(places);
  table.keys = keys;
  table.values = values;
}

void findInTable(Call &call) {
  const HashTable &table = getTable(call);
  const Tensor &keys = call.input(1), &fallback = call.input(2);
  checkTypes(table, keys, fallback);
  if (!table.values)
    fail("the table was never filled: the model has no initializer for it");
  Tensor result = Tensor::allocate(table.valueType, keys.getShape());
  fill(result, fallback);
  for (int64_t i = 0; i < keys.size(); ++i)
    if (auto found = table.places.find(getElementBytes(keys, i));
        found != table.places.end())
      copyElements(table.values, found->second, result, i, 1);
  call.results = {result};
}

void getTableSize(Call &call) {
  call.results = {Tensor::fromIntegers(
      DType::I64, {}, Shape{std::ssize(getTable(call).places)})};
}

} // namespace

Tensor dv::rt::createTable(std::string_view kind,
                           const Attributes &attributes) {
  if (kind != "HashTableV2")
    fail("tables of the kind ", kind, " are not supported");
  Call call{attributes};
  auto table = std::make_shared<HashTable>();
  table->keyType = static_cast<DType>(call.get<int64_t>("key_dtype"));
  table->valueType = static_cast<DType>(call.get<int64_t>("value_dtype"));
  return {DType::Resource, {}, std::move(table)};
}

void dv::rt::addTableBuiltins(BuiltinTable &table) {
  table["InitializeTableV2"] = importTable;
  table["LookupTableFindV2"] = findInTable;
  table["LookupTableImportV2"] = importTable;
  table["LookupTableSizeV2"] = getTableSize;
}
