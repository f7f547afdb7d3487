// Splitting strings into tokens, and joining them again.

#include "BuiltinTable.h"
#include "Host/Ragged.h"
#include "Strided.h"
#include "Text.h"

#include <algorithm>

using namespace dv::rt;

using Strings = std::vector<std::string>;
using Pieces = std::vector<std::string_view>;

/// Several times as fast as `find_first_of`, which makes a call for each byte.
static bool isSpace(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

static size_t findSpace(std::string_view text) {
  for (size_t i = 0; i < text.size(); ++i)
    if (isSpace(text[i]))
      return i;
  return std::string_view::npos;
}

/// As Python's str.split with no separator, except that the piece after the
/// last allowed split is kept even if it is empty. A negative limit is no
/// limit.
static void splitAtSpaces(std::string_view text, int64_t limit,
                          Pieces &pieces) {
  auto skipSpaces = [&] {
    while (!text.empty() && isSpace(text[0]))
      text.remove_prefix(1);
  };
  for (int64_t count = 0; count != limit; ++count) {
    skipSpaces();
    if (text.empty())
      return;
    pieces.push_back(text.substr(0, findSpace(text)));
    text.remove_prefix(pieces.back().size());
  }
  if (limit != 0)
    skipSpaces();
  pieces.push_back(text);
}

/// As Python's str.split.
static void splitAtSeparator(std::string_view text, std::string_view separator,
                             int64_t limit, Pieces &pieces) {
  for (int64_t count = 0; count != limit; ++count) {
    size_t end = text.find(separator);
    if (end == std::string_view::npos)
      break;
    pieces.push_back(text.substr(0, end));
    text.remove_prefix(end + separator.size());
  }
  pieces.push_back(text);
}

/// Gives the pieces of each input string as a row of a sparse matrix.
template <typename Splitter>
static void splitEach(Call &call, Splitter &&splitOne) {
  std::span<std::string> texts = call.input(0, 1).strings();
  Pieces pieces;
  Shape ends;
  for (const std::string &text : texts) {
    splitOne(text, pieces);
    ends.push_back(std::ssize(pieces));
  }
  Shape indices(2 * pieces.size());
  int64_t widest = 0, piece = 0;
  for (int64_t row = 0; row < std::ssize(ends); ++row) {
    widest = std::max(widest, ends[row] - piece);
    for (int64_t column = 0; piece < ends[row]; ++column, ++piece) {
      indices[2 * piece] = row;
      indices[2 * piece + 1] = column;
    }
  }
  call.addIntegers(indices, Shape{std::ssize(pieces), 2});
  call.addStrings({pieces.begin(), pieces.end()});
  call.addIntegers(Shape{std::ssize(texts), widest});
}

static void splitStrings(Call &call) {
  auto limit = call.get<int64_t>("maxsplit", -1);
  splitEach(call, [&](std::string_view text, Pieces &pieces) {
    const std::string &separator = call.text(1);
    if (separator.empty())
      splitAtSpaces(text, limit, pieces);
    else
      splitAtSeparator(text, separator, limit, pieces);
  });
}

/// Splits at any of a set of bytes; with none, between all bytes.
static void splitOnBytes(Call &call) {
  const std::string &delimiters = call.text(1);
  bool skipEmpty = call.get<int64_t>("skip_empty", 1);
  splitEach(call, [&](std::string_view text, Pieces &pieces) {
    if (delimiters.empty() || text.empty()) {
      for (size_t i = 0; i < text.size(); ++i)
        pieces.push_back(text.substr(i, 1));
      return;
    }
    for (size_t start = 0, end = 0; start <= text.size(); start = end + 1) {
      end = std::min(text.find_first_of(delimiters, start), text.size());
      if (end > start || !skipEmpty)
        pieces.push_back(text.substr(start, end - start));
    }
  });
}

static std::string joinAll(std::span<const std::string> parts,
                           const std::string &separator) {
  std::string text;
  for (const std::string &part : parts) {
    if (&part != parts.data())
      text += separator;
    text += part;
  }
  return text;
}

/// The rule has moved whatever is to be joined to the last axis.
static void joinLastAxis(Call &call) {
  const Tensor &input = call.input(0);
  auto separator = call.get<std::string>("separator", "");
  Shape shape = input.getShape();
  int64_t length = shape.back();
  shape.pop_back();
  std::span<std::string> joined = call.addZeros(shape).strings();
  for (size_t i = 0; i < joined.size(); ++i)
    joined[i] = joinAll(input.strings().subspan(i * length, length), separator);
}

static void joinSegments(Call &call) {
  const Tensor &input = call.input(0), &ids = call.input(1);
  auto separator = call.get<std::string>("separator", "");
  int64_t count = call.integer(2),
          width = countBetween(input, ids.getRank(), input.getRank());
  std::span<std::string> joined =
      call.addZeros(getRowsShape(count, input, ids)).strings();
  for (int64_t row = 0; int64_t id : ids.toIntegers()) {
    checkIndex(id, count, "segment");
    for (int64_t i = 0; i < width; ++i) {
      // Unlike ReduceJoin, it puts no separator after leading empty strings.
      std::string &text = joined[id * width + i];
      if (!text.empty())
        text += separator;
      text += input.strings()[row * width + i];
    }
    ++row;
  }
}

static void makeNGrams(Call &call) {
  std::span<std::string> tokens = call.input(0, 1).strings();
  Shape splits = readSplits(call.input(1, 1), std::ssize(tokens)),
        newSplits = {0};
  if (splits.back() != std::ssize(tokens))
    fail("the row splits end at ", splits.back(), ", but there are ",
         tokens.size(), " strings");
  auto separator = call.get<std::string>("separator");
  auto padWidth = call.get<int64_t>("pad_width");
  auto widths = call.get<Shape>("ngram_widths");
  Strings grams;
  for (size_t row = 0; row + 1 < splits.size(); ++row) {
    auto pad = [&](int64_t count) {
      Strings padded(count, call.get<std::string>("left_pad"));
      padded.insert(padded.end(), tokens.begin() + splits[row],
                    tokens.begin() + splits[row + 1]);
      padded.insert(padded.end(), count, call.get<std::string>("right_pad"));
      return padded;
    };
    for (int64_t width : widths) {
      if (width < 1)
        fail("an n-gram cannot have the width ", width);
      // TensorFlow pads empty rows, unless all are empty.
      if (tokens.empty())
        continue;
      Strings padded =
          pad(padWidth < 0 ? width - 1 : std::min(padWidth, width - 1));
      for (int64_t i = 0; i + width <= std::ssize(padded); ++i)
        grams.push_back(
            joinAll(std::span(padded).subspan(i, width), separator));
    }
    if (call.get<int64_t>("preserve_short_sequences") &&
        std::ssize(grams) == newSplits.back() &&
        splits[row + 1] > splits[row]) {
      if (padWidth < 0)
        fail("preserve_short_sequences needs a pad_width of 0 or more");
      grams.push_back(joinAll(pad(padWidth), separator));
    }
    newSplits.push_back(std::ssize(grams));
  }
  call.addStrings(std::move(grams));
  call.addIntegers(newSplits);
}

void dv::rt::addTokenBuiltins(BuiltinTable &table) {
  table["ReduceJoin"] = table["StringJoin"] = joinLastAxis;
  table["StringNGrams"] = makeNGrams;
  table["StringSplit"] = splitOnBytes;
  table["StringSplitV2"] = splitStrings;
  table["UnsortedSegmentJoin"] = joinSegments;
}
