// What TensorFlow Text's tokenizers share: reading UTF-8 that may be damaged,
// and gathering the rows of a ragged result.

#ifndef DV_LIB_RUNTIME_HOST_TOKENIZERS_PIECES_H
#define DV_LIB_RUNTIME_HOST_TOKENIZERS_PIECES_H

#include "dv/Runtime/Builtin.h"

#include <unicode/utf8.h>

namespace dv::rt {

struct Character {
  /// Negative if the bytes are not UTF-8.
  int32_t point;
  /// Where the next character starts.
  size_t end;
};

/// The character at `start`, which must be inside `text`.
inline Character readCharacter(std::string_view text, size_t start) {
  const auto *bytes = reinterpret_cast<const uint8_t *>(text.data());
  Character character{0, start};
  // NOLINTNEXTLINE(bugprone-inc-dec-in-conditions): it is ICU's macro.
  U8_NEXT(bytes, character.end, text.size(), character.point);
  return character;
}

/// The pieces of a batch of strings, with the bytes that each came from.
struct Pieces {
  void add(std::string text, size_t start, size_t end) {
    texts.push_back(std::move(text));
    starts.push_back(static_cast<int64_t>(start));
    ends.push_back(static_cast<int64_t>(end));
  }
  /// Adds a part of `source` unchanged.
  void addSlice(std::string_view source, size_t start, size_t end) {
    add(std::string(source.substr(start, end - start)), start, end);
  }
  void truncate(size_t count) {
    texts.resize(count);
    starts.resize(count);
    ends.resize(count);
  }
  void endRow() { splits.push_back(std::ssize(texts)); }

  /// Adds the four results in the order that most ops have them.
  void addTo(Call &call) {
    call.addStrings(std::move(texts));
    call.addIntegers(splits);
    call.addIntegers(starts);
    call.addIntegers(ends);
  }

  std::vector<std::string> texts;
  Shape starts, ends, splits = {0};
};

} // namespace dv::rt

#endif // DV_LIB_RUNTIME_HOST_TOKENIZERS_PIECES_H
