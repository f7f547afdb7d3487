// Reads TensorFlow's checkpoints.

#include "CheckpointCoding.h"
#include "dv/TensorFlow/Format/Checkpoint.h"
#include "dv/TensorFlow/Format/Identify.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"

#include <google/protobuf/io/coded_stream.h>

#include <leveldb/env.h>
#include <leveldb/options.h>
#include <leveldb/table.h>

using namespace llvm;
using namespace dv::format;

Error CheckpointReader::damaged(const Twine &cause) const {
  return createStringError("cannot read the checkpoint '" + prefix +
                           ".index': " + cause);
}

/// LLVM's decoder shifts too far on an overlong number; protobuf's refuses it.
static std::optional<uint64_t> takeVarint(StringRef &bytes) {
  constexpr size_t kLongest = 10;
  google::protobuf::io::CodedInputStream stream(
      bytes.bytes_begin(), static_cast<int>(std::min(bytes.size(), kLongest)));
  uint64_t value = 0;
  if (!stream.ReadVarint64(&value))
    return std::nullopt;
  bytes = bytes.drop_front(stream.CurrentPosition());
  return value;
}

/// The footer has no checksum, and LevelDB allocates whatever size it states.
static bool hasSoundFooter(const std::string &path, uint64_t size) {
  constexpr uint64_t kFooterBytes = 48, kNumbers = 4;
  if (size < kFooterBytes)
    return false;
  auto footer =
      MemoryBuffer::getFileSlice(path, kFooterBytes, size - kFooterBytes);
  // LevelDB will say why it cannot be read.
  if (!footer)
    return true;
  StringRef rest = (*footer)->getBuffer();
  for (uint64_t i = 0; i < kNumbers; ++i)
    if (takeVarint(rest).value_or(UINT64_MAX) > size)
      return false;
  return true;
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
  if (!hasSoundFooter(path, size))
    return reader.damaged("it is cut short or damaged");

  leveldb::RandomAccessFile *file = nullptr;
  leveldb::Table *table = nullptr;
  leveldb::Status status =
      leveldb::Env::Default()->NewRandomAccessFile(path, &file);
  std::unique_ptr<leveldb::RandomAccessFile> ownedFile(file);
  leveldb::Options options;
  options.paranoid_checks = true;
  if (status.ok())
    status = leveldb::Table::Open(options, file, size, &table);
  if (!status.ok())
    return reader.damaged(status.ToString());
  std::unique_ptr<leveldb::Table> ownedTable(table);

  leveldb::ReadOptions checked;
  checked.verify_checksums = true;
  std::unique_ptr<leveldb::Iterator> row(table->NewIterator(checked));
  CheckpointHeader header;
  for (row->SeekToFirst(); row->Valid(); row->Next()) {
    std::string key = row->key().ToString(), value = row->value().ToString();
    if (!(key.empty() ? header.ParseFromString(value)
                      : reader.entries[key].ParseFromString(value)))
      return reader.damaged("the entry for '" + key + "' is damaged");
  }
  if (!row->status().ok())
    return reader.damaged(row->status().ToString());
  if (header.endianness() != 0)
    return reader.damaged("it was written by a big-endian machine");
  reader.shardCount = header.num_shards();
  return reader;
}

/// The number of elements; -1 if the shape is not one that a tensor can have.
static int64_t countElements(ArrayRef<int64_t> shape) {
  int64_t count = 1;
  for (int64_t extent : shape)
    if (extent < 0 || MulOverflow(count, extent, count))
      return -1;
  return count;
}

static std::vector<int64_t> getShape(const CheckpointEntry &entry) {
  std::vector<int64_t> shape;
  for (const Shape::Dim &dim : entry.shape().dim())
    shape.push_back(dim.size());
  return shape;
}

static bool decodeStrings(StringRef bytes, int64_t count,
                          std::vector<std::string> &strings) {
  std::vector<uint64_t> lengths;
  while (std::ssize(lengths) < count) {
    std::optional<uint64_t> length = takeVarint(bytes);
    if (!length)
      return false;
    lengths.push_back(*length);
  }
  bytes = bytes.substr(sizeof(uint32_t));
  for (uint64_t length : lengths) {
    strings.push_back(bytes.take_front(length).str());
    bytes = bytes.substr(length);
  }
  return true;
}

Expected<StoredTensor>
CheckpointReader::readWhole(const std::string &name,
                            const CheckpointEntry &entry) {
  StoredTensor tensor{entry.dtype(), getShape(entry)};
  tensor.path = getShardPath(prefix, entry.shard_id(), shardCount);
  tensor.offset = entry.offset();
  auto fail = [&](const Twine &cause) {
    return createStringError("cannot read '" + name + "' from '" + tensor.path +
                             "': " + cause);
  };
  std::unique_ptr<MemoryBuffer> &shard = shards[entry.shard_id()];
  if (!shard) {
    auto opened = MemoryBuffer::getFile(tensor.path, /*IsText=*/false,
                                        /*RequiresNullTerminator=*/false);
    if (!opened)
      return fail(opened.getError().message());
    if (StringRef standIn = identifyStandIn(tensor.path); !standIn.empty())
      return fail(standIn);
    shard = std::move(*opened);
  }
  tensor.bytes = shard->getBuffer().substr(entry.offset(), entry.size());
  int64_t count = countElements(tensor.shape);
  if (count < 0 || std::cmp_not_equal(tensor.bytes.size(), entry.size()))
    return fail("the file is too short, or the index is damaged");

  bool isText = entry.dtype() == DT_STRING;
  if (isText && !decodeStrings(tensor.bytes, count, tensor.strings))
    return fail("the lengths of its strings are damaged");
  uint32_t checksum = isText ? encodeStrings(tensor.strings).second
                             : Checksum().add(tensor.bytes).getMasked();
  if (checksum != entry.crc32c())
    return fail("the file is damaged: the checksum does not match");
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
  auto found = entries.find(key);
  if (found == entries.end())
    return damaged("it has no value for '" + key + "'");
  const CheckpointEntry &entry = found->second;
  if (entry.slices().empty() && part.empty())
    return readWhole(key, entry);

  constexpr size_t kMaxRank = 254;
  std::vector<int64_t> shape = getShape(entry);
  SmallVector<Extent> wanted(part.empty() ? shape.size() : 0, {0, -1});
  if ((!part.empty() && !parseBox(part, wanted)) ||
      !resolveBox(wanted, shape) || countElements(shape) < 0 ||
      shape.size() > kMaxRank)
    return damaged("'" + key + "' has no slice '" + part + "'");

  // Every piece is read first, so that the size to allocate is one that exists.
  SmallVector<std::pair<SmallVector<Extent>, StoredTensor>, 0> pieces;
  int64_t covered = 0, width = 0;
  for (int i = 0; i < std::max(entry.slices_size(), 1); ++i) {
    SmallVector<Extent> box(entry.slices().empty() ? shape.size() : 0, {0, -1});
    auto stored = found;
    if (!entry.slices().empty()) {
      for (const auto &extent : entry.slices(i).extent())
        box.emplace_back(extent.start(),
                         extent.has_length() ? extent.length() : -1);
      stored = entries.find(getSliceKey(key, box));
    }
    if (stored == entries.end() || !resolveBox(box, shape) ||
        !equal(make_second_range(box), getShape(stored->second)))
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
    int64_t pieceWidth = std::ssize(piece->bytes) / countElements(piece->shape);
    if (piece->dtype != entry.dtype() ||
        (entry.dtype() != DT_STRING &&
         (pieceWidth == 0 || (width && width != pieceWidth))))
      return damaged("the slices of '" + key + "' differ in type");
    width = entry.dtype() == DT_STRING ? 0 : pieceWidth;
    covered += shared;
    pieces.emplace_back(box, std::move(*piece));
  }

  StoredTensor joined{entry.dtype()};
  append_range(joined.shape, make_second_range(wanted));
  append_range(joined.starts, make_first_range(wanted));
  if (covered != countElements(joined.shape))
    return damaged("the slices of '" + key + "' do not cover it");
  joined.storage = std::make_shared<std::string>(covered * width, '\0');
  joined.bytes = *joined.storage;
  joined.strings.resize(entry.dtype() == DT_STRING ? covered : 0);
  for (const auto &[box, piece] : pieces)
    forEachSharedRun(wanted, box, [&](int64_t to, int64_t from, int64_t count) {
      if (entry.dtype() == DT_STRING)
        std::copy_n(&piece.strings[from], count, &joined.strings[to]);
      else
        std::copy_n(piece.bytes.data() + from * width, count * width,
                    joined.storage->data() + to * width);
    });
  return joined;
}
