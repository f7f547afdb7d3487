// TensorFlow's string ops.

#include "BuiltinTable.h"
#include "Numeric.h"

#include <algorithm>
#include <cinttypes>
#include <re2/re2.h>
#include <utf8proc.h>

using namespace dv::rt;

template <typename Function>
static void mapStrings(Call &call, Function &&change) {
  Tensor result = call.input(0).clone();
  std::ranges::for_each(result.strings(), change);
  call.results.push_back(result);
}

/// The code points of `text`, with U+FFFD for each byte that is not UTF-8.
static std::vector<int32_t> decodeUtf8(std::string_view text) {
  std::vector<int32_t> points;
  while (!text.empty()) {
    int32_t point = 0;
    auto length =
        utf8proc_iterate(reinterpret_cast<const uint8_t *>(text.data()),
                         std::ssize(text), &point);
    points.push_back(length > 0 ? point : 0xfffd);
    text.remove_prefix(length > 0 ? length : 1);
  }
  return points;
}

/// Whether the nearest letter in a range, past marks and the like, has case.
template <typename Iterator>
static bool nextIsCased(Iterator first, Iterator last) {
  auto found = std::find_if(first, last, [](int32_t point) {
    switch (utf8proc_category(point)) {
    case UTF8PROC_CATEGORY_MN:
    case UTF8PROC_CATEGORY_ME:
    case UTF8PROC_CATEGORY_CF:
    case UTF8PROC_CATEGORY_LM:
    case UTF8PROC_CATEGORY_SK: return false;
    default:
      return point != '\'' && point != '.' && point != ':' && point != 0xb7 &&
             point != 0x2018 && point != 0x2019;
    }
  });
  return found != last && utf8proc_category(*found) >= UTF8PROC_CATEGORY_LU &&
         utf8proc_category(*found) <= UTF8PROC_CATEGORY_LT;
}

/// Unicode's full lower-casing, which differs from the simple mapping for the
/// dotted capital I and for a sigma that ends a word.
static std::string lowerUtf8(const std::string &text) {
  std::vector<int32_t> points = decodeUtf8(text);
  std::string lower;
  auto append = [&](int32_t point) {
    uint8_t bytes[4];
    lower.append(bytes, bytes + utf8proc_encode_char(point, bytes));
  };
  for (auto at = points.begin(); at != points.end(); ++at) {
    bool finalSigma =
        *at == 0x3a3 &&
        nextIsCased(std::make_reverse_iterator(at), points.rend()) &&
        !nextIsCased(at + 1, points.end());
    append(finalSigma ? 0x3c2 : utf8proc_tolower(*at));
    if (*at == 0x130)
      append(0x307);
  }
  return lower;
}

static void stringLower(Call &call) {
  auto encoding = call.get<std::string>("encoding", "");
  if (!encoding.empty() && encoding != "utf-8")
    fail("the encoding must be 'utf-8' or empty, not '", encoding, "'");
  mapStrings(call, [&](std::string &text) {
    if (!encoding.empty()) {
      // TensorFlow hands ICU a C string.
      text = lowerUtf8(text.substr(0, text.find('\0')));
      return;
    }
    for (char &c : text)
      if (c >= 'A' && c <= 'Z')
        c += 'a' - 'A';
  });
}

static void staticRegexReplace(Call &call) {
  using Pattern = std::shared_ptr<RE2>;
  if (!call.cache->has_value())
    *call.cache =
        std::make_shared<RE2>(call.get<std::string>("pattern"), RE2::Quiet);
  const RE2 &pattern = *std::any_cast<Pattern &>(*call.cache);
  if (!pattern.ok())
    fail("invalid pattern: ", pattern.error());
  auto rewrite = call.get<std::string>("rewrite");
  bool global = call.get<int64_t>("replace_global", 1);
  mapStrings(call, [&](std::string &text) {
    if (global)
      RE2::GlobalReplace(&text, pattern, rewrite);
    else
      RE2::Replace(&text, pattern, rewrite);
  });
}

/// As Python's str.split, except that the piece after the last allowed split is
/// kept even if it is empty. A negative limit is no limit.
static void split(std::string_view text, std::string_view separator,
                  int64_t limit, std::vector<std::string> &pieces) {
  constexpr std::string_view kSpace = " \t\n\v\f\r";
  bool onSpace = separator.empty();
  for (int64_t count = 0;; ++count) {
    if (onSpace && limit != 0)
      text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
    if (onSpace && text.empty() && count != limit)
      return;
    size_t end = onSpace ? text.find_first_of(kSpace) : text.find(separator);
    if (count == limit)
      end = std::string_view::npos;
    pieces.emplace_back(text.substr(0, end));
    if (count == limit || (end == std::string_view::npos && !onSpace))
      return;
    text.remove_prefix(std::min(end, text.size()) + separator.size());
  }
}

static void stringSplitV2(Call &call) {
  std::span<std::string> texts = call.input(0).strings();
  const std::string &separator = call.input(1).reshape({}).strings()[0];
  auto limit = call.get<int64_t>("maxsplit", -1);
  std::vector<std::string> pieces;
  std::vector<int64_t> indices;
  int64_t widest = 0;
  for (int64_t row = 0; row < std::ssize(texts); ++row) {
    int64_t before = std::ssize(pieces);
    split(texts[row], separator, limit, pieces);
    int64_t width = std::ssize(pieces) - before;
    for (int64_t column = 0; column < width; ++column)
      indices.insert(indices.end(), {row, column});
    widest = std::max(widest, width);
  }
  int64_t count = std::ssize(pieces);
  call.results = {
      Tensor::fromIntegers(DType::I64, {count, 2}, indices),
      Tensor::fromStrings({count}, std::move(pieces)),
      Tensor::fromIntegers(DType::I64, {2}, Shape{std::ssize(texts), widest})};
}

template <typename... Values>
static std::string printFormatted(const std::string &format, Values... values) {
  int length = std::snprintf(nullptr, 0, format.c_str(), values...);
  if (length < 0)
    fail("the width or precision is too large");
  std::string text(length, '\0');
  std::snprintf(text.data(), length + 1, format.c_str(), values...);
  return text;
}

/// The printf conversion that AsString's attributes ask for.
static std::string getConversion(const Call &call, DType dtype) {
  auto precision = call.get<int64_t>("precision", -1);
  auto width = call.get<int64_t>("width", -1);
  auto fill = call.get<std::string>("fill", "");
  bool scientific = call.get<int64_t>("scientific", 0);
  bool shortest = call.get<int64_t>("shortest", 0);
  bool real = isFloat(dtype) || isComplex(dtype);
  if (!real && (scientific || shortest || precision >= 0))
    fail("'scientific', 'shortest' and 'precision' need floats");
  if (scientific && shortest)
    fail("'scientific' and 'shortest' exclude each other");
  if (fill.size() > 1 || fill.find_first_not_of(" +-0#") != std::string::npos)
    fail("the fill '", fill, "' is not one of space, +, -, 0 and #");

  std::string format = "%" + fill;
  if (width >= 0)
    format += std::to_string(width);
  if (precision >= 0)
    format += "." + std::to_string(precision);
  if (real)
    return format + (shortest ? "g" : scientific ? "e" : "f");
  if (dtype == DType::String)
    return format + "s";
  return format + (isUnsigned(dtype) ? PRIu64 : PRId64);
}

static void asString(Call &call) {
  const Tensor &input = call.input(0);
  DType dtype = input.getDType();
  std::string format = getConversion(call, dtype);
  std::vector<std::string> texts;
  if (dtype == DType::String) {
    bool padded = call.get<int64_t>("width", -1) > 0;
    for (const std::string &text : input.strings())
      texts.push_back(padded ? printFormatted(format, text.c_str()) : text);
  } else if (dtype == DType::Bool) {
    for (int64_t value : input.toIntegers())
      texts.emplace_back(value ? "true" : "false");
  } else {
    visitWide(dtype, [&]<typename T>(T) {
      for (T value : widen<T>(input)) {
        if constexpr (std::is_same_v<T, Complex>)
          texts.push_back(printFormatted(join("(", format, ",", format, ")"),
                                         value.real(), value.imag()));
        else
          texts.push_back(printFormatted(format, value));
      }
    });
  }
  call.results = {Tensor::fromStrings(input.getShape(), std::move(texts))};
}

static void assertTrue(Call &call) {
  if (call.input(0).reshape({}).toIntegers()[0])
    return;
  static const Attributes plain;
  auto shown = call.get<int64_t>("summarize", 3);
  std::string message = "assertion failed:";
  for (const Tensor &data : std::span(call.inputs).subspan(1)) {
    Call print{plain, {}, {data}};
    asString(print);
    message += " [";
    for (int64_t i = 0; i < data.size() && (i < shown || shown < 0); ++i)
      message += (i == 0 ? "" : " ") + print.results[0].strings()[i];
    message += shown >= 0 && shown < data.size() ? "...]" : "]";
  }
  fail(message);
}

void dv::rt::addStringBuiltins(BuiltinTable &table) {
  table["Assert"] = assertTrue;
  table["AsString"] = asString;
  table["StaticRegexReplace"] = staticRegexReplace;
  table["StringLower"] = stringLower;
  table["StringSplitV2"] = stringSplitV2;
}
