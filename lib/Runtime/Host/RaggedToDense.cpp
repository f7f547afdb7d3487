// RaggedTensorToTensor, which pads or cuts each row to a dense shape:
//
//   [[1, 2, 3], [], [4]], shape [3, 2], default 0
//     =>   [[1, 2], [0, 0], [4, 0]]

#include "BuiltinTable.h"
#include "Host/Ragged.h"
#include "Host/Scratch.h"
#include "Strided.h"

#include <algorithm>

using namespace dv::rt;

namespace {

/// One ragged axis: the row and the column of each of its items.
struct Partition {
  std::vector<int64_t> rows, columns;
  int64_t widest = 0;

  void append(int64_t row) {
    bool sameRow = !rows.empty() && rows.back() == row;
    columns.push_back(sameRow ? columns.back() + 1 : 0);
    rows.push_back(row);
    widest = std::max(widest, columns.back() + 1);
  }
};

} // namespace

static Partition readPartition(const std::string &kind, const Tensor &tensor,
                               int64_t maxItems) {
  std::vector<int64_t> values = tensor.toIntegers();
  Partition partition;
  partition.rows.reserve(maxItems);
  partition.columns.reserve(maxItems);
  if (kind == "VALUE_ROWIDS") {
    if (!std::ranges::is_sorted(values))
      fail("the row ids must be in ascending order");
    for (int64_t row : values)
      partition.append(row);
    return partition;
  }
  if (kind != "ROW_SPLITS")
    fail("the row partition type ", kind, " is not supported here");
  values = readSplits(tensor, maxItems);
  for (int64_t row = 0; row + 1 < std::ssize(values); ++row)
    for (int64_t item = values[row]; item < values[row + 1]; ++item)
      partition.append(row);
  return partition;
}

/// Repeats `value` over the trailing axes of `result`.
static void fillWithDefault(const Tensor &result, const Tensor &value) {
  View from(value);
  int64_t added = result.getRank() - value.getRank();
  for (int64_t axis = 0; axis < value.getRank(); ++axis) {
    if (added < 0 ||
        (value.dim(axis) != 1 && value.dim(axis) != result.dim(added + axis)))
      fail("the default value has the shape ", toString(value.getShape()));
    if (value.dim(axis) == 1)
      from.strides[axis] = 0;
  }
  from.strides.insert(from.strides.begin(), added, 0);
  copyView(from, View(result), result.getShape());
}

/// Replaces the extents that `requested` gives. A scalar -1 gives none.
static void applyRequestedShape(Shape &shape, const Tensor &requested,
                                size_t raggedRank) {
  if (requested.getRank() == 0)
    return;
  Shape wanted = requested.toIntegers();
  if (wanted.size() != shape.size())
    fail("the shape ", toString(wanted), " must have rank ", shape.size());
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (wanted[axis] < 0)
      continue;
    if (axis > raggedRank && wanted[axis] != shape[axis])
      fail("the shape ", toString(wanted), " does not match the values");
    shape[axis] = wanted[axis];
  }
}

/// The offset in `result` of each row of the values, or -1 if it is cut off.
static Shape findDenseOffsets(const Tensor &result, int64_t rowCount,
                              std::span<const Partition> partitions) {
  Shape strides = View(result).strides;
  rowCount = std::max<int64_t>(rowCount, 0);
  checkScratchSize<int64_t>(rowCount);
  Shape offsets(rowCount, -1);
  for (int64_t row = 0; row < std::min(rowCount, result.dim(0)); ++row)
    offsets[row] = row * strides[0];
  for (int64_t axis = 1; const Partition &partition : partitions) {
    Shape inner;
    inner.reserve(partition.rows.size());
    for (size_t i = 0; i < partition.rows.size(); ++i) {
      int64_t row = partition.rows[i], column = partition.columns[i];
      checkIndex(row, std::ssize(offsets), "row id");
      bool kept = offsets[row] >= 0 && column < result.dim(axis);
      inner.push_back(kept ? offsets[row] + column * strides[axis] : -1);
    }
    offsets = std::move(inner);
    ++axis;
  }
  return offsets;
}

/// Rows that stay together are copied at once.
static void copyToOffsets(const Tensor &values, const Tensor &result,
                          const Shape &offsets) {
  int64_t width = countBetween(values, 1, values.getRank());
  for (int64_t first = 0, end = 0; first < std::ssize(offsets); first = end) {
    end = first + 1;
    if (offsets[first] < 0)
      continue;
    while (end < std::ssize(offsets) &&
           offsets[end] == offsets[end - 1] + width)
      ++end;
    copyElements(values, first * width, result, offsets[first],
                 (end - first) * width);
  }
}

static void raggedTensorToTensor(Call &call) {
  const Tensor &values = call.input(1);
  auto kinds = call.get<std::vector<std::string>>("row_partition_types");
  constexpr size_t kFirstPartition = 3;
  if (kinds.empty() || kinds.size() + kFirstPartition != call.inputs.size())
    fail("each row partition needs a type");
  bool hasRowCount = kinds[0] == "FIRST_DIM_SIZE";
  const Tensor &first = call.input(kFirstPartition);
  int64_t rowCount = hasRowCount ? first.toIntegers().at(0) : first.size() - 1;

  // The smallest shape that holds everything.
  Shape shape = {rowCount};
  std::vector<Partition> partitions;
  for (size_t i = hasRowCount ? 1 : 0; i < kinds.size(); ++i) {
    int64_t maxItems = i + 1 < kinds.size()
                           ? call.input(kFirstPartition + i + 1).size()
                           : values.dim(0);
    partitions.push_back(
        readPartition(kinds[i], call.input(kFirstPartition + i), maxItems));
    shape.push_back(partitions.back().widest);
  }
  shape.insert(shape.end(), values.getShape().begin() + 1,
               values.getShape().end());
  applyRequestedShape(shape, call.input(0), partitions.size());

  Tensor result = Tensor::allocate(values.getDType(), shape);
  fillWithDefault(result, call.input(2));
  copyToOffsets(values, result, findDenseOffsets(result, rowCount, partitions));
  call.results = {result};
}

void dv::rt::addRaggedToDenseBuiltins(BuiltinTable &table) {
  table["RaggedTensorToTensor"] = raggedTensorToTensor;
}
