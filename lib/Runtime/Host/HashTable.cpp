// StaticHashTable and MutableHashTable.

#include "Host/Table.h"
#include "Strided.h"

#include <algorithm>
#include <unordered_map>

using namespace dv::rt;

namespace {

struct BytesHash : std::hash<std::string_view> {
  // NOLINTNEXTLINE(readability-identifier-naming)
  using is_transparent = void;
};

/// From the bytes of a key to the number of its row.
using RowsByKey =
    std::unordered_map<std::string, int64_t, BytesHash, std::equal_to<>>;

class HashTable final : public Table {
public:
  HashTable(const Attributes &options, bool isMutable)
      : Table(options), contents{.values = Tensor::allocate(valueType, {0})},
        isMutable(isMutable), isFilled(isMutable) {}

  Tensor find(const Tensor &keys, const Tensor &fallback) const override {
    if (!isFilled)
      fail("the table was never filled: the model has no initializer for it");
    Tensor result = Tensor::zeros(valueType, getValuesShape(keys.getShape()));
    bool isShared = fallback.getShape() == valueShape;
    if (!isShared && fallback.getShape() != result.getShape())
      fail("the default value has the shape ", toString(fallback.getShape()));
    for (int64_t i = 0; i < keys.size(); ++i) {
      if (auto found = contents.rows.find(getElementBytes(keys, i));
          found != contents.rows.end())
        copyElements(contents.values, found->second * width, result, i * width,
                     width);
      else
        copyElements(fallback, isShared ? 0 : i * width, result, i * width,
                     width);
    }
    return result;
  }

  void insert(const Tensor &keys, const Tensor &values) override {
    expectMutable();
    add(contents, keys, values);
  }

  void remove(const Tensor &keys) override {
    expectMutable();
    for (int64_t i = 0; i < keys.size(); ++i)
      if (auto found = contents.rows.find(getElementBytes(keys, i));
          found != contents.rows.end()) {
        contents.freed.push_back(found->second);
        contents.rows.erase(found);
      }
  }

  void import(const Tensor &keys, const Tensor &values) override {
    Contents fresh{.values = Tensor::allocate(valueType, {0})};
    add(fresh, keys, values);
    // TensorFlow tolerates a second initialisation of the same size.
    if (isFilled && !isMutable) {
      if (fresh.rows.size() != contents.rows.size())
        fail("the table was already filled with other data");
      return;
    }
    contents = std::move(fresh);
    isFilled = true;
  }

  std::pair<Tensor, Tensor> exportAll() const override {
    // By row, so that the order does not depend on the standard library's hash.
    std::map<int64_t, std::string_view> byRow;
    for (const auto &[key, row] : contents.rows)
      byRow[row] = key;
    Tensor keys = Tensor::zeros(keyType, {size()});
    Tensor values = Tensor::zeros(valueType, getValuesShape({size()}));
    for (int64_t i = 0; auto [row, key] : byRow) {
      if (keyType == DType::String)
        keys.strings()[i] = key;
      else
        key.copy(keys.getBytes() + i * key.size(), key.size());
      copyElements(contents.values, row * width, values, i++ * width, width);
    }
    return {keys, values};
  }

  int64_t size() const override { return std::ssize(contents.rows); }

private:
  struct Contents {
    RowsByKey rows;
    /// The rows end to end, with room to grow.
    Tensor values;
    /// The rows of removed keys.
    std::vector<int64_t> freed;
  };

  void expectMutable() const {
    if (!isMutable)
      fail("the first input is not a mutable table");
  }

  void add(Contents &to, const Tensor &keys, const Tensor &given) const {
    if (given.getShape() != getValuesShape(keys.getShape()))
      fail("the keys have the shape ", toString(keys.getShape()),
           " and the values ", toString(given.getShape()));
    auto &[rows, values, freed] = to;
    if (int64_t needed = (std::ssize(rows) + keys.size()) * width;
        needed > values.size()) {
      Tensor larger =
          Tensor::zeros(valueType, {std::max(needed, 2 * values.size())});
      copyElements(values, 0, larger, 0, values.size());
      values = larger;
    }
    for (int64_t i = 0; i < keys.size(); ++i) {
      int64_t next = freed.empty() ? std::ssize(rows) : freed.back();
      auto [entry, isNew] =
          rows.try_emplace(std::string(getElementBytes(keys, i)), next);
      if (isNew && !freed.empty())
        freed.pop_back();
      if (!isNew && !isMutable &&
          getElementBytes(values, entry->second) != getElementBytes(given, i))
        fail("entry ", i, " gives a second value to a key");
      copyElements(given, i * width, values, entry->second * width, width);
    }
  }

  Contents contents;
  bool isMutable, isFilled;
};

} // namespace

std::shared_ptr<Table> dv::rt::createHashTable(const Attributes &options,
                                               bool isMutable) {
  return std::make_shared<HashTable>(options, isMutable);
}
