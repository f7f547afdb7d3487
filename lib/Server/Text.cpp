// Users' text, on its way into logs, answers and file names.

#include "Text.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <cstdio>
#include <google/protobuf/stubs/common.h>

using namespace dv;

static size_t measureUtf8Prefix(std::string_view text) {
  return google::protobuf::internal::UTF8SpnStructurallyValid(
      {text.data(), text.size()});
}

bool server::isUtf8(std::string_view text) {
  return measureUtf8Prefix(text) == text.size();
}

std::string server::repairUtf8(std::string_view text) {
  std::string repaired;
  while (!text.empty()) {
    size_t length = measureUtf8Prefix(text);
    if (length == 0)
      repaired += '?';
    else
      repaired += text.substr(0, length);
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return repaired;
}

static std::string toHex(char byte) {
  return absl::BytesToHexString({&byte, 1});
}

std::string server::encodePercent(std::string_view text) {
  std::string encoded;
  for (char byte : text) {
    if (absl::ascii_isalnum(byte) || byte == '_' || byte == '-')
      encoded += byte;
    else
      encoded += '%' + toHex(byte);
  }
  return encoded;
}

std::string server::decodePercent(std::string_view text) {
  std::string decoded;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] != '%') {
      decoded += text[at];
      continue;
    }
    std::string_view digits = text.substr(at + 1, 2);
    uint8_t byte = 0;
    if (digits.size() != 2 ||
        std::from_chars(digits.begin(), digits.end(), byte, 16).ptr !=
            digits.end())
      rt::fail("'", text, "' has a bad percent escape");
    decoded += static_cast<char>(byte);
    at += 2;
  }
  return decoded;
}

std::string server::joinAddress(const std::string &host, int64_t port) {
  if (host.find(':') != std::string::npos)
    return rt::join("[", host, "]:", port);
  return rt::join(host, ":", port);
}

void server::logLine(std::string_view text) {
  std::string line = "dv: ";
  for (char byte : repairUtf8(text)) {
    if (absl::ascii_iscntrl(byte))
      line += "\\x" + toHex(byte);
    else
      line += byte;
  }
  line += '\n';
  std::fputs(line.c_str(), stderr);
}
