// TensorFlow Text's splitters: at whitespace, at a pattern, where the script
// changes, and into bytes or bits.

#include "BuiltinTable.h"
#include "Host/Ragged.h"
#include "Host/Regex.h"
#include "Host/Tokenizers/Pieces.h"

#include <algorithm>
#include <unicode/uchar.h>
#include <unicode/uscript.h>

using namespace dv::rt;

/// The second input has a bit for each code point, which is set for whitespace.
static void splitOnWhitespace(Call &call) {
  const std::string &bits = call.text(1);
  auto isWhitespace = [&](int32_t point) {
    return point >= 0 && point / 8 < std::ssize(bits) &&
           (bits[point / 8] >> point % 8 & 1) != 0;
  };
  Pieces pieces;
  for (const std::string &text : call.input(0, 1).strings()) {
    size_t start = 0;
    for (size_t at = 0; at < text.size();) {
      Character character = readCharacter(text, at);
      if (isWhitespace(character.point)) {
        // TensorFlow Text leaves all but the last byte of a wide space on the
        // token, and models have been trained on that.
        if (at > start)
          pieces.addSlice(text, start, character.end - 1);
        start = character.end;
      }
      at = character.end;
    }
    if (text.size() > start)
      pieces.addSlice(text, start, text.size());
    pieces.endRow();
  }
  pieces.addTo(call);
}

/// Splits rows of code points into runs of the same class. The offsets count
/// code points.
template <typename Classifier>
static void splitCodePoints(Call &call, bool keepsWhitespace,
                            Classifier &&classify) {
  Shape points = call.input(0).toIntegers();
  Shape rows = readSplits(call.input(1, 1), std::ssize(points));
  Shape kept, tokenSplits, starts, ends, rowSplits = {0};
  for (size_t row = 0; row + 1 < rows.size(); ++row) {
    bool isInToken = false;
    int previous = 0;
    for (int64_t i = rows[row]; i < rows[row + 1]; ++i) {
      auto point = static_cast<UChar32>(points[i]);
      bool isWhitespace = u_isUWhiteSpace(point) != 0;
      int current = classify(point, isWhitespace);
      isInToken = isInToken && current == previous;
      previous = current;
      if (isWhitespace && !keepsWhitespace)
        continue;
      if (!isInToken) {
        tokenSplits.push_back(std::ssize(kept));
        starts.push_back(i - rows[row]);
        ends.emplace_back();
        isInToken = true;
      }
      kept.push_back(point);
      ends.back() = i + 1 - rows[row];
    }
    rowSplits.push_back(std::ssize(starts));
  }
  tokenSplits.push_back(std::ssize(kept));
  for (const Shape *result : {&kept, &tokenSplits, &starts, &ends, &rowSplits})
    call.addIntegers(*result);
}

/// Spaces have the script of punctuation. Unless they are kept, they therefore
/// do not separate two punctuation marks.
static void splitOnScripts(Call &call) {
  bool keepsWhitespace = call.get<int64_t>("keep_whitespace", 0) != 0;
  splitCodePoints(call, keepsWhitespace, [&](UChar32 point, bool isWhitespace) {
    UErrorCode status = U_ZERO_ERROR;
    // Kept whitespace gets a class of its own within each script.
    return 2 * uscript_getScript(point, &status) +
           (keepsWhitespace && isWhitespace ? 1 : 0);
  });
}

/// The delimiter is the first pattern's first group. It is a piece too if it
/// matches the second pattern.
static void splitOnPattern(Call &call) {
  auto &[first, second] =
      call.remember([] { return std::pair<CachedRegex, CachedRegex>(); });
  const RE2 &delimiters = first.get(call.text(1));
  const RE2 &keptDelimiters = second.get(call.text(2));
  Pieces pieces;
  for (const std::string &whole : call.input(0).strings()) {
    // TensorFlow Text stops at a null byte.
    auto text = std::string_view(whole).substr(0, whole.find('\0'));
    re2::StringPiece rest(text.data(), text.size()), delimiter;
    size_t start = 0;
    while (RE2::FindAndConsume(&rest, delimiters, &delimiter)) {
      size_t end = text.size() - rest.size();
      // TensorFlow Text would never return, or would crash.
      if (end == start || !delimiter.data())
        fail("the pattern '", delimiters.pattern(),
             "' matches an empty delimiter; make it need a character");
      size_t middle = delimiter.data() - text.data();
      if (middle > start)
        pieces.addSlice(text, start, middle);
      if (!keptDelimiters.pattern().empty() &&
          RE2::FullMatch(delimiter, keptDelimiters))
        pieces.addSlice(text, middle, middle + delimiter.size());
      start = end;
    }
    if (text.size() > start)
      pieces.addSlice(text, start, text.size());
    pieces.endRow();
  }
  call.addStrings(std::move(pieces.texts));
  call.addIntegers(pieces.starts);
  call.addIntegers(pieces.ends);
  call.addIntegers(pieces.splits);
}

static void splitIntoBytes(Call &call) {
  Shape bytes, splits = {0}, starts, ends;
  for (const std::string &text : call.input(0, 1).strings()) {
    for (int64_t i = 0; i < std::ssize(text); ++i) {
      bytes.push_back(static_cast<uint8_t>(text[i]));
      starts.push_back(i);
      ends.push_back(i + 1);
    }
    splits.push_back(std::ssize(bytes));
  }
  for (const Shape *result : {&bytes, &splits, &starts, &ends})
    call.addIntegers(*result);
}

static void splitAtOffsets(Call &call) {
  std::span<std::string> texts = call.input(0, 1).strings();
  Shape starts = call.integers(1, 1), ends = call.integers(2, 1);
  Shape splits = readSplits(call.input(3, 1),
                            std::min(std::ssize(starts), std::ssize(ends)));
  if (splits.size() <= texts.size())
    fail("there are ", texts.size(), " strings and only ", splits.size() - 1,
         " rows of offsets");
  Pieces pieces;
  for (size_t row = 0; row < texts.size(); ++row) {
    for (int64_t i = splits[row]; i < splits[row + 1]; ++i) {
      if (starts[i] < 0 || starts[i] > ends[i] ||
          ends[i] > std::ssize(texts[row]))
        fail("a string of ", texts[row].size(), " bytes has no part from ",
             starts[i], " to ", ends[i]);
      pieces.addSlice(texts[row], starts[i], ends[i]);
    }
    pieces.endRow();
  }
  call.addStrings(std::move(pieces.texts));
  call.addIntegers(pieces.splits);
}

/// Gives the bits of each word's first characters, from the lowest.
static void splitIntoBits(Call &call) {
  std::span<std::string> words = call.input(0, 1).strings();
  auto length = call.get<int64_t>("word_length");
  auto bitCount = call.get<int64_t>("bits_per_char");
  auto replacement =
      static_cast<int32_t>(call.get<int64_t>("replacement_char"));
  int64_t width = countElements(Shape{length, bitCount});
  Tensor result = call.addZeros({std::ssize(words), width});
  if (result.getDType() != DType::F32)
    fail("the result must be float32");
  for (size_t row = 0; row < words.size(); ++row) {
    std::span<float> bits = result.values<float>().subspan(row * width, width);
    for (size_t at = 0; at < words[row].size() && !bits.empty();) {
      Character character = readCharacter(words[row], at);
      int32_t point = character.point < 0 ? replacement : character.point;
      for (float &bit : bits.first(bitCount)) {
        bit = static_cast<float>(point & 1);
        point >>= 1;
      }
      bits = bits.subspan(bitCount);
      at = character.end;
    }
  }
}

void dv::rt::addSplittingBuiltins(BuiltinTable &table) {
  table["RegexSplitWithOffsets"] = splitOnPattern;
  table["TFText>ByteSplitByOffsets"] = splitAtOffsets;
  table["TFText>ByteSplitWithOffsets"] = splitIntoBytes;
  table["TFText>Utf8Binarize"] = splitIntoBits;
  table["TFText>WhitespaceTokenizeWithOffsetsV2"] = splitOnWhitespace;
  table["UnicodeScriptTokenizeWithOffsets"] = splitOnScripts;
  table["WhitespaceTokenizeWithOffsets"] = [](Call &call) {
    splitCodePoints(call, /*keepsWhitespace=*/false,
                    [](UChar32, bool isWhitespace) { return isWhitespace; });
  };
}
