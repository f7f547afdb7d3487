// Maps the tensors of a SavedModel's checkpoint, and joins their slices.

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

/// Replaces whole axes by their lengths. False if the box leaves the shape.
static bool resolveBox(MutableArrayRef<Extent> box, ArrayRef<int64_t> shape) {
  if (box.size() != shape.size())
    return false;
  for (auto [extent, size] : zip(box, shape)) {
    if (extent.second == -1)
      extent = {0, size};
    if (size < 0 || extent.first < 0 || extent.second < 0 ||
        extent.second > size - extent.first)
      return false;
  }
  return true;
}

static bool parseBox(StringRef part, SmallVectorImpl<Extent> &box) {
  for (StringRef axis : split(part.rsplit(' ').second, ':')) {
    Extent &extent = box.emplace_back(0, -1);
    auto [start, length] = axis.split(',');
    if (axis != "-" &&
        !(to_integer(start, extent.first) && to_integer(length, extent.second)))
      return false;
  }
  return true;
}

/// Calls `copy(to, from, count)` for each run of elements that two boxes share.
static void forEachSharedRun(ArrayRef<Extent> to, ArrayRef<Extent> from,
                             function_ref<void(int64_t, int64_t, int64_t)> copy,
                             int64_t toRow = 0, int64_t fromRow = 0) {
  if (to.empty())
    return copy(0, 0, 1);
  int64_t first = std::max(to[0].first, from[0].first);
  int64_t last =
      std::min(to[0].first + to[0].second, from[0].first + from[0].second);
  toRow = toRow * to[0].second - to[0].first;
  fromRow = fromRow * from[0].second - from[0].first;
  if (to.size() == 1 && first < last)
    copy(toRow + first, fromRow + first, last - first);
  for (int64_t at = first; to.size() > 1 && at < last; ++at)
    forEachSharedRun(to.drop_front(), from.drop_front(), copy, toRow + at,
                     fromRow + at);
}

Expected<StoredTensor> CheckpointReader::read(const std::string &key,
                                              StringRef part) {
  const auto &entries = index.entries;
  auto found = entries.find(key);
  if (found == entries.end())
    return damaged("it has no value for '" + key + "'");
  const rt::checkpoint::Entry &entry = found->second;
  if (entry.slices.empty() && part.empty())
    return readWhole(key, entry);

  constexpr size_t kMaxRank = 254;
  const std::vector<int64_t> &shape = entry.shape;
  SmallVector<Extent> wanted(part.empty() ? shape.size() : 0, {0, -1});
  if ((!part.empty() && !parseBox(part, wanted)) ||
      !resolveBox(wanted, shape) || countStoredElements(shape) < 0 ||
      shape.size() > kMaxRank)
    return damaged("'" + key + "' has no slice '" + part + "'");

  // Every piece is read first, so that the size to allocate is one that exists.
  SmallVector<std::pair<SmallVector<Extent>, StoredTensor>, 0> pieces;
  int64_t covered = 0, width = 0;
  for (size_t i = 0; i < std::max<size_t>(entry.slices.size(), 1); ++i) {
    SmallVector<Extent> box(entry.slices.empty() ? shape.size() : 0, {0, -1});
    auto stored = found;
    if (!entry.slices.empty()) {
      append_range(box, entry.slices[i]);
      stored = entries.find(rt::checkpoint::getSliceKey(key, box));
    }
    if (stored == entries.end() || !resolveBox(box, shape) ||
        !equal(make_second_range(box), stored->second.shape))
      return damaged("a slice of '" + key + "' is missing or damaged");
    int64_t shared = 1;
    for (auto [a, b] : zip(wanted, box))
      shared *=
          std::max<int64_t>(std::min(a.first + a.second, b.first + b.second) -
                                std::max(a.first, b.first),
                            0);
    if (shared == 0)
      continue;
    Expected<StoredTensor> piece = readWhole(key, stored->second);
    if (!piece)
      return piece.takeError();
    int64_t pieceWidth =
        std::ssize(piece->bytes) / countStoredElements(piece->shape);
    if (piece->dtype != entry.dtype ||
        (entry.dtype != DT_STRING &&
         (pieceWidth == 0 || (width && width != pieceWidth))))
      return damaged("the slices of '" + key + "' differ in type");
    width = entry.dtype == DT_STRING ? 0 : pieceWidth;
    covered += shared;
    pieces.emplace_back(box, std::move(*piece));
  }

  StoredTensor joined{static_cast<DataType>(entry.dtype)};
  append_range(joined.shape, make_second_range(wanted));
  append_range(joined.starts, make_first_range(wanted));
  if (covered != countStoredElements(joined.shape))
    return damaged("the slices of '" + key + "' do not cover it");
  joined.storage = std::make_shared<std::string>(covered * width, '\0');
  joined.bytes = *joined.storage;
  joined.strings.resize(entry.dtype == DT_STRING ? covered : 0);
  for (const auto &[box, piece] : pieces)
    forEachSharedRun(wanted, box, [&](int64_t to, int64_t from, int64_t count) {
      if (entry.dtype == DT_STRING)
        std::copy_n(&piece.strings[from], count, &joined.strings[to]);
      else
        std::copy_n(piece.bytes.data() + from * width, count * width,
                    joined.storage->data() + to * width);
    });
  return joined;
}
