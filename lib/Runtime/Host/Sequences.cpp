// The rows of sparse tensors as sets and as sequences: the set operations,
// SetSize and EditDistance.

#include "BuiltinTable.h"
#include "Host/Sparse.h"
#include "Numeric.h"
#include "Strided.h"

#include <algorithm>
#include <set>

using namespace dv::rt;

namespace {

using Item = std::variant<int64_t, std::string>;

/// The items along the last axis, by the coordinates of the other axes.
struct Rows {
  explicit Rows(const Sparse &x) : shape(x.shape) {
    for (const auto &[position, entries] : x.groupByRow()) {
      std::vector<Item> &row = items[position];
      row.reserve(entries.size());
      for (int64_t entry : entries)
        row.push_back(readItem(x.values, entry));
    }
    shape.pop_back();
  }

  explicit Rows(const Tensor &dense) : shape(dense.getShape()) {
    if (shape.size() < 2)
      fail("a tensor of sets needs two axes");
    int64_t next = 0;
    forEachPosition(dense.getShape(), [&](const Shape &position) {
      items[{position.begin(), position.end() - 1}].push_back(
          readItem(dense, next++));
    });
    shape.pop_back();
  }

  static Item readItem(const Tensor &values, int64_t entry) {
    if (values.getDType() == DType::String || isFloat(values.getDType()))
      return std::string(getElementBytes(values, entry));
    int64_t number = 0;
    widen<int64_t>(values, {&number, 1}, entry);
    return number;
  }

  std::set<Item> getSet(const Shape &position) {
    return {items[position].begin(), items[position].end()};
  }

  Shape shape;
  std::map<Shape, std::vector<Item>> items;
};

} // namespace

/// A sparse tensor's shape may be vast, so only these rows are visited.
static std::set<Shape> findFilledRows(const Rows &a, const Rows &b) {
  std::set<Shape> positions;
  for (const Rows *rows : {&a, &b})
    for (const auto &[position, items] : rows->items)
      positions.insert(position);
  return positions;
}

static void setElement(const Tensor &tensor, const Shape &position,
                       double value) {
  int64_t offset = 0;
  for (int64_t axis = 0; axis < tensor.getRank(); ++axis)
    offset = offset * tensor.dim(axis) + position[axis];
  narrow<double>({&value, 1}, tensor, offset);
}

/// For an item that is in at least one of the two sets.
static bool isInResult(std::string_view operation, bool inA, bool inB) {
  if (operation == "a-b")
    return !inB;
  if (operation == "b-a")
    return !inA;
  if (operation == "intersection")
    return inA && inB;
  return true;
}

static void combineSets(Call &call, Rows a, Rows b) {
  auto operation = call.get<std::string>("set_operation");
  if (a.shape != b.shape)
    fail("the sets have the shapes ", toString(a.shape), " and ",
         toString(b.shape));
  std::vector<Shape> positions;
  std::vector<std::string> strings;
  Shape numbers, shape = a.shape;
  shape.push_back(0);
  for (const Shape &position : findFilledRows(a, b)) {
    std::set<Item> left = a.getSet(position), right = b.getSet(position),
                   all = left;
    all.insert(right.begin(), right.end());
    int64_t column = 0;
    for (const Item &item : all) {
      if (!isInResult(operation, left.contains(item), right.contains(item)))
        continue;
      positions.push_back(position);
      positions.back().push_back(column++);
      if (const auto *text = std::get_if<std::string>(&item))
        strings.push_back(*text);
      else
        numbers.push_back(std::get<int64_t>(item));
    }
    shape.back() = std::max(shape.back(), column);
  }
  addIndices(call, positions, std::ssize(shape));
  if (call.resultTypes[1].dtype == DType::String)
    call.addStrings(std::move(strings));
  else
    call.addIntegers(numbers);
  call.addIntegers(shape);
}

static void measureSets(Call &call) {
  Rows rows(Sparse(call, 0));
  Tensor sizes = call.addZeros(rows.shape);
  for (const auto &[position, items] : rows.items)
    setElement(sizes, position,
               static_cast<double>(rows.getSet(position).size()));
}

/// The Levenshtein distance, with one row of its table at a time.
static int64_t countEdits(const std::vector<Item> &a,
                          const std::vector<Item> &b) {
  Shape costs = countTo(std::ssize(b) + 1);
  for (const Item &item : a) {
    int64_t diagonal = costs[0]++;
    for (size_t j = 0; j < b.size(); ++j) {
      int64_t substitution = diagonal + (item == b[j] ? 0 : 1);
      diagonal = costs[j + 1];
      costs[j + 1] = std::min({costs[j] + 1, costs[j + 1] + 1, substitution});
    }
  }
  return costs.back();
}

static void measureEdits(Call &call) {
  Rows hypotheses(Sparse(call, 0)), truths(Sparse(call, 3));
  Shape shape = hypotheses.shape;
  if (shape.size() != truths.shape.size())
    fail("the hypothesis and the truth differ in rank");
  std::ranges::transform(shape, truths.shape, shape.begin(), std::ranges::max);
  bool normalize = call.get<int64_t>("normalize", 1);
  Tensor distances = call.addZeros(shape);
  for (const Shape &position : findFilledRows(hypotheses, truths)) {
    const std::vector<Item> &truth = truths.items[position];
    auto edits =
        static_cast<double>(countEdits(hypotheses.items[position], truth));
    if (normalize && edits != 0)
      edits /= static_cast<double>(truth.size());
    setElement(distances, position, edits);
  }
}

void dv::rt::addSequenceBuiltins(BuiltinTable &table) {
  table["DenseToDenseSetOperation"] = [](Call &call) {
    combineSets(call, Rows(call.input(0)), Rows(call.input(1)));
  };
  table["DenseToSparseSetOperation"] = [](Call &call) {
    combineSets(call, Rows(call.input(0)), Rows(Sparse(call, 1)));
  };
  table["EditDistance"] = measureEdits;
  table["SetSize"] = measureSets;
  table["SparseToSparseSetOperation"] = [](Call &call) {
    combineSets(call, Rows(Sparse(call, 0)), Rows(Sparse(call, 3)));
  };
}
