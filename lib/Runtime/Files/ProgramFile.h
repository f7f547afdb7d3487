// What every version of the .dvm format shares. docs/formats.md describes it.

#ifndef DV_LIB_RUNTIME_FILES_PROGRAMFILE_H
#define DV_LIB_RUNTIME_FILES_PROGRAMFILE_H

#include "dv/Runtime/Program.h"

#include <bit>

namespace dv::rt::dvm {

static_assert(std::endian::native == std::endian::little);

/// Twice what the compiler allows.
constexpr int kMaxBlockDepth = 1000;

/// The part of a file after the program.
class DataSection {
public:
  DataSection(std::string_view bytes, std::shared_ptr<const void> owner)
      : bytes(bytes), owner(std::move(owner)) {}

  /// Fails unless the bytes match, and their padding is zero.
  std::string_view get(uint64_t offset, uint64_t size, uint64_t expected) const;
  /// A view of numbers, which keeps the file mapped.
  Tensor getNumbers(const TensorType &type, uint64_t offset,
                    uint64_t expected) const;

private:
  std::string_view bytes;
  std::shared_ptr<const void> owner;
};

/// Lays out a data section.
class DataWriter {
public:
  /// Gives the offset. `bytes` must last as long as this does.
  uint64_t add(std::string_view bytes);
  /// Gives a place for bytes that exist only in the file.
  std::string &own() {
    return *owned.emplace_back(std::make_unique<std::string>());
  }

  std::vector<std::string_view> pieces;
  uint64_t size = 0;

private:
  std::vector<std::unique_ptr<std::string>> owned;
};

Program decodeVersion1(std::string_view bytes, const DataSection &data);
Program decodeVersion2(std::string_view bytes, const DataSection &data);
std::string encodeVersion2(const Program &program, DataWriter &data);

} // namespace dv::rt::dvm

#endif // DV_LIB_RUNTIME_FILES_PROGRAMFILE_H
