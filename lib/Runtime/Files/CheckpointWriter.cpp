// Writes a checkpoint.

#include "Files/CheckpointCoding.h"

#include <cstring>
#include <filesystem>
#include <fstream>
#include <leveldb/env.h>
#include <leveldb/table_builder.h>
#include <protozero/pbf_builder.hpp>

using namespace dv::rt;
using namespace dv::rt::checkpoint;
using protozero::pbf_builder;

/// A message of one integer. As protobuf does, it leaves out a zero.
template <typename Field>
static std::string encodeInteger(Field field, int64_t value) {
  std::string bytes;
  if (value != 0)
    pbf_builder<Field>(bytes).add_int64(field, value);
  return bytes;
}

static std::string encodeHeader() {
  std::string bytes = encodeInteger(HeaderField::ShardCount, 1);
  pbf_builder<HeaderField>(bytes).add_message(
      HeaderField::Version, encodeInteger(VersionField::Producer, 1));
  return bytes;
}

static std::string encodeEntry(const Entry &entry) {
  std::string shape;
  for (int64_t extent : entry.shape)
    pbf_builder<ShapeField>(shape).add_message(
        ShapeField::Dim, encodeInteger(DimField::Size, extent));
  std::string bytes = encodeInteger(EntryField::DType, entry.dtype);
  pbf_builder<EntryField>(bytes).add_message(EntryField::Shape, shape);
  bytes += encodeInteger(EntryField::Offset, entry.offset);
  bytes += encodeInteger(EntryField::Size, entry.size);
  pbf_builder<EntryField>(bytes).add_fixed32(EntryField::Checksum,
                                             entry.checksum);
  return bytes;
}

static void writeIndex(const std::string &path,
                       const std::map<std::string, std::string> &rows) {
  leveldb::WritableFile *file = nullptr;
  leveldb::Status status =
      leveldb::Env::Default()->NewWritableFile(path, &file);
  std::unique_ptr<leveldb::WritableFile> ownedFile(file);
  if (status.ok()) {
    leveldb::Options options;
    options.compression = leveldb::kNoCompression;
    options.block_size = 1 << 18;
    leveldb::TableBuilder table(options, file);
    for (const auto &[key, value] : rows)
      table.Add(key, value);
    status = table.Finish();
  }
  if (status.ok())
    status = file->Close();
  if (!status.ok())
    fail(status.ToString());
}

void checkpoint::write(const std::string &prefix,
                       const std::map<std::string, Value> &values) {
  std::string dataPath = getShardPath(prefix, 0, 1);
  std::error_code error;
  std::filesystem::create_directories(
      std::filesystem::absolute(dataPath, error).parent_path(), error);
  if (error)
    fail("cannot write '", dataPath, "': ", error.message());
  std::ofstream data(dataPath, std::ios::binary);
  auto checkData = [&] {
    if (!data)
      fail("cannot write '", dataPath, "': ", std::strerror(errno));
  };
  checkData();
  std::map<std::string, std::string> rows = {{"", encodeHeader()}};
  int64_t offset = 0;
  for (const auto &[key, value] : values) {
    Entry entry{value.dtype, {value.shape.begin(), value.shape.end()}};
    std::string encoded;
    std::string_view bytes = value.bytes;
    if (value.dtype == kStringType) {
      std::tie(encoded, entry.checksum) = encodeStrings(value.strings);
      bytes = encoded;
    } else {
      entry.checksum = Checksum().add(bytes).getMasked();
    }
    entry.offset = offset;
    entry.size = std::ssize(bytes);
    offset += entry.size;
    data << bytes;
    checkData();
    rows[key] = encodeEntry(entry);
  }
  data.close();
  checkData();
  writeIndex(prefix + ".index", rows);
}
