// The ops on lookup tables, and the vocabulary files that fill them.

#include "BuiltinTable.h"
#include "Host/Shapes.h"
#include "Host/Table.h"
#include "Host/Tokenizers/SentencepieceModel.h"
#include "Text.h"

#include <algorithm>

using namespace dv::rt;

Table::Table(const Attributes &attributes) {
  Call options{attributes};
  keyType = static_cast<DType>(options.get<int64_t>("key_dtype"));
  valueType = static_cast<DType>(options.get<int64_t>("value_dtype"));
  if (std::vector<OpenShape> shapes = getShapes(options, "value_shape");
      !shapes.empty())
    valueShape = shapes[0].value_or(Shape());
  width = countElements(valueShape);
}

static Table &getTable(const Call &call) {
  auto *table = dynamic_cast<Table *>(call.input(0).getBuffer().get());
  if (!table)
    fail("the first input is not a table");
  return *table;
}

/// The table of a call whose other inputs are keys and, perhaps, values.
static Table &getMatchingTable(const Call &call) {
  Table &table = getTable(call);
  DType keys = call.input(1).getDType();
  DType values =
      call.inputs.size() > 2 ? call.input(2).getDType() : table.valueType;
  if (keys != table.keyType || values != table.valueType)
    fail("the table maps ", getName(table.keyType), " to ",
         getName(table.valueType), ", not ", getName(keys), " to ",
         getName(values));
  return table;
}

static std::string_view getColumn(std::string_view line, int64_t column,
                                  char delimiter) {
  for (; column > 0; --column) {
    size_t end = line.find(delimiter);
    if (end == std::string_view::npos)
      fail("it has too few columns");
    line.remove_prefix(end + 1);
  }
  return line.substr(0, line.find(delimiter));
}

/// The second input is the file's contents. As in TensorFlow, a line may end in
/// a carriage return, a byte order mark is kept, and a blank line is an error.
static void fillFromText(Call &call) {
  constexpr int64_t kWholeLine = -2, kLineNumber = -1;
  Table &table = getTable(call);
  const std::string &text = call.text(1);
  int64_t count = std::ranges::count(text, '\n');
  if (!text.empty() && !text.ends_with('\n'))
    ++count;
  auto wanted = call.get<int64_t>("vocab_size", -1);
  if (wanted > count || count == 0)
    fail("the vocabulary file has ", count, " lines, which is too few");
  if (wanted >= 0)
    count = wanted;
  char delimiter = call.get<std::string>("delimiter", "\t")[0];
  auto offset = call.get<int64_t>("offset", 0);

  auto read = [&](DType dtype, int64_t column) {
    Tensor tensor = Tensor::allocate(dtype, {count});
    std::string_view rest = text;
    for (int64_t number = 0; number < count; ++number) {
      std::string_view line = rest.substr(0, rest.find('\n'));
      rest.remove_prefix(std::min(line.size() + 1, rest.size()));
      if (line.ends_with('\r'))
        line.remove_suffix(1);
      try {
        if (line.empty())
          fail("it is blank");
        if (column == kLineNumber)
          parseElement(std::to_string(number + offset), tensor, number);
        else if (column == kWholeLine)
          parseElement(line, tensor, number);
        else
          parseElement(getColumn(line, column, delimiter), tensor, number);
      } catch (const Error &error) {
        fail("line ", number + 1, " of the vocabulary file: ", error.what());
      }
    }
    // TensorFlow adds the offset to a column only if it is of int32.
    if (dtype == DType::I32 && column != kLineNumber)
      for (uint32_t &value : tensor.values<uint32_t>())
        value += static_cast<uint32_t>(offset);
    return tensor;
  };
  table.import(read(table.keyType, call.get<int64_t>("key_index")),
               read(table.valueType, call.get<int64_t>("value_index")));
}

Tensor dv::rt::createTable(std::string_view kind,
                           const Attributes &attributes) {
  std::shared_ptr<Buffer> table;
  if (kind == "HashTableV2")
    table = createHashTable(attributes, /*isMutable=*/false);
  else if (kind == "MutableHashTableV2" ||
           kind == "MutableHashTableOfTensorsV2")
    table = createHashTable(attributes, /*isMutable=*/true);
  else if (kind == "MutableDenseHashTableV2")
    table = createDenseTable(attributes);
  else if (kind == "SentencepieceOp")
    table = std::make_shared<SentencepieceModel>(
        Call{attributes}.get<std::string>("model", ""));
  else
    fail("tables of the kind ", kind, " are not supported");
  return {DType::Resource, {}, table};
}

void dv::rt::addTableBuiltins(BuiltinTable &table) {
  table["InitializeTableFromTextFileV2"] = fillFromText;
  table["InitializeTableV2"] = table["LookupTableImportV2"] = [](Call &call) {
    getMatchingTable(call).import(call.input(1), call.input(2));
  };
  table["LookupTableExportV2"] = [](Call &call) {
    auto [keys, values] = getTable(call).exportAll();
    call.results = {keys, values};
  };
  table["LookupTableFindV2"] = [](Call &call) {
    call.results = {getMatchingTable(call).find(call.input(1), call.input(2))};
  };
  table["LookupTableInsertV2"] = [](Call &call) {
    getMatchingTable(call).insert(call.input(1), call.input(2));
  };
  table["LookupTableRemoveV2"] = [](Call &call) {
    getMatchingTable(call).remove(call.input(1));
  };
  table["LookupTableSizeV2"] = [](Call &call) {
    call.addIntegers(Shape{getTable(call).size()}, Shape());
  };
  table.mark(&BuiltinInfo::writesTable,
             {"InitializeTableFromTextFileV2", "InitializeTableV2",
              "LookupTableImportV2", "LookupTableInsertV2",
              "LookupTableRemoveV2"});
}
