// Reads a checkpoint's index, and checks its tensors.

#include "Files/CheckpointCoding.h"

#include <filesystem>
#include <fstream>
#include <leveldb/env.h>
#include <leveldb/options.h>
#include <leveldb/table.h>
#include <protozero/pbf_message.hpp>

using namespace dv::rt;
using namespace dv::rt::checkpoint;
using protozero::pbf_message;
using protozero::tag_and_type;

static constexpr auto kVarint = protozero::pbf_wire_type::varint,
                      kFixed32 = protozero::pbf_wire_type::fixed32,
                      kNested = protozero::pbf_wire_type::length_delimited;

static std::optional<uint64_t> takeVarint(std::string_view &bytes) {
  const char *next = bytes.data();
  try {
    uint64_t value = protozero::decode_varint(&next, next + bytes.size());
    bytes.remove_prefix(next - bytes.data());
    return value;
  } catch (const protozero::exception &) {
    return std::nullopt;
  }
}

/// The footer has no checksum, and LevelDB allocates whatever size it states.
static bool hasSoundFooter(const std::string &path, uint64_t size) {
  constexpr int64_t kFooterBytes = 48, kNumbers = 4;
  if (size < kFooterBytes)
    return false;
  std::string footer(kFooterBytes, '\0');
  std::ifstream file(path, std::ios::binary);
  // LevelDB will say why it cannot be read.
  if (!file.seekg(-kFooterBytes, std::ios::end)
           .read(footer.data(), kFooterBytes))
    return true;
  std::string_view rest = footer;
  for (int64_t i = 0; i < kNumbers; ++i)
    if (takeVarint(rest).value_or(UINT64_MAX) > size)
      return false;
  return true;
}

/// The last value of an integer field.
template <typename Field>
static int64_t findInteger(protozero::data_view bytes, Field field,
                           int64_t value = 0) {
  for (pbf_message<Field> message(bytes); message.next(field, kVarint);)
    value = message.get_int64();
  return value;
}

static std::vector<int64_t> decodeShape(pbf_message<ShapeField> message) {
  std::vector<int64_t> shape;
  while (message.next(ShapeField::Dim, kNested))
    shape.push_back(findInteger(message.get_view(), DimField::Size));
  return shape;
}

static std::vector<Extent> decodeSlice(pbf_message<SliceField> message) {
  std::vector<Extent> extents;
  while (message.next(SliceField::Extent, kNested)) {
    protozero::data_view extent = message.get_view();
    extents.emplace_back(findInteger(extent, ExtentField::Start),
                         findInteger(extent, ExtentField::Length, -1));
  }
  return extents;
}

static Entry decodeEntry(protozero::data_view bytes) {
  Entry entry;
  for (pbf_message<EntryField> message(bytes); message.next();) {
    switch (message.tag_and_type()) {
    case tag_and_type(EntryField::DType, kVarint):
      entry.dtype = message.get_enum();
      break;
    case tag_and_type(EntryField::Shape, kNested):
      entry.shape = decodeShape(message.get_view());
      break;
    case tag_and_type(EntryField::Shard, kVarint):
      entry.shard = message.get_int32();
      break;
    case tag_and_type(EntryField::Offset, kVarint):
      entry.offset = message.get_int64();
      break;
    case tag_and_type(EntryField::Size, kVarint):
      entry.size = message.get_int64();
      break;
    case tag_and_type(EntryField::Checksum, kFixed32):
      entry.checksum = message.get_fixed32();
      break;
    case tag_and_type(EntryField::Slices, kNested):
      entry.slices.push_back(decodeSlice(message.get_view()));
      break;
    default: message.skip();
    }
  }
  return entry;
}

static void decodeRow(const std::string &key, protozero::data_view value,
                      Index &index) try {
  if (!key.empty()) {
    index.entries[key] = decodeEntry(value);
    return;
  }
  if (findInteger(value, HeaderField::Endianness) != 0)
    fail("it was written by a big-endian machine");
  index.shardCount =
      static_cast<int32_t>(findInteger(value, HeaderField::ShardCount));
} catch (const protozero::exception &) {
  fail("the entry for '", key, "' is damaged");
}

Index checkpoint::readIndex(const std::string &prefix) {
  std::string path = prefix + ".index";
  std::error_code error;
  uint64_t size = std::filesystem::file_size(path, error);
  if (error)
    fail(error.message());
  if (!hasSoundFooter(path, size))
    fail("it is cut short or damaged");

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
    fail(status.ToString());
  std::unique_ptr<leveldb::Table> ownedTable(table);

  leveldb::ReadOptions checked;
  checked.verify_checksums = true;
  std::unique_ptr<leveldb::Iterator> row(table->NewIterator(checked));
  Index index;
  for (row->SeekToFirst(); row->Valid(); row->Next())
    decodeRow(row->key().ToString(), {row->value().data(), row->value().size()},
              index);
  if (!row->status().ok())
    fail(row->status().ToString());
  return index;
}

int64_t checkpoint::countStoredElements(std::span<const int64_t> shape) {
  int64_t count = 1;
  for (int64_t extent : shape)
    if (extent < 0 || __builtin_mul_overflow(count, extent, &count))
      return -1;
  return count;
}

/// A length that is too long is cut, which the checksum then shows.
static std::vector<std::string> decodeStrings(std::string_view bytes,
                                              int64_t count) {
  std::vector<uint64_t> lengths;
  while (std::ssize(lengths) < count) {
    std::optional<uint64_t> length = takeVarint(bytes);
    if (!length)
      fail("the lengths of its strings are damaged");
    lengths.push_back(*length);
  }
  bytes.remove_prefix(std::min(sizeof(uint32_t), bytes.size()));
  std::vector<std::string> strings;
  for (uint64_t length : lengths)
    bytes.remove_prefix(strings.emplace_back(bytes.substr(0, length)).size());
  return strings;
}

std::vector<std::string> checkpoint::verifyEntry(const Entry &entry,
                                                 std::string_view bytes) {
  int64_t count = countStoredElements(entry.shape);
  if (count < 0 || std::cmp_not_equal(bytes.size(), entry.size))
    fail("the file is too short, or the index is damaged");
  std::vector<std::string> strings;
  uint32_t checksum = 0;
  if (entry.dtype == kStringType) {
    strings = decodeStrings(bytes, count);
    checksum = encodeStrings(strings).second;
  } else {
    checksum = Checksum().add(bytes).getMasked();
  }
  if (checksum != entry.checksum)
    fail("the file is damaged: the checksum does not match");
  return strings;
}
