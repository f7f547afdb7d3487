// JSON as TensorFlow Serving speaks it, with bare NaN and Infinity.
//
// RapidJSON reads and writes the text. Its own documents would convert a number
// before its type is known, so the values are kept as a flat list of tokens.

#ifndef DV_LIB_SERVER_REQUESTS_JSON_H
#define DV_LIB_SERVER_REQUESTS_JSON_H

#include "dv/Runtime/Budget.h"

#include <optional>
#include <rapidjson/writer.h>
#include <string>
#include <vector>

namespace dv::server {

/// What a list or an object holds follows it in memory, so a value is of use
/// only by reference.
struct JsonValue {
  enum class Kind : uint8_t { Null, Boolean, Number, String, List, Object };

  struct Iterator {
    const JsonValue &operator*() const { return *at; }
    void operator++() { at += at->span; }
    bool operator==(const Iterator &) const = default;

    const JsonValue *at;
  };

  bool isList() const { return kind == Kind::List; }
  bool isObject() const { return kind == Kind::Object; }
  /// A string's bytes, or a number or a boolean as it was written.
  std::string_view getText() const { return {chars, size}; }

  /// Over the items of a list.
  Iterator begin() const { return {this + 1}; }
  Iterator end() const { return {this + span}; }

  template <typename Visit>
  void forEachMember(const Visit &visit) const {
    for (const JsonValue *name = this + 1; name != this + span;
         name += 1 + name[1].span)
      visit(name->getText(), name[1]);
  }
  /// An object's first member of that name, or null. Fails if `wanted` is given
  /// and the member is of another kind.
  const JsonValue *find(std::string_view name,
                        std::optional<Kind> wanted = {}) const;
  /// The same, but it must be there.
  const JsonValue &get(std::string_view name, Kind wanted) const;
  /// A string member; empty if there is none.
  std::string_view findText(std::string_view name) const;

  /// For a message.
  std::string describe() const;

  const char *chars = nullptr;
  /// The number of characters, items or members.
  uint32_t size = 0;
  /// The number of values in this one, with itself.
  uint32_t span = 1;
  Kind kind = Kind::Null;
};

class JsonDocument {
public:
  /// Fails unless the text starts with an object. What follows that is ignored,
  /// as it is by Serving.
  explicit JsonDocument(std::string source);

  const JsonValue &getRoot() const { return values.front(); }

private:
  /// The values point into it.
  std::string text;
  rt::Budget::Charge charge{0};
  std::vector<JsonValue> values;
};

/// A stream for RapidJSON, which sets the names.
// NOLINTBEGIN(readability-identifier-naming)
struct JsonSink {
  using Ch = char;
  void Put(char c) { text += c; }
  void Flush() {}

  std::string text;
};
// NOLINTEND(readability-identifier-naming)

class JsonWriter : private JsonSink, public rapidjson::Writer<JsonSink> {
public:
  JsonWriter() : Writer(static_cast<JsonSink &>(*this)) {}

  /// A string, or a member's name. Bytes that are not UTF-8 are replaced.
  void writeText(std::string_view value);
  void writeMember(std::string_view name, std::string_view value);
  void writeRaw(std::string_view json);
  /// With Serving's digits.
  void writeFloat(float value);
  void writeFloat(double value);

  std::string take() { return std::move(text); }
};

} // namespace dv::server

#endif // DV_LIB_SERVER_REQUESTS_JSON_H
