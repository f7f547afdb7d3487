// Turns batches of tf.Example into dense, sparse and ragged tensors.
//
// Each key's values are first gathered into a column, and then laid out as that
// kind of feature needs. For the two examples {a: [1, 2]} and {a: [3]}:
//
//   column   values [1, 2, 3], splits [0, 2, 3]
//   ragged   the same
//   sparse   indices [[0, 0], [0, 1], [1, 0]], values [1, 2, 3], shape [2, 2]
//   dense    [[1, 2], [3, default]], if its first extent is -1

#include "BuiltinTable.h"
#include "Host/Features.h"
#include "Host/Shapes.h"
#include "Strided.h"

#include <algorithm>
#include <unordered_map>

using namespace dv::rt;

namespace {

/// One key's values in each row, where a row is an example or one step of one.
struct Column {
  int64_t countRows() const { return std::ssize(present); }
  int64_t getLength(int64_t row) const { return splits[row + 1] - splits[row]; }

  DType dtype;
  /// Those of all the rows, between which `splits` has the bounds.
  Tensor values;
  std::vector<bool> present;
  Shape splits = {0};
  int64_t longest = 0;
  /// The splits of the rows into examples, and the most rows that one has.
  Shape steps = {0};
  int64_t mostSteps = 0;
};

/// Fills the results of one kind of feature after another.
class Parser {
public:
  /// The inputs from `firstKeys` hold the sparse, dense and ragged keys.
  /// `inLists` reads the feature lists of SequenceExamples.
  Parser(Call &call, size_t firstKeys, bool inLists)
      : call(call), inLists(inLists), batch(call.input(0).getShape()),
        exampleCount(call.input(0).size()) {
    if (batch.size() > 1)
      fail("the examples must be a scalar or a vector");
    auto addKeys = [&](size_t position, bool skipsEmpty) {
      for (const std::string &key : call.input(position).strings())
        wanted[key] = {Messages(exampleCount), skipsEmpty};
    };
    addKeys(firstKeys, /*skipsEmpty=*/false);
    addKeys(firstKeys + 1, /*skipsEmpty=*/!inLists);
    addKeys(firstKeys + 2, /*skipsEmpty=*/false);
    for (int64_t i = 0; i < exampleCount; ++i) {
      auto keep = [&](std::string_view key, std::string_view message) {
        auto found = wanted.find(key);
        if (found != wanted.end() &&
            !(found->second.skipsEmpty && message.empty()))
          found->second.messages[i] = message;
      };
      const std::string &example = call.input(0).strings()[i];
      if (inLists)
        forEachFeatureList(example, keep);
      else
        forEachFeature(example, keep);
    }
  }

  void parseSparse(const Tensor &keys) {
    auto write = [&](const Column &column, size_t, Slots slots) {
      Shape indices, shape = getOuterShape(column);
      shape.push_back(column.longest);
      forEachRow(column, [&](int64_t example, int64_t step, int64_t row) {
        for (int64_t i = 0; i < column.getLength(row); ++i) {
          if (!batch.empty())
            indices.push_back(example);
          if (inLists)
            indices.push_back(step);
          indices.push_back(i);
        }
      });
      set(slots[0], indices, {column.splits.back(), std::ssize(shape)});
      call.results[slots[1]] = column.values;
      set(slots[2], shape, {std::ssize(shape)});
    };
    forEachKey(keys, /*parts=*/3, /*valuesPart=*/1, write);
  }

  void parseRagged(const Tensor &keys) {
    auto write = [&](const Column &column, size_t, Slots slots) {
      call.results[slots[0]] = column.values;
      if (inLists)
        set(slots[1], column.steps, {std::ssize(column.steps)});
      set(slots.back(), column.splits, {std::ssize(column.splits)});
    };
    forEachKey(keys, /*parts=*/inLists ? 3 : 2, /*valuesPart=*/0, write);
  }

  void parseDense(const Tensor &keys, std::string_view shapesName,
                  size_t firstDefault) {
    std::vector<OpenShape> shapes = getShapes(call, shapesName);
    auto write = [&](const Column &column, size_t i, Slots slots) {
      Shape shape = shapes.at(i).value();
      const Tensor &fallback = call.input(firstDefault + i);
      call.results[slots[0]] = !shape.empty() && shape[0] < 0
                                   ? padRows(column, shape, fallback)
                                   : fillRows(column, shape, fallback);
    };
    forEachKey(keys, /*parts=*/1, /*valuesPart=*/0, write);
  }

  void parseDenseLists(const Tensor &keys, const Shape &mayBeMissing) {
    std::vector<OpenShape> shapes =
        getShapes(call, "feature_list_dense_shapes");
    auto write = [&](const Column &column, size_t i, Slots slots) {
      Shape shape = shapes.at(i).value(), lengths;
      int64_t width = countElements(shape);
      const Messages &messages = wanted.at(keys.strings()[i]).messages;
      for (int64_t example = 0; example < exampleCount; ++example) {
        if (!mayBeMissing.at(i) && !messages[example])
          fail("it is required, and example ", example, " lacks it");
        lengths.push_back(column.steps[example + 1] - column.steps[example]);
      }
      Tensor result = allocate(column, shape);
      forEachRow(column, [&](int64_t example, int64_t step, int64_t row) {
        copyRow(column, row, width, result, example * column.mostSteps + step);
      });
      call.results[slots[0]] = result;
      set(slots[1], lengths, batch);
    };
    forEachKey(keys, /*parts=*/2, /*valuesPart=*/0, write);
  }

private:
  /// The positions of one key's results among those of the call.
  using Slots = std::span<const size_t>;
  using Messages = std::vector<std::optional<std::string_view>>;

  /// One key's last message in each example. For a dense key, as in TensorFlow,
  /// a feature with no kind does not hide an earlier one.
  struct Key {
    Messages messages;
    bool skipsEmpty = false;
  };

  /// Each key has `parts` results, grouped by part. The feature must have the
  /// type of `valuesPart`.
  template <typename Visitor>
  void forEachKey(const Tensor &keys, size_t parts, size_t valuesPart,
                  Visitor &&visit) {
    size_t first = call.results.size(), count = keys.size();
    call.results.resize(first + parts * count);
    if (call.results.size() > call.resultTypes.size())
      fail("there are more keys than results");
    for (size_t i = 0; i < count; ++i) {
      std::vector<size_t> slots(parts);
      for (size_t part = 0; part < parts; ++part)
        slots[part] = first + part * count + i;
      const std::string &key = keys.strings()[i];
      try {
        visit(read(key, call.resultTypes[slots[valuesPart]].dtype), i, slots);
      } catch (const Error &error) {
        fail("the feature '", key, "': ", error.what());
      }
    }
  }

  Column read(std::string_view key, DType dtype) const {
    Column column{dtype};
    FeatureValues values(dtype);
    auto addRow = [&](std::string_view feature) {
      column.present.push_back(values.add(feature));
      column.longest =
          std::max(column.longest, values.size() - column.splits.back());
      column.splits.push_back(values.size());
    };
    for (std::optional<std::string_view> found : wanted.at(key).messages) {
      std::string_view message = found.value_or("");
      if (inLists)
        std::ranges::for_each(readFeatureList(message), addRow);
      else
        addRow(message);
      column.mostSteps =
          std::max(column.mostSteps, column.countRows() - column.steps.back());
      column.steps.push_back(column.countRows());
    }
    column.values = values.toTensor();
    return column;
  }

  template <typename Visitor>
  void forEachRow(const Column &column, Visitor &&visit) const {
    for (int64_t example = 0; example < exampleCount; ++example)
      for (int64_t row = column.steps[example]; row < column.steps[example + 1];
           ++row)
        visit(example, row - column.steps[example], row);
  }

  Shape getOuterShape(const Column &column) const {
    Shape shape = batch;
    if (inLists)
      shape.push_back(column.mostSteps);
    return shape;
  }

  Tensor allocate(const Column &column, const Shape &rowShape) const {
    Shape shape = getOuterShape(column);
    shape.insert(shape.end(), rowShape.begin(), rowShape.end());
    return Tensor::zeros(column.dtype, shape);
  }

  static void checkWidth(int64_t count, int64_t width) {
    if (count != width)
      fail("it has ", count, " values, and ", width, " are expected");
  }

  static void copyRow(const Column &column, int64_t from, int64_t width,
                      const Tensor &result, int64_t to) {
    checkWidth(column.getLength(from), width);
    copyElements(column.values, column.splits[from], result, to * width, width);
  }

  Tensor fillRows(const Column &column, const Shape &shape,
                  const Tensor &fallback) const {
    Tensor result = allocate(column, shape);
    int64_t width = countElements(shape);
    for (int64_t row = 0; row < column.countRows(); ++row) {
      if (column.present[row]) {
        copyRow(column, row, width, result, row);
        continue;
      }
      if (fallback.size() == 0)
        fail("it is required, and example ", row, " lacks it");
      checkWidth(fallback.size(), width);
      copyElements(fallback, 0, result, row * width, width);
    }
    return result;
  }

  Tensor padRows(const Column &column, Shape shape,
                 const Tensor &padding) const {
    int64_t stride =
        std::max<int64_t>(countElements(std::span(shape).subspan(1)), 1);
    shape[0] = column.longest / stride;
    Tensor result = allocate(column, shape);
    fill(result, padding);
    for (int64_t row = 0; row < column.countRows(); ++row) {
      int64_t length = column.getLength(row);
      if (length % stride != 0)
        fail("it has ", length, " values, not a multiple of ", stride);
      copyElements(column.values, column.splits[row], result,
                   row * column.longest, length);
    }
    return result;
  }

  void set(size_t slot, const Shape &values, const Shape &shape) {
    call.results[slot] =
        Tensor::fromIntegers(call.resultTypes[slot].dtype, shape, values);
  }

  Call &call;
  bool inLists;
  Shape batch;
  int64_t exampleCount;
  std::unordered_map<std::string_view, Key> wanted;
};

} // namespace

static void parseFeatures(Call &call, std::string_view shapesName,
                          size_t firstDefault) {
  Parser parser(call, 2, /*inLists=*/false);
  parser.parseSparse(call.input(2));
  parser.parseDense(call.input(3), shapesName, firstDefault);
  parser.parseRagged(call.input(4));
}

void dv::rt::addExampleBuiltins(BuiltinTable &table) {
  table["ParseExampleV2"] = [](Call &call) {
    parseFeatures(call, "dense_shapes", 5);
  };
  table["ParseSequenceExampleV2"] = [](Call &call) {
    parseFeatures(call, "context_dense_shapes", 9);
    Parser parser(call, 5, /*inLists=*/true);
    parser.parseSparse(call.input(5));
    parser.parseDenseLists(call.input(6), call.input(8).toIntegers());
    parser.parseRagged(call.input(7));
  };
}
