// DenseHashTable: open addressing over two arrays, in which two reserved keys
// mark the empty and the deleted buckets. A key may be a vector.
//
// A checkpoint and LookupTableExport hold the arrays themselves. So the hash,
// the order of probes and the growth must all be TensorFlow's.

#include "Host/Hashing.h"
#include "Host/Table.h"
#include "Strided.h"

#include <bit>

using namespace dv::rt;

/// A reserved key, which the options hold as a list.
static Tensor getReservedKey(const Call &options, std::string_view name,
                             DType dtype) {
  if (dtype == DType::String) {
    auto strings = options.get<std::vector<std::string>>(name);
    return Tensor::fromStrings({std::ssize(strings)}, strings);
  }
  auto numbers = options.get<Shape>(name);
  return Tensor::fromIntegers(dtype, {std::ssize(numbers)}, numbers);
}

static uint64_t hashElement(const Tensor &keys, int64_t position) {
  if (keys.getDType() == DType::String)
    return murmur(keys.strings()[position]);
  if (keys.getDType() == DType::I32)
    return keys.values<int32_t>()[position];
  return keys.values<int64_t>()[position];
}

namespace {

class DenseTable final : public Table {
public:
  explicit DenseTable(const Attributes &attributes) : Table(attributes) {
    if (keyType != DType::String && keyType != DType::I32 &&
        keyType != DType::I64)
      fail("a dense table cannot have keys of type ", getName(keyType));
    Call options{attributes};
    empty = getReservedKey(options, "empty_key", keyType);
    deleted = getReservedKey(options, "deleted_key", keyType);
    keyWidth = empty.size();
    if (keyWidth == 0 || deleted.size() != keyWidth ||
        areEqual(empty, 0, deleted, 0))
      fail("a dense table's empty and deleted keys must be two different keys");
    isKeyVector = options.get<Shape>("key_shape", Shape{0}).at(0) > 0;
    maxLoad = static_cast<float>(options.get<double>("max_load_factor", 0.8));
    if (!(maxLoad > 0 && maxLoad < 1))
      fail("a dense table's max_load_factor must be between 0 and 1");
    allocate(options.get<int64_t>("initial_num_buckets", 1 << 17));
  }

  Tensor find(const Tensor &keys, const Tensor &fallback) const override {
    Shape batch = getBatch(keys);
    Tensor result = Tensor::zeros(valueType, getValuesShape(batch));
    if (fallback.getShape() != valueShape &&
        fallback.getShape() != result.getShape())
      fail("the default value has the shape ", toString(fallback.getShape()));
    for (int64_t i = 0; i < countElements(batch); ++i) {
      int64_t bucket = probe(keys, i, /*stopsAtDeleted=*/false);
      if (holds(bucket, empty))
        copyElements(fallback, 0, result, i * width, width);
      else
        copyElements(bucketValues, bucket * width, result, i * width, width);
    }
    return result;
  }

  void insert(const Tensor &keys, const Tensor &values) override {
    Shape batch = getBatch(keys);
    if (values.getShape() != getValuesShape(batch))
      fail("the keys have the shape ", toString(keys.getShape()),
           " and the values ", toString(values.getShape()));
    reserve(count + countElements(batch));
    for (int64_t i = 0; i < countElements(batch); ++i)
      put(keys, values, i);
  }

  void remove(const Tensor &keys) override {
    for (int64_t i = 0, rows = countElements(getBatch(keys)); i < rows; ++i) {
      int64_t bucket = probe(keys, i, /*stopsAtDeleted=*/false);
      if (holds(bucket, empty))
        continue;
      copyElements(deleted, 0, bucketKeys, bucket * keyWidth, keyWidth);
      --count;
    }
  }

  void import(const Tensor &keys, const Tensor &values) override {
    int64_t buckets = keys.size() / keyWidth;
    if (!std::has_single_bit<uint64_t>(buckets) ||
        keys.size() != buckets * keyWidth || values.size() != buckets * width)
      fail("keys of shape ", toString(keys.getShape()), " and values of shape ",
           toString(values.getShape()), " are not a dense table's buckets");
    bucketKeys = keys.clone().reshape({buckets, keyWidth});
    bucketValues = values.clone().reshape({buckets, width});
    count = 0;
    for (int64_t bucket = 0; bucket < buckets; ++bucket)
      count += !isReserved(bucketKeys, bucket);
  }

  std::pair<Tensor, Tensor> exportAll() const override {
    return {bucketKeys.clone(), bucketValues.clone()};
  }

  int64_t size() const override { return count; }

private:
  /// The shape of `keys` without the axis of each key's own elements.
  Shape getBatch(const Tensor &keys) const {
    Shape batch = keys.getShape();
    bool fits = !isKeyVector || (!batch.empty() && batch.back() == keyWidth);
    if (fits && isKeyVector)
      batch.pop_back();
    // TensorFlow looks only at the first axis.
    int64_t rows = keys.getRank() == 0 ? 1 : keys.dim(0);
    if (!fits || keys.size() != rows * keyWidth)
      fail("a dense table takes a vector of keys, not the shape ",
           toString(keys.getShape()));
    return batch;
  }

  bool areEqual(const Tensor &a, int64_t rowOfA, const Tensor &b,
                int64_t rowOfB) const {
    for (int64_t i = 0; i < keyWidth; ++i)
      if (getElementBytes(a, rowOfA * keyWidth + i) !=
          getElementBytes(b, rowOfB * keyWidth + i))
        return false;
    return true;
  }
  bool holds(int64_t bucket, const Tensor &key) const {
    return areEqual(bucketKeys, bucket, key, 0);
  }
  bool isReserved(const Tensor &keys, int64_t row) const {
    return areEqual(keys, row, empty, 0) || areEqual(keys, row, deleted, 0);
  }

  uint64_t hash(const Tensor &keys, int64_t row) const {
    constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7800;
    if (keyWidth == 1)
      return hashElement(keys, row);
    uint64_t state = 0;
    for (int64_t i = 0; i < keyWidth; ++i)
      state ^= hashElement(keys, row * keyWidth + i) + kGoldenRatio +
               (state << 10) + (state >> 4);
    return state;
  }

  /// The bucket that holds a key, or else the free one where the search ends.
  int64_t probe(const Tensor &keys, int64_t row, bool stopsAtDeleted) const {
    if (isReserved(keys, row))
      fail("key ", row, " is the table's empty or deleted key");
    int64_t buckets = bucketKeys.dim(0);
    uint64_t position = hash(keys, row);
    for (int64_t step = 1; step <= buckets; position += step++) {
      auto bucket = static_cast<int64_t>(position & (buckets - 1));
      if (areEqual(bucketKeys, bucket, keys, row) || holds(bucket, empty) ||
          (stopsAtDeleted && holds(bucket, deleted)))
        return bucket;
    }
    fail("the table has no empty bucket left");
  }

  void put(const Tensor &keys, const Tensor &values, int64_t row) {
    int64_t bucket = probe(keys, row, /*stopsAtDeleted=*/true);
    count += isReserved(bucketKeys, bucket);
    copyElements(keys, row * keyWidth, bucketKeys, bucket * keyWidth, keyWidth);
    copyElements(values, row * width, bucketValues, bucket * width, width);
  }

  void allocate(int64_t buckets) {
    if (buckets < 4 || !std::has_single_bit<uint64_t>(buckets))
      fail("a dense table's buckets must number a power of 2, from 4 up");
    Tensor keys = Tensor::allocate(keyType, {buckets, keyWidth});
    for (int64_t bucket = 0; bucket < buckets; ++bucket)
      copyElements(empty, 0, keys, bucket * keyWidth, keyWidth);
    bucketValues = Tensor::zeros(valueType, {buckets, width});
    bucketKeys = keys;
    count = 0;
  }

  void reserve(int64_t wanted) {
    int64_t buckets = bucketKeys.dim(0);
    while (static_cast<float>(wanted) > static_cast<float>(buckets) * maxLoad)
      if (__builtin_mul_overflow(buckets, 2, &buckets))
        fail("the table's max_load_factor is too small");
    if (buckets == bucketKeys.dim(0))
      return;
    Tensor keys = bucketKeys, values = bucketValues;
    allocate(buckets);
    for (int64_t row = 0; row < keys.dim(0); ++row)
      if (!isReserved(keys, row))
        put(keys, values, row);
  }

  Tensor empty, deleted, bucketKeys, bucketValues;
  int64_t keyWidth = 0, count = 0;
  bool isKeyVector = false;
  float maxLoad = 0;
};

} // namespace

std::shared_ptr<Table> dv::rt::createDenseTable(const Attributes &options) {
  return std::make_shared<DenseTable>(options);
}
