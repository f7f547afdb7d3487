// UTF-8, base64 and numbers in text.

#include "Text.h"

#include "dv/Runtime/Error.h"

#include <algorithm>
#include <charconv>
#include <unicode/utf8.h>

using namespace dv::rt;

ptrdiff_t dv::rt::measureCharacter(std::string_view text) {
  const auto *bytes = reinterpret_cast<const uint8_t *>(text.data());
  ptrdiff_t length = 0;
  UChar32 point = 0;
  // NOLINTNEXTLINE(bugprone-inc-dec-in-conditions): it is ICU's macro.
  U8_NEXT(bytes, length, std::ssize(text), point);
  return point < 0 ? -1 : length;
}

bool dv::rt::isUtf8(std::string_view text) {
  while (!text.empty()) {
    ptrdiff_t length = measureCharacter(text);
    if (length < 0)
      return false;
    text.remove_prefix(length);
  }
  return true;
}

bool dv::rt::isCodePoint(int64_t point) {
  return point >= 0 && point <= 0x10ffff && !U_IS_SURROGATE(point);
}

void dv::rt::appendUtf8(std::string &text, int32_t point) {
  uint8_t bytes[U8_MAX_LENGTH];
  size_t length = 0;
  U8_APPEND_UNSAFE(bytes, length, point);
  text.append(bytes, bytes + length);
}

std::string_view dv::rt::strip(std::string_view text) {
  constexpr std::string_view kSpaces = " \t\n\v\f\r";
  text.remove_prefix(std::min(text.find_first_not_of(kSpaces), text.size()));
  return text.substr(0, text.find_last_not_of(kSpaces) + 1);
}

template <typename T>
static bool parseInto(std::string_view text, void *target) {
  text = strip(text);
  T value{};
  if constexpr (std::is_integral_v<T>) {
    if (text.starts_with('+') && !text.starts_with("+-"))
      text.remove_prefix(1);
    auto [stop, error] =
        std::from_chars(text.data(), text.data() + text.size(), value);
    if (error != std::errc() || stop != text.data() + text.size())
      return false;
  } else {
    // Unlike from_chars, these take hexadecimal, and overflow to infinity.
    static const locale_t plain = newlocale(LC_ALL_MASK, "C", nullptr);
    std::string copy(text);
    char *stop = nullptr;
    if constexpr (std::is_same_v<T, float>)
      value = strtof_l(copy.c_str(), &stop, plain);
    else
      value = strtod_l(copy.c_str(), &stop, plain);
    if (copy.empty() || stop != copy.c_str() + copy.size())
      return false;
  }
  *static_cast<T *>(target) = value;
  return true;
}

void dv::rt::parseElement(std::string_view text, const Tensor &tensor,
                          int64_t position) {
  bool (*parse)(std::string_view, void *) = nullptr;
  switch (tensor.getDType()) {
  case DType::String: tensor.strings()[position] = text; return;
  case DType::F32: parse = parseInto<float>; break;
  case DType::F64: parse = parseInto<double>; break;
  case DType::I32: parse = parseInto<int32_t>; break;
  case DType::I64: parse = parseInto<int64_t>; break;
  case DType::U32: parse = parseInto<uint32_t>; break;
  case DType::U64: parse = parseInto<uint64_t>; break;
  default: fail("cannot read ", getName(tensor.getDType()), " from text");
  }
  if (!parse(text, tensor.getBytes() + position * getWidth(tensor.getDType())))
    fail("'", text, "' is not a valid ", getName(tensor.getDType()));
}

static constexpr std::string_view kBase64 =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

std::string dv::rt::encodeBase64(std::string_view bytes) {
  std::string text;
  uint32_t bits = 0;
  int count = 0;
  for (char byte : bytes) {
    bits = bits << 8 | static_cast<unsigned char>(byte);
    for (count += 8; count >= 6; count -= 6)
      text += kBase64[bits >> (count - 6) & 63];
  }
  if (count > 0)
    text += kBase64[bits << (6 - count) & 63];
  return text.append((4 - text.size() % 4) % 4, '=');
}

std::string dv::rt::decodeBase64(std::string_view text) {
  std::string bytes;
  uint32_t bits = 0;
  int count = 0;
  for (char c : text.substr(0, text.find_last_not_of('=') + 1)) {
    // The web-safe alphabet.
    if (c == '-')
      c = '+';
    else if (c == '_')
      c = '/';
    size_t digit = kBase64.find(c);
    if (digit == std::string_view::npos)
      fail("'", c, "' is not a base64 digit");
    bits = bits << 6 | digit;
    count += 6;
    if (count >= 8) {
      count -= 8;
      bytes += static_cast<char>(bits >> count);
    }
  }
  if (count == 6)
    fail("the base64 text is cut short");
  return bytes;
}
