// A SavedModel's checkpoint, whose tensors may be sharded and sliced. The file
// format itself is in dv/Runtime/Checkpoint.h.

#ifndef DV_TENSORFLOW_FORMAT_CHECKPOINT_H
#define DV_TENSORFLOW_FORMAT_CHECKPOINT_H

#include "dv/Runtime/Checkpoint.h"
#include "dv/TensorFlow/Format/checkpoint.pb.h"

#include "llvm/Support/Error.h"
#include "llvm/Support/MemoryBuffer.h"

#include <map>

namespace dv::format {

/// The key under which a checkpoint holds its CheckpointObjects.
constexpr llvm::StringRef kObjectsKey = rt::checkpoint::kObjectsKey;

struct StoredTensor {
  DataType dtype = DT_INVALID;
  std::vector<int64_t> shape;
  std::vector<std::string> strings;
  llvm::StringRef bytes;
  /// Where `bytes` are, if they lie in one piece in a file.
  std::string path;
  uint64_t offset = 0;
  /// Holds `bytes` if they had to be joined from slices.
  std::shared_ptr<std::string> storage;
  /// Where a part lies in the whole tensor.
  std::vector<int64_t> starts;
};

class CheckpointReader {
public:
  /// `prefix` is the index's path without ".index".
  static llvm::Expected<CheckpointReader> open(const std::string &prefix);

  bool contains(const std::string &key) const {
    return index.entries.contains(key);
  }

  /// Maps a tensor and checks it against its checksum. `part` is empty, or a
  /// RestoreV2 slice such as "20 4 0,7:-".
  llvm::Expected<StoredTensor> read(const std::string &key,
                                    llvm::StringRef part = "");

private:
  llvm::Expected<StoredTensor> readWhole(const std::string &name,
                                         const rt::checkpoint::Entry &entry);
  llvm::Error damaged(const llvm::Twine &cause) const;

  std::string prefix;
  rt::checkpoint::Index index;
  std::map<int, std::unique_ptr<llvm::MemoryBuffer>> shards;
};

llvm::Error writeCheckpoint(const std::string &prefix,
                            const std::map<std::string, StoredTensor> &tensors);

} // namespace dv::format

#endif // DV_TENSORFLOW_FORMAT_CHECKPOINT_H
