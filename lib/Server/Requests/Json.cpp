// JSON as TensorFlow Serving speaks it.

#include "Requests/Json.h"

#include "Text.h"

#include <algorithm>
#include <cmath>
#include <rapidjson/error/en.h>
#include <rapidjson/reader.h>

using namespace dv;
using namespace dv::server;

namespace {

constexpr size_t kMaxJsonDepth = 64, kMaxJsonValues = 1 << 25;

// NOLINTBEGIN(readability-identifier-naming): RapidJSON sets the names.
// NOLINTBEGIN(bugprone-derived-method-shadowing-base-method)
struct Collector : rapidjson::BaseReaderHandler<rapidjson::UTF8<>, Collector> {
  using Kind = JsonValue::Kind;

  explicit Collector(std::vector<JsonValue> &values) : values(values) {}

  bool Null() { return add(Kind::Null, "null"); }
  bool Bool(bool value) { return add(Kind::Boolean, value ? "true" : "false"); }
  bool RawNumber(const char *chars, unsigned size, bool) {
    return add(Kind::Number, {chars, size});
  }
  bool String(const char *chars, unsigned size, bool) {
    return add(Kind::String, {chars, size});
  }
  bool StartObject() { return open(Kind::Object); }
  bool EndObject(unsigned size) { return close(size); }
  bool StartArray() { return open(Kind::List); }
  bool EndArray(unsigned size) { return close(size); }

  bool add(Kind kind, std::string_view text) {
    if (values.size() == kMaxJsonValues)
      rt::fail("a request may hold ", kMaxJsonValues,
               " values; split the batch, or use gRPC");
    values.push_back(
        {text.begin(), static_cast<uint32_t>(text.size()), 1, kind});
    return true;
  }
  bool open(Kind kind) {
    if (starts.size() == kMaxJsonDepth)
      rt::fail("a request may nest ", kMaxJsonDepth, " levels deep");
    starts.push_back(values.size());
    return add(kind, "");
  }
  bool close(unsigned size) {
    values[starts.back()].size = size;
    values[starts.back()].span = values.size() - starts.back();
    starts.pop_back();
    return true;
  }

  std::vector<JsonValue> &values;
  /// Of the lists and objects that are open.
  std::vector<size_t> starts;
};
// NOLINTEND(bugprone-derived-method-shadowing-base-method)
// NOLINTEND(readability-identifier-naming)

} // namespace

JsonDocument::JsonDocument(std::string source) : text(std::move(source)) {
  // Every value but the first comes after one of these. The tokens are larger
  // than their text, so they count against the memory limit.
  size_t most = 1 + std::ranges::count_if(text, [](char c) {
                  return c == ',' || c == ':' || c == '[' || c == '{';
                });
  most = std::min(most, kMaxJsonValues);
  charge.resize(most * sizeof(JsonValue));
  values.reserve(most);

  constexpr unsigned kFlags =
      rapidjson::kParseInsituFlag | rapidjson::kParseStopWhenDoneFlag |
      rapidjson::kParseNumbersAsStringsFlag | rapidjson::kParseNanAndInfFlag;
  rapidjson::InsituStringStream stream(text.data());
  Collector collector(values);
  rapidjson::ParseResult result =
      rapidjson::Reader().Parse<kFlags>(stream, collector);
  if (result.IsError())
    rt::fail("invalid JSON at byte ", result.Offset() + 1, ": ",
             rapidjson::GetParseError_En(result.Code()));
  if (!getRoot().isObject())
    rt::fail("a request is an object, not ", getRoot().describe());
}

static const char *describeKind(JsonValue::Kind kind) {
  switch (kind) {
  case JsonValue::Kind::Boolean: return "a boolean";
  case JsonValue::Kind::Number: return "a number";
  case JsonValue::Kind::String: return "a string";
  case JsonValue::Kind::List: return "a list";
  case JsonValue::Kind::Object: return "an object";
  case JsonValue::Kind::Null: break;
  }
  return "null";
}

std::string JsonValue::describe() const {
  if (kind == Kind::Number || kind == Kind::Boolean)
    return std::string(getText());
  return describeKind(kind);
}

const JsonValue *JsonValue::find(std::string_view name,
                                 std::optional<Kind> wanted) const {
  if (!isObject())
    rt::fail("expected an object, got ", describe());
  const JsonValue *found = nullptr;
  forEachMember([&](std::string_view own, const JsonValue &value) {
    if (!found && own == name)
      found = &value;
  });
  if (found && wanted && found->kind != *wanted)
    rt::fail("'", name, "' must be ", describeKind(*wanted));
  return found;
}

const JsonValue &JsonValue::get(std::string_view name, Kind wanted) const {
  const JsonValue *found = find(name, wanted);
  if (!found)
    rt::fail("'", name, "' is missing");
  return *found;
}

std::string_view JsonValue::findText(std::string_view name) const {
  const JsonValue *found = find(name, Kind::String);
  return found ? found->getText() : "";
}

void JsonWriter::writeText(std::string_view value) {
  std::string repaired = repairUtf8(value);
  String(repaired.data(), repaired.size());
}

void JsonWriter::writeMember(std::string_view name, std::string_view value) {
  writeText(name);
  writeText(value);
}

void JsonWriter::writeRaw(std::string_view json) {
  RawValue(json.data(), json.size(), rapidjson::kObjectType);
}

/// Six digits if they read back exactly, and otherwise as many as always do.
template <typename T>
static void writeDigits(JsonWriter &writer, T value) {
  if (std::isnan(value))
    return writer.writeRaw("NaN");
  if (std::isinf(value))
    return writer.writeRaw(value > 0 ? "Infinity" : "-Infinity");
  char digits[40];
  auto print = [&](int count) {
    return std::to_chars(digits, std::end(digits) - 2, value,
                         std::chars_format::general, count)
        .ptr;
  };
  char *end = print(6);
  T readBack = 0;
  std::from_chars(digits, end, readBack);
  if (readBack != value)
    end = print(std::numeric_limits<T>::max_digits10);
  if (std::none_of(digits, end, [](char c) { return c == '.' || c == 'e'; }))
    end = std::copy_n(".0", 2, end);
  writer.writeRaw({digits, end});
}

void JsonWriter::writeFloat(float value) { writeDigits(*this, value); }

void JsonWriter::writeFloat(double value) { writeDigits(*this, value); }
