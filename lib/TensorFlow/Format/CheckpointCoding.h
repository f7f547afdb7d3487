// What the checkpoint reader and writer share.

#ifndef DV_LIB_TENSORFLOW_FORMAT_CHECKPOINTCODING_H
#define DV_LIB_TENSORFLOW_FORMAT_CHECKPOINTCODING_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"

namespace dv::format {

/// CRC-32C, which LevelDB has but does not export.
class Checksum {
public:
  Checksum &add(llvm::StringRef bytes);
  Checksum &add(uint32_t word) {
    return add({reinterpret_cast<const char *>(&word), sizeof word});
  }
  /// The scrambled form that files store.
  uint32_t getMasked() const;

private:
  uint32_t state = ~0U;
};

/// A string tensor's stored bytes, and their masked checksum.
std::pair<std::string, uint32_t>
encodeStrings(llvm::ArrayRef<std::string> strings);

/// A start and a length, which is -1 for the whole axis.
using Extent = std::pair<int64_t, int64_t>;

/// The index key of one slice of the tensor `name`.
std::string getSliceKey(llvm::StringRef name, llvm::ArrayRef<Extent> extents);

std::string getShardPath(llvm::StringRef prefix, int shard, int shardCount);

} // namespace dv::format

#endif // DV_LIB_TENSORFLOW_FORMAT_CHECKPOINTCODING_H
