// Maps the tensors of a SavedModel's checkpoint, and joins their slices.
//
// A partitioned variable is stored as slices, and RestoreV2 may ask for a part
// that is cut another way. Each is a box, with a start and a length on each
// axis:
//
//   stored   "4 3 0,2:-" and "4 3 2,2:-"     rows 0 to 1, and rows 2 to 3
//   wanted   "4 3 1,2:-"                     one row from each

#include "dv/TensorFlow/Format/Checkpoint.h"
#include "dv/TensorFlow/Format/Identify.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"

using namespace llvm;
using namespace dv::format;
using dv::rt::checkpoint::countStoredElements;
using dv::rt::checkpoint::Extent;

Error CheckpointReader::damaged(const Twine &cause) const {
  return createStringError("cannot read the checkpoint '" + prefix +
                           ".index': " + cause);
}

Expected<CheckpointReader> CheckpointReader::open(const std::string &prefix) {
  CheckpointReader reader;
  reader.prefix = prefix;
  std::string path = prefix + ".index";
  uint64_t size = 0;
  if (std::error_code error = sys::fs::file_size(path, size))
    return reader.damaged(error.message() +
                          "; copy the model's whole folder, with variables/");

  if (StringRef standIn = identifyStandIn(path); !standIn.empty())
    return reader.damaged(standIn);
  try {
    reader.index = rt::checkpoint::readIndex(prefix);
  } catch (const rt::Error &error) {
    return reader.damaged(error.what());
  }
  return reader;
}

Expected<StoredTensor>
CheckpointReader::readWhole(const std::string &name,
                            const rt::checkpoint::Entry &entry) {
  StoredTensor tensor{static_cast<DataType>(entry.dtype), entry.shape};
  tensor.path =
      rt::checkpoint::getShardPath(prefix, entry.shard, index.shardCount);
  tensor.offset = entry.offset;
  auto fail = [&](const Twine &cause) {
    return createStringError("cannot read '" + name + "' from '" + tensor.path +
                             "': " + cause);
  };
  std::unique_ptr<MemoryBuffer> &shard = shards[entry.shard];
  if (!shard) {
    auto opened = MemoryBuffer::getFile(tensor.path, /*IsText=*/false,
                                        /*RequiresNullTerminator=*/false);
    if (!opened)
      return fail(opened.getError().message());
    if (StringRef standIn = identifyStandIn(tensor.path); !standIn.empty())
      return fail(standIn);
    shard = std::move(*opened);
  }
  tensor.bytes = shard->getBuffer().substr(entry.offset, entry.size);
  try {
    tensor.strings = rt::checkpoint::verifyEntry(entry, tensor.bytes);
  } catch (const rt::Error &error) {
    return fail(error.what());
  }
  return tensor;
}

namespace {
using Box = SmallVector<Extent>;

struct Slice {
  Box box;
  const dv::rt::checkpoint::Entry *entry;
};
} // namespace

static constexpr Extent kWholeAxis = {0, -1};

/// Replaces whole axes by their lengths. False if the box leaves the shape.
static bool resolveBox(MutableArrayRef<Extent> box, ArrayRef<int64_t> shape) {
  if (box.size() != shape.size())
    return false;
  for (auto [extent, size] : zip(box, shape)) {
    if (extent.second == kWholeAxis.second)
      extent = {0, size};
    auto [start, length] = extent;
    if (size < 0 || start < 0 || length < 0 || length > size - start)
      return false;
  }
  return true;
}

/// The box that a RestoreV2 slice names in `shape`. An empty one names it all.
static std::optional<Box> parseBox(StringRef part, ArrayRef<int64_t> shape) {
  Box box;
  if (part.empty()) {
    box.assign(shape.size(), kWholeAxis);
  } else {
    for (StringRef axis : split(part.rsplit(' ').second, ':')) {
      Extent &extent = box.emplace_back(kWholeAxis);
      auto [start, length] = axis.split(',');
      if (axis != "-" && !(to_integer(start, extent.first) &&
                           to_integer(length, extent.second)))
        return std::nullopt;
    }
  }
  if (!resolveBox(box, shape))
    return std::nullopt;
  return box;
}

static Extent intersect(Extent a, Extent b) {
  int64_t start = std::max(a.first, b.first);
  int64_t end = std::min(a.first + a.second, b.first + b.second);
  return {start, std::max<int64_t>(end - start, 0)};
}

static int64_t countSharedElements(ArrayRef<Extent> a, ArrayRef<Extent> b) {
  int64_t count = 1;
  for (auto [ofA, ofB] : zip(a, b))
    count *= intersect(ofA, ofB).second;
  return count;
}

/// Calls `copy(to, from, count)` for each run of elements that two boxes share.
/// The two rows are the positions, within each box, on the axes already passed.
static void forEachSharedRun(ArrayRef<Extent> to, ArrayRef<Extent> from,
                             function_ref<void(int64_t, int64_t, int64_t)> copy,
                             int64_t toRow = 0, int64_t fromRow = 0) {
  if (to.empty())
    return copy(0, 0, 1);
  auto [start, length] = intersect(to[0], from[0]);
  toRow = toRow * to[0].second + (start - to[0].first);
  fromRow = fromRow * from[0].second + (start - from[0].first);
  if (to.size() == 1) {
    if (length > 0)
      copy(toRow, fromRow, length);
    return;
  }
  for (int64_t i = 0; i < length; ++i)
    forEachSharedRun(to.drop_front(), from.drop_front(), copy, toRow + i,
                     fromRow + i);
}

/// The stored slices of a tensor; one that is stored whole is its only slice.
/// Nothing if one is missing or has the wrong shape.
static std::optional<std::vector<Slice>>
findSlices(const dv::rt::checkpoint::Index &index, const std::string &key) {
  const dv::rt::checkpoint::Entry &entry = index.entries.at(key);
  std::vector<Slice> slices;
  if (entry.slices.empty())
    slices.push_back({Box(entry.shape.size(), kWholeAxis), &entry});
  for (const std::vector<Extent> &box : entry.slices) {
    auto stored = index.entries.find(dv::rt::checkpoint::getSliceKey(key, box));
    if (stored == index.entries.end())
      return std::nullopt;
    slices.push_back({Box(box.begin(), box.end()), &stored->second});
  }
  for (Slice &slice : slices)
    if (!resolveBox(slice.box, entry.shape) ||
        !equal(make_second_range(slice.box), slice.entry->shape))
      return std::nullopt;
  return slices;
}

static bool haveOverlap(ArrayRef<Slice> slices) {
  for (auto [position, slice] : enumerate(slices))
    for (const Slice &earlier : slices.take_front(position))
      if (countSharedElements(slice.box, earlier.box) != 0)
        return true;
  return false;
}

/// The bytes in one element of a tensor that is not empty; 0 for strings.
static int64_t getElementWidth(const StoredTensor &tensor) {
  if (tensor.dtype == DT_STRING)
    return 0;
  return std::ssize(tensor.bytes) / countStoredElements(tensor.shape);
}

/// `pieces` hold the data of `slices`, which must tile the box `wanted`.
static StoredTensor joinSlices(DataType dtype, ArrayRef<Extent> wanted,
                               ArrayRef<Slice> slices,
                               ArrayRef<StoredTensor> pieces) {
  StoredTensor joined{dtype};
  append_range(joined.shape, make_second_range(wanted));
  append_range(joined.starts, make_first_range(wanted));
  int64_t size = countStoredElements(joined.shape);
  int64_t width = pieces.empty() ? 0 : getElementWidth(pieces[0]);
  joined.storage = std::make_shared<std::string>(size * width, '\0');
  joined.bytes = *joined.storage;
  if (dtype == DT_STRING)
    joined.strings.resize(size);
  for (auto [slice, piece] : zip(slices, pieces)) {
    auto copy = [&](int64_t to, int64_t from, int64_t count) {
      if (dtype == DT_STRING)
        std::copy_n(&piece.strings[from], count, &joined.strings[to]);
      else
        std::copy_n(piece.bytes.data() + from * width, count * width,
                    joined.storage->data() + to * width);
    };
    forEachSharedRun(wanted, slice.box, copy);
  }
  return joined;
}

Expected<StoredTensor> CheckpointReader::read(const std::string &key,
                                              StringRef part) {
  auto found = index.entries.find(key);
  if (found == index.entries.end())
    return damaged("it has no value for '" + key + "'");
  const rt::checkpoint::Entry &entry = found->second;
  if (entry.slices.empty() && part.empty())
    return readWhole(key, entry);

  // A slice's key holds the rank in one byte.
  constexpr size_t kMaxRank = 254;
  std::optional<Box> wanted = parseBox(part, entry.shape);
  if (!wanted || countStoredElements(entry.shape) < 0 ||
      entry.shape.size() > kMaxRank)
    return damaged("'" + key + "' has no slice '" + part + "'");
  std::optional<std::vector<Slice>> slices = findSlices(index, key);
  if (!slices)
    return damaged("a slice of '" + key + "' is missing or damaged");
  erase_if(*slices, [&](const Slice &slice) {
    return countSharedElements(slice.box, *wanted) == 0;
  });
  if (haveOverlap(*slices))
    return damaged("the slices of '" + key + "' overlap");

  // Every piece is read first, so that the size to allocate is one that exists.
  auto dtype = static_cast<DataType>(entry.dtype);
  std::vector<StoredTensor> pieces;
  int64_t covered = 0;
  for (const Slice &slice : *slices) {
    Expected<StoredTensor> piece = readWhole(key, *slice.entry);
    if (!piece)
      return piece.takeError();
    int64_t width = getElementWidth(*piece);
    if (piece->dtype != dtype || (dtype != DT_STRING && width == 0) ||
        (!pieces.empty() && width != getElementWidth(pieces[0])))
      return damaged("the slices of '" + key + "' differ in type");
    covered += countSharedElements(slice.box, *wanted);
    pieces.push_back(std::move(*piece));
  }
  if (covered != product_of(make_second_range(*wanted), int64_t{1}))
    return damaged("the slices of '" + key + "' do not cover it");
  return joinSlices(dtype, *wanted, *slices, pieces);
}
