// Reads the FlatBuffers in which TensorFlow Text keeps its fast tokenizers.
//
// Such a model is an operand, so it may differ in each call. Verifying all of
// it would cost more than tokenizing a sentence, and so each accessor verifies
// only what it returns.

#ifndef DV_LIB_RUNTIME_HOST_TOKENIZERS_FLATTABLE_H
#define DV_LIB_RUNTIME_HOST_TOKENIZERS_FLATTABLE_H

#include "dv/Runtime/Tensor.h"

#include <flatbuffers/flatbuffers.h>

namespace dv::rt {

[[noreturn]] inline void failDamagedModel() {
  fail("the tokenizer's model is damaged; export the SavedModel again");
}

/// For a position that a model gave.
template <typename T>
const T &getChecked(std::span<const T> items, size_t position) {
  if (position >= items.size())
    failDamagedModel();
  return items[position];
}

/// Fields go by their number in the schema. An absent vector is empty.
class FlatTable {
public:
  /// The root of a tensor of bytes.
  explicit FlatTable(const Tensor &model) : bytes(model) {
    if (bytes.getDType() != DType::U8 ||
        bytes.getByteSize() >= FLATBUFFERS_MAX_BUFFER_SIZE)
      failDamagedModel();
    if (reinterpret_cast<uintptr_t>(bytes.getBytes()) % sizeof(uint32_t) != 0)
      bytes = bytes.clone();
    expect(getVerifier().VerifyOffset(size_t{0}) != 0);
    enter(flatbuffers::GetRoot<flatbuffers::Table>(bytes.getBytes()));
  }

  template <typename T>
  T get(int field, T fallback = 0) const {
    expect(table->VerifyField<T>(getVerifier(), locate(field), sizeof(T)));
    return table->GetField<T>(locate(field), fallback);
  }
  bool getFlag(int field) const { return get<uint8_t>(field) != 0; }

  template <typename T>
  std::span<const T> getVector(int field) const {
    static_assert(alignof(T) <= sizeof(uint32_t));
    const auto *vector = follow<flatbuffers::Vector<uint8_t>>(field);
    if (!vector)
      return {};
    expect(getVerifier().VerifyVectorOrString(
        reinterpret_cast<const uint8_t *>(vector), sizeof(T)));
    return {reinterpret_cast<const T *>(vector->Data()), vector->size()};
  }

  /// A string, or a vector of bytes.
  std::string_view getText(int field) const {
    std::span<const char> text = getVector<char>(field);
    return {text.data(), text.size()};
  }

  size_t countTexts(int field) const {
    return getVector<flatbuffers::uoffset_t>(field).size();
  }
  /// One of a vector of strings.
  std::string_view getText(int field, size_t position) const {
    const auto &offset =
        getChecked(getVector<flatbuffers::uoffset_t>(field), position);
    const auto *text = reinterpret_cast<const flatbuffers::String *>(
        reinterpret_cast<const char *>(&offset) + offset);
    expect(getVerifier().VerifyString(text));
    return {text->c_str(), text->size()};
  }

  std::optional<FlatTable> getTable(int field) const {
    const auto *inner = follow<flatbuffers::Table>(field);
    if (!inner)
      return std::nullopt;
    FlatTable child = *this;
    child.enter(inner);
    return child;
  }

private:
  static void expect(bool isSound) {
    if (!isSound)
      failDamagedModel();
  }
  static flatbuffers::voffset_t locate(int field) {
    return flatbuffers::FieldIndexToOffset(
        static_cast<flatbuffers::voffset_t>(field));
  }
  flatbuffers::Verifier getVerifier() const {
    return {reinterpret_cast<const uint8_t *>(bytes.getBytes()),
            bytes.getByteSize()};
  }
  void enter(const flatbuffers::Table *start) {
    flatbuffers::Verifier verifier = getVerifier();
    expect(start->VerifyTableStart(verifier));
    table = start;
  }
  template <typename T>
  const T *follow(int field) const {
    expect(table->VerifyOffset(getVerifier(), locate(field)));
    return table->GetPointer<const T *>(locate(field));
  }

  Tensor bytes;
  const flatbuffers::Table *table = nullptr;
};

} // namespace dv::rt

#endif // DV_LIB_RUNTIME_HOST_TOKENIZERS_FLATTABLE_H
