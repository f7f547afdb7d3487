// What the reader and the writer of checkpoints share.

#ifndef DV_LIB_RUNTIME_FILES_CHECKPOINTCODING_H
#define DV_LIB_RUNTIME_FILES_CHECKPOINTCODING_H

#include "dv/Runtime/Checkpoint.h"
#include "dv/Runtime/Tensor.h"

namespace dv::rt::checkpoint {

constexpr auto kStringType = static_cast<int32_t>(DType::String);

/// A string tensor's stored bytes, and their masked checksum.
std::pair<std::string, uint32_t>
encodeStrings(std::span<const std::string> strings);

// The field numbers of TensorFlow's messages.
// NOLINTBEGIN(performance-enum-size): protozero takes 32 bits.
enum class HeaderField : uint32_t {
  ShardCount = 1,
  Endianness = 2,
  Version = 3
};
enum class VersionField : uint32_t { Producer = 1 };
enum class EntryField : uint32_t {
  DType = 1,
  Shape = 2,
  Shard = 3,
  Offset = 4,
  Size = 5,
  Checksum = 6,
  Slices = 7
};
enum class ShapeField : uint32_t { Dim = 2 };
enum class DimField : uint32_t { Size = 1 };
enum class SliceField : uint32_t { Extent = 1 };
enum class ExtentField : uint32_t { Start = 1, Length = 2 };
// NOLINTEND(performance-enum-size)

} // namespace dv::rt::checkpoint

#endif // DV_LIB_RUNTIME_FILES_CHECKPOINTCODING_H
