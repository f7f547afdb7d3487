// The ops that change or measure each string on its own.

#include "BuiltinTable.h"
#include "Host/Regex.h"
#include "Text.h"

#include <algorithm>
#include <unicode/locid.h>
#include <unicode/unistr.h>

using namespace dv::rt;

template <typename Function>
static void mapStrings(Call &call, Function &&change) {
  std::ranges::for_each(call.reuseInput().strings(), change);
}

template <typename Function>
static void measureStrings(Call &call, Function &&measure) {
  Shape values;
  for (const std::string &text : call.input(0).strings())
    values.push_back(static_cast<int64_t>(measure(text)));
  call.addIntegers(values, call.input(0).getShape());
}

template <bool ToUpper>
static void changeCase(Call &call) {
  auto encoding = call.get<std::string>("encoding", "");
  if (!encoding.empty() && encoding != "utf-8")
    fail("the encoding must be 'utf-8' or empty, not '", encoding, "'");
  mapStrings(call, [&](std::string &text) {
    if (encoding.empty()) {
      constexpr char kFirst = ToUpper ? 'a' : 'A';
      for (char &c : text)
        if (c >= kFirst && c < kFirst + 26)
          c ^= 'a' ^ 'A';
      return;
    }
    // TensorFlow hands ICU a C string.
    auto wide = icu::UnicodeString::fromUTF8(text.c_str());
    const icu::Locale &root = icu::Locale::getRoot();
    text.clear();
    (ToUpper ? wide.toUpper(root) : wide.toLower(root)).toUTF8String(text);
  });
}

/// Where each unit of `text` starts, and then where the last ends.
static std::vector<size_t> findUnits(const Call &call, std::string_view text) {
  bool bytes = call.get<std::string>("unit", "BYTE") == "BYTE";
  std::vector<size_t> starts;
  for (size_t i = 0; i < text.size(); ++i)
    if (bytes || (text[i] & 0xc0) != 0x80)
      starts.push_back(i);
  starts.push_back(text.size());
  return starts;
}

/// The rule has broadcast the three inputs.
static void takeSubstrings(Call &call) {
  Shape positions = call.input(1).toIntegers(),
        lengths = call.input(2).toIntegers();
  bool countsBytes = call.get<std::string>("unit", "BYTE") == "BYTE";
  size_t i = 0;
  mapStrings(call, [&](std::string &text) {
    std::vector<size_t> starts = findUnits(call, text);
    // Stray continuation bytes at the start are a character here, although
    // StringLength does not count them.
    if (starts[0] != 0)
      starts.insert(starts.begin(), 0);
    int64_t size = std::ssize(starts) - 1, position = positions.at(i),
            length = lengths.at(i);
    if (position < -size || position > size)
      fail("the position ", position, " is outside '", text, "'");
    // TensorFlow takes a negative length as "the rest" only in bytes.
    if (length < 0 && !countsBytes) {
      if (position < 0)
        fail("with UTF8_CHAR, the position and the length cannot both be "
             "negative");
      length = 0;
    }
    if (position < 0)
      position += size;
    int64_t end =
        length < 0 || length > size - position ? size : position + length;
    text = text.substr(starts[position], starts[end] - starts[position]);
    ++i;
  });
}

/// An attribute of the static op, or else an input of the other.
static std::string getArgument(const Call &call, std::string_view name,
                               size_t position) {
  return call.inputs.size() > 1 ? call.text(position)
                                : call.get<std::string>(name);
}

static const RE2 &getPattern(Call &call) {
  CachedRegex &cached = call.remember([] { return CachedRegex(); });
  return cached.get(getArgument(call, "pattern", 1));
}

static void replaceMatches(Call &call) {
  const RE2 &pattern = getPattern(call);
  std::string rewrite = getArgument(call, "rewrite", 2);
  bool global = call.get<int64_t>("replace_global", 1);
  mapStrings(call, [&](std::string &text) {
    if (global)
      RE2::GlobalReplace(&text, pattern, rewrite);
    else
      RE2::Replace(&text, pattern, rewrite);
  });
}

static void matchWhole(Call &call) {
  const RE2 &pattern = getPattern(call);
  measureStrings(call, [&](const std::string &text) {
    return RE2::FullMatch(text, pattern);
  });
}

static void encodeWebSafe(Call &call) {
  mapStrings(call, [&](std::string &text) {
    text = encodeBase64(text);
    std::ranges::replace(text, '+', '-');
    std::ranges::replace(text, '/', '_');
    if (!call.get<int64_t>("pad", 0))
      std::erase(text, '=');
  });
}

static void decodeWebSafe(Call &call) {
  mapStrings(call, [](std::string &text) {
    if (text.find_first_of("+/") != std::string::npos)
      fail("web-safe base64 has - and _ in place of + and /");
    if (text.ends_with('=') && (text.size() % 4 != 0 || text.ends_with("===")))
      fail("the base64 text has the wrong padding");
    text = decodeBase64(text);
  });
}

void dv::rt::addStringBuiltins(BuiltinTable &table) {
  table["DecodeBase64"] = decodeWebSafe;
  table["EncodeBase64"] = encodeWebSafe;
  table["RegexFullMatch"] = table["StaticRegexFullMatch"] = matchWhole;
  table["RegexReplace"] = table["StaticRegexReplace"] = replaceMatches;
  table["StringLength"] = [](Call &call) {
    bool countsBytes = call.get<std::string>("unit", "BYTE") == "BYTE";
    measureStrings(call, [&](const std::string &text) {
      return countsBytes ? text.size() : findUnits(call, text).size() - 1;
    });
  };
  table["StringLower"] = changeCase<false>;
  table["StringStrip"] = [](Call &call) {
    mapStrings(call,
               [](std::string &text) { text = std::string(strip(text)); });
  };
  table["StringUpper"] = changeCase<true>;
  table["Substr"] = takeSubstrings;
  table.mark(&BuiltinInfo::isElementwise,
             {"DecodeBase64", "EncodeBase64", "RegexFullMatch", "RegexReplace",
              "StaticRegexFullMatch", "StaticRegexReplace", "StringLength",
              "StringLower", "StringStrip", "StringUpper", "Substr"});
}
