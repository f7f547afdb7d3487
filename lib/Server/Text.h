// Users' text, on its way into logs, answers and file names.

#ifndef DV_LIB_SERVER_TEXT_H
#define DV_LIB_SERVER_TEXT_H

#include "dv/Runtime/Error.h"

#include <charconv>
#include <optional>

namespace dv::server {

bool isUtf8(std::string_view text);
/// Bytes that are not UTF-8 become question marks.
std::string repairUtf8(std::string_view text);

/// Leaves only letters, digits, `_` and `-`, so the result is one segment of a
/// URL or a path.
std::string encodePercent(std::string_view text);
/// Fails at a bad escape.
std::string decodePercent(std::string_view text);

/// Nothing unless all of `text` is a decimal number that fits.
template <typename T>
std::optional<T> parseInteger(std::string_view text) {
  T value = 0;
  auto [stop, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || stop != text.end())
    return std::nullopt;
  return value;
}

/// HOST:PORT, with brackets around an IPv6 address.
std::string joinAddress(const std::string &host, int64_t port);

/// One line on stderr. Control characters are escaped, so that no text can
/// forge a line or steer a terminal.
void logLine(std::string_view text);

template <typename... Parts>
void log(const Parts &...parts) {
  logLine(rt::join(parts...));
}

} // namespace dv::server

#endif // DV_LIB_SERVER_TEXT_H
