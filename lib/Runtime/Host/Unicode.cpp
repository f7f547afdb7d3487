// Strings to code points and back.

#include "BuiltinTable.h"
#include "Host/Ragged.h"
#include "Text.h"

#include <unicode/ucnv.h>
#include <unicode/unistr.h>
#include <unicode/uscript.h>

using namespace dv::rt;

namespace {

/// What a node's attributes say to do about bad characters.
struct Policy {
  explicit Policy(const Call &call)
      : errors(call.get<std::string>("errors", "replace")),
        replacement(static_cast<int32_t>(
            call.get<int64_t>("replacement_char", 0xfffd))),
        replacesControls(call.get<int64_t>("replace_control_characters", 0)) {
    if (!isCodePoint(replacement))
      fail("the replacement character is not a code point");
  }

  /// Returns whether the character is kept, after any replacement.
  bool admit(int32_t &point, bool isValid) const {
    if (!isValid && errors == "strict")
      fail("a string is not valid in its encoding");
    if (isValid && !(replacesControls && point < ' '))
      return true;
    point = replacement;
    return errors != "ignore";
  }

  std::string errors;
  int32_t replacement;
  bool replacesControls;
};

class Decoder {
public:
  explicit Decoder(const Call &call) : policy(call) {
    auto encoding = call.get<std::string>("input_encoding");
    UErrorCode status = U_ZERO_ERROR;
    converter.adoptInstead(ucnv_open(encoding.c_str(), &status));
    ucnv_setToUCallBack(converter.getAlias(), UCNV_TO_U_CALLBACK_STOP, nullptr,
                        nullptr, nullptr, &status);
    if (U_FAILURE(status))
      fail("the encoding '", encoding, "' is not known");
  }

  /// Calls `visit` with each character and the offset of its first byte.
  template <typename Visitor>
  void decode(std::string_view text, Visitor &&visit) {
    ucnv_reset(converter.getAlias());
    const char *next = text.data(), *end = next + text.size();
    while (next < end) {
      int64_t offset = next - text.data();
      UErrorCode status = U_ZERO_ERROR;
      UChar32 point =
          ucnv_getNextUChar(converter.getAlias(), &next, end, &status);
      // Nothing followed a byte order mark.
      if (status == U_INDEX_OUTOFBOUNDS_ERROR)
        return;
      if (policy.admit(point, U_SUCCESS(status) && isCodePoint(point)))
        visit(point, offset);
    }
  }

private:
  Policy policy;
  icu::LocalUConverterPointer converter;
};

} // namespace

static void append(std::string &text, int32_t point,
                   const std::string &encoding) {
  auto putBytes = [&](int32_t unit, int count) {
    while (count-- > 0)
      text += static_cast<char>(unit >> 8 * count);
  };
  if (encoding == "UTF-8") {
    appendUtf8(text, point);
  } else if (encoding == "UTF-32-BE") {
    putBytes(point, 4);
  } else if (encoding != "UTF-16-BE") {
    fail("cannot write the encoding '", encoding, "'");
  } else if (U_IS_BMP(point)) {
    putBytes(point, 2);
  } else {
    putBytes(U16_LEAD(point), 2);
    putBytes(U16_TRAIL(point), 2);
  }
}

static void decodeUnicode(Call &call) {
  Decoder decoder(call);
  Shape splits = {0}, points, offsets;
  for (const std::string &text : call.input(0).strings()) {
    decoder.decode(text, [&](int32_t point, int64_t offset) {
      points.push_back(point);
      offsets.push_back(offset);
    });
    splits.push_back(std::ssize(points));
  }
  call.addIntegers(splits);
  call.addIntegers(points);
  if (call.resultTypes.size() > 2)
    call.addIntegers(offsets);
}

static void encodeUnicode(Call &call) {
  Policy policy(call);
  auto encoding = call.get<std::string>("output_encoding");
  Shape points = call.integers(0, 1),
        splits = readSplits(call.input(1, 1), std::ssize(points));
  std::vector<std::string> texts(splits.size() - 1);
  for (size_t row = 0; row < texts.size(); ++row) {
    // With "ignore", TensorFlow still keeps whatever fits in UTF-16.
    icu::UnicodeString units;
    for (int64_t i = splits[row]; i < splits[row + 1]; ++i) {
      auto point = static_cast<int32_t>(points[i]), admitted = point;
      units.append(policy.admit(admitted, U_IS_UNICODE_CHAR(point)) ? admitted
                                                                    : point);
    }
    for (int32_t i = 0; i < units.length(); i = units.moveIndex32(i, 1)) {
      int32_t point = units.char32At(i);
      bool fits = !U_IS_SURROGATE(point) || encoding == "UTF-16-BE";
      append(texts[row], fits ? point : 0xfffd, encoding);
    }
  }
  call.addStrings(std::move(texts));
}

static void transcode(Call &call) {
  Decoder decoder(call);
  auto encoding = call.get<std::string>("output_encoding");
  for (std::string &text : call.reuseInput().strings())
    decoder.decode(std::exchange(text, ""), [&](int32_t point, int64_t) {
      append(text, point, encoding);
    });
}

static void findScripts(Call &call) {
  Shape values = call.input(0).toIntegers();
  for (int64_t &value : values) {
    UErrorCode status = U_ZERO_ERROR;
    value = uscript_getScript(static_cast<UChar32>(value), &status);
  }
  call.addIntegers(values, call.input(0).getShape());
}

void dv::rt::addUnicodeBuiltins(BuiltinTable &table) {
  table["UnicodeDecode"] = table["UnicodeDecodeWithOffsets"] = decodeUnicode;
  table["UnicodeEncode"] = encodeUnicode;
  table["UnicodeScript"] = findScripts;
  table["UnicodeTranscode"] = transcode;
  table["UnicodeScript"].isElementwise = true;
  table["UnicodeTranscode"].isElementwise = true;
}
