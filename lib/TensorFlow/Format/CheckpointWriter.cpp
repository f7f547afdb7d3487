// Writes TensorFlow's checkpoints.

#include "CheckpointCoding.h"
#include "dv/TensorFlow/Format/Checkpoint.h"
#include "dv/TensorFlow/Format/Files.h"

#include <leveldb/env.h>
#include <leveldb/table_builder.h>

using namespace llvm;
using namespace dv::format;

static Error writeIndex(const std::string &path,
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
  return status.ok() ? Error::success() : createStringError(status.ToString());
}

Error dv::format::writeCheckpoint(
    const std::string &prefix,
    const std::map<std::string, StoredTensor> &tensors) {
  CheckpointHeader header;
  header.set_num_shards(1);
  header.mutable_version()->set_producer(1);
  std::map<std::string, std::string> rows = {{"", header.SerializeAsString()}};

  Error written = writeFile(getShardPath(prefix, 0, 1), [&](raw_ostream &data) {
    for (const auto &[key, tensor] : tensors) {
      CheckpointEntry entry;
      entry.set_dtype(tensor.dtype);
      Shape *shape = entry.mutable_shape();
      for (int64_t extent : tensor.shape)
        shape->add_dim()->set_size(extent);
      entry.set_offset(static_cast<int64_t>(data.tell()));
      if (tensor.dtype == DT_STRING) {
        auto [bytes, checksum] = encodeStrings(tensor.strings);
        data << bytes;
        entry.set_crc32c(checksum);
      } else {
        data << tensor.bytes;
        entry.set_crc32c(Checksum().add(tensor.bytes).getMasked());
      }
      entry.set_size(static_cast<int64_t>(data.tell()) - entry.offset());
      rows[key] = entry.SerializeAsString();
    }
    return Error::success();
  });
  return written ? std::move(written) : writeIndex(prefix + ".index", rows);
}
