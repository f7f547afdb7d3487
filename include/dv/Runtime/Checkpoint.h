// TensorFlow's checkpoints: a LevelDB table that indexes flat data files.
//
// The runtime saves its state in this form, and the compiler reads and writes
// a SavedModel's variables with the same code. Failures are thrown as Error.

#ifndef DV_RUNTIME_CHECKPOINT_H
#define DV_RUNTIME_CHECKPOINT_H

#include "dv/Runtime/Error.h"

#include <cstdint>
#include <map>
#include <span>
#include <vector>

namespace dv::rt::checkpoint {

/// The key of the object graph, which says what each value belongs to.
constexpr std::string_view kObjectsKey = "_CHECKPOINTABLE_OBJECT_GRAPH";

/// CRC-32C, which LevelDB has but does not export.
class Checksum {
public:
  Checksum &add(std::string_view bytes);
  Checksum &add(uint32_t word) {
    return add({reinterpret_cast<const char *>(&word), sizeof word});
  }
  /// The scrambled form that files store.
  uint32_t getMasked() const;

private:
  uint32_t state = ~0U;
};

/// A start and a length, which is -1 for the whole axis.
using Extent = std::pair<int64_t, int64_t>;

/// Where one tensor is stored.
struct Entry {
  /// TensorFlow's number, which need not be a DType.
  int32_t dtype = 0;
  std::vector<int64_t> shape;
  int32_t shard = 0;
  int64_t offset = 0, size = 0;
  uint32_t checksum = 0;
  /// If there are any, each has an entry of its own that holds the data.
  std::vector<std::vector<Extent>> slices;
};

struct Index {
  int32_t shardCount = 0;
  std::map<std::string, Entry, std::less<>> entries;
};

/// `prefix` is the index's path without ".index". An error has only the cause.
Index readIndex(const std::string &prefix);

/// Checks an entry's bytes, which may have been cut short, against its size and
/// checksum. Gives their strings if they are strings. An error has only the
/// cause.
std::vector<std::string> verifyEntry(const Entry &entry,
                                     std::string_view bytes);

/// The number of elements; -1 if the shape is not one that a tensor can have.
int64_t countStoredElements(std::span<const int64_t> shape);

/// The index key of one slice of the tensor `name`.
std::string getSliceKey(std::string_view name, std::span<const Extent> extents);

std::string getShardPath(std::string_view prefix, int shard, int shardCount);

/// A view of a tensor to write.
struct Value {
  int32_t dtype = 0;
  std::span<const int64_t> shape;
  /// The type says which of these it has.
  std::string_view bytes;
  std::span<const std::string> strings;
};

/// Writes the index and one data file, and makes their folder if need be.
void write(const std::string &prefix,
           const std::map<std::string, Value> &values);

} // namespace dv::rt::checkpoint

#endif // DV_RUNTIME_CHECKPOINT_H
