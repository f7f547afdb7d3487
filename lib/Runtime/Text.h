// UTF-8, base64 and numbers in text.

#ifndef DV_LIB_RUNTIME_TEXT_H
#define DV_LIB_RUNTIME_TEXT_H

#include "dv/Runtime/Tensor.h"

namespace dv::rt {

/// The length of the character that starts `text`; negative if it is not UTF-8.
ptrdiff_t measureCharacter(std::string_view text);
bool isUtf8(std::string_view text);
bool isCodePoint(int64_t point);
void appendUtf8(std::string &text, int32_t point);

/// Without ASCII whitespace at either end.
std::string_view strip(std::string_view text);

/// Sets one element from text, as TensorFlow reads numbers, or fails.
void parseElement(std::string_view text, const Tensor &tensor,
                  int64_t position);

std::string encodeBase64(std::string_view bytes);
/// Takes the standard and the URL-safe alphabet, padded or not.
std::string decodeBase64(std::string_view text);

} // namespace dv::rt

#endif // DV_LIB_RUNTIME_TEXT_H
