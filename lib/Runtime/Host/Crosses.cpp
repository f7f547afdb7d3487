// Feature crosses: every way to take one value from each column of a row.
// Each cross is joined into a string, or hashed into a bucket:
//
//   [a, b] x [1, 2]   =>   [a_X_1, a_X_2, b_X_1, b_X_2]

#include "BuiltinTable.h"
#include "Host/Hashing.h"
#include "Host/Ragged.h"
#include "Host/Scratch.h"
#include "Host/Sparse.h"
#include "Numeric.h"
#include "Strided.h"

#include <algorithm>
#include <functional>

using namespace dv::rt;

namespace {

struct CrossInput {
  static CrossInput fromDense(const Tensor &values) {
    if (values.getRank() != 2)
      fail("a dense column must be a matrix");
    CrossInput column{values, countTo(values.dim(0) + 1), /*isDense=*/true};
    for (int64_t &split : column.splits)
      split *= values.dim(1);
    return column;
  }

  static CrossInput fromSparse(const Sparse &x) {
    if (x.rank() != 2 || x.shape[0] < 0)
      fail("a sparse column must be a matrix");
    checkScratchSize<int64_t>(x.shape[0]);
    CrossInput column{x.values, {0}};
    for (int64_t row = 0, entry = 0; row < x.shape[0]; ++row) {
      while (entry < x.size() && x.indices[2 * entry] == row)
        ++entry;
      column.splits.push_back(entry);
    }
    return column;
  }

  bool hasStrings() const { return values.getDType() == DType::String; }
  int64_t getInteger(int64_t item) const {
    int64_t value = 0;
    widen<int64_t>(values, {&value, 1}, item);
    return value;
  }
  std::string getText(int64_t item) const {
    return hasStrings() ? values.strings()[item]
                        : std::to_string(getInteger(item));
  }
  uint64_t getHash(int64_t item) const {
    return hasStrings() ? fingerprint(values.strings()[item])
                        : getInteger(item);
  }

  Tensor values;
  Shape splits;
  bool isDense = false;
};

struct Crosser {
  /// Adds the columns of a node whose first inputs are N sparse tensors, and
  /// which has `others` inputs after the dense ones.
  void addColumns(const Call &call, size_t others) {
    size_t count = call.get<int64_t>("N");
    for (size_t i = 0; i < count; ++i)
      columns.push_back(CrossInput::fromSparse(Sparse(call, i, count)));
    for (size_t i = 3 * count; i + others < call.inputs.size(); ++i)
      columns.push_back(CrossInput::fromDense(call.input(i)));
  }

  /// Calls `visit` with the item that each column gives to each cross.
  template <typename Visitor>
  void forEachCross(Visitor &&visit) {
    size_t ends = columns.empty() ? 1 : columns[0].splits.size();
    for (const CrossInput &column : columns)
      if (column.splits.size() != ends)
        fail("the columns differ in their numbers of rows");
    for (size_t row = 0; row + 1 < ends; ++row) {
      Shape counts;
      for (const CrossInput &column : columns)
        counts.push_back(column.splits[row + 1] - column.splits[row]);
      splits.push_back(splits.back() + countElements(counts));
      // A few short rows can have more crosses than memory holds.
      checkScratchSize<std::string>(splits.back());
      forEachPosition(counts, [&](Shape items) {
        for (size_t i = 0; i < items.size(); ++i)
          items[i] += columns[i].splits[row];
        visit(items);
      });
    }
  }

  Tensor join(const std::string &separator) {
    std::vector<std::string> texts;
    forEachCross([&](const Shape &items) {
      std::string &text = texts.emplace_back();
      for (size_t i = 0; i < items.size(); ++i)
        text.append(i == 0 ? "" : separator)
            .append(columns[i].getText(items[i]));
    });
    return Tensor::fromStrings({splits.back()}, std::move(texts));
  }

  Tensor
  hash(std::optional<uint64_t> seed, int64_t buckets,
       const std::function<uint64_t(const CrossInput &, int64_t)> &hashItem) {
    Shape values;
    forEachCross([&](const Shape &items) {
      uint64_t state = seed.value_or(0);
      for (size_t i = 0; i < items.size(); ++i) {
        uint64_t next = hashItem(columns[i], items[i]);
        if (i == 0 && !seed)
          state = next;
        else
          state = mixFingerprints(state, next);
      }
      values.push_back(
          static_cast<int64_t>(state % (buckets > 0 ? buckets : INT64_MAX)));
    });
    return Tensor::fromIntegers(DType::I64, {splits.back()}, values);
  }

  /// For the ops whose attributes choose between the two.
  Tensor hashOrJoin(const Call &call) {
    if (!call.get<int64_t>("hashed_output"))
      return join("_X_");
    return hash(call.get<int64_t>("hash_key"), call.get<int64_t>("num_buckets"),
                &CrossInput::getHash);
  }

  void addSparseResults(Call &call, Tensor values) const {
    Shape indices, shape = {std::ssize(splits) - 1, 0};
    for (int64_t row = 0; row < shape[0]; ++row)
      for (int64_t i = 0; i < splits[row + 1] - splits[row]; ++i) {
        indices.insert(indices.end(), {row, i});
        shape[1] = std::max(shape[1], i + 1);
      }
    call.addIntegers(indices, Shape{values.size(), 2});
    call.results.push_back(std::move(values));
    call.addIntegers(shape);
  }

  std::vector<CrossInput> columns;
  Shape splits = {0};
};

} // namespace

static void crossWithSalt(Call &call) {
  Crosser crosser;
  crosser.addColumns(call, /*others=*/3);
  size_t last = call.inputs.size() - 1;
  Shape salt = call.integers(last, 1);
  bool isStrong = call.integer(last - 1);
  auto hashItem = [&](const CrossInput &column, int64_t item) {
    // TensorFlow hashes only the low half of an integer.
    std::string_view bytes =
        getElementBytes(column.values, item)
            .substr(0, column.hasStrings() ? std::string_view::npos : 4);
    if (isStrong)
      return hashWithKey(salt, bytes);
    return column.isDense ? column.getHash(item) : fingerprint(bytes);
  };
  crosser.addSparseResults(
      call, crosser.hash(std::nullopt, call.integer(last - 2), hashItem));
}

static void crossRagged(Call &call) {
  auto order = call.get<std::string>("input_order");
  size_t ragged = std::ranges::count(order, 'R'),
         sparse = std::ranges::count(order, 'S');
  size_t nextRagged = 0, nextSparse = 2 * ragged,
         nextDense = nextSparse + 3 * sparse;
  Crosser crosser;
  for (char kind : order) {
    if (kind == 'R') {
      const Tensor &values = call.input(nextRagged, 1);
      crosser.columns.push_back(
          {values,
           readSplits(call.input(ragged + nextRagged++, 1), values.size())});
    } else if (kind == 'S') {
      crosser.columns.push_back(
          CrossInput::fromSparse(Sparse(call, nextSparse++, sparse)));
    } else {
      crosser.columns.push_back(CrossInput::fromDense(call.input(nextDense++)));
    }
  }
  call.results = {crosser.hashOrJoin(call)};
  call.addIntegers(crosser.splits);
}

void dv::rt::addCrossBuiltins(BuiltinTable &table) {
  table["RaggedCross"] = crossRagged;
  table["SparseCross"] = [](Call &call) {
    Crosser crosser;
    crosser.addColumns(call, /*others=*/0);
    crosser.addSparseResults(call, crosser.hashOrJoin(call));
  };
  table["SparseCrossHashed"] = crossWithSalt;
  table["SparseCrossV2"] = [](Call &call) {
    Crosser crosser;
    crosser.addColumns(call, /*others=*/1);
    crosser.addSparseResults(call,
                             crosser.join(call.text(call.inputs.size() - 1)));
  };
}
