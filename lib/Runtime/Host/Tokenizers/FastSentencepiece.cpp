// TensorFlow Text's own small SentencePiece, which has only the unigram model.
// It differs from the library on whitespace and on unknown text, and keeps its
// model in another format.

#include "BuiltinTable.h"
#include "Host/Ragged.h"
#include "Host/Tokenizers/Trie.h"

#include <algorithm>

using namespace dv::rt;

static FlatTable openFastSentencepiece(const Tensor &bytes) {
  constexpr int kVersion = 0;
  FlatTable model(bytes);
  if (model.get<uint8_t>(kVersion) != 0)
    failDamagedModel();
  return model;
}

namespace {

class UnigramEncoder {
public:
  explicit UnigramEncoder(const Tensor &bytes)
      : model(openFastSentencepiece(bytes)) {}

  int64_t getStartId() const { return model.get<int32_t>(kStartId); }
  int64_t getEndId() const { return model.get<int32_t>(kEndId); }

  /// Appends the ids of the best pieces, from the last to the first.
  void encodeBackwards(const std::string &source, Shape &ids) const {
    std::string text = source.empty() ? "" : tidySpaces(replace(source));
    std::vector<Path> best = findBestPaths(text);
    if (!best.back().exists)
      return;
    for (size_t end = text.size(); end > 0; end = best[end].lastStart) {
      int64_t id = best[end].lastId;
      ids.push_back(id == unknownId ? id : id + idOffset);
    }
  }

private:
  /// The fields of EncoderConfig.
  static constexpr int kStartId = 1, kEndId = 2, kUnknownId = 3,
                       kUnknownScore = 4, kIdOffset = 5, kPieces = 6,
                       kScores = 7, kMergesSpaces = 8, kAddsSpace = 9,
                       kEscapesSpaces = 10, kReplaced = 11, kReplacements = 12;

  /// A way to cut the text up to some byte.
  struct Path {
    bool exists = false;
    float score = 0;
    int64_t lastId = -1;
    size_t lastStart = 0;
  };

  Trie getTrie(int field) const {
    std::optional<FlatTable> table = model.getTable(field);
    return Trie(table ? table->getVector<uint32_t>(0)
                      : std::span<const uint32_t>());
  }

  std::string replace(const std::string &source) const {
    std::string padded = addsSpace ? " " + source : source, text;
    for (std::string_view rest = padded; !rest.empty();) {
      size_t length = 1;
      std::string_view written = rest.substr(0, 1);
      replaced.forEachPrefix(rest, [&](size_t matched, uint32_t offset) {
        size_t end = replacements.find('\0', offset);
        if (end == std::string_view::npos)
          failDamagedModel();
        length = matched;
        written = replacements.substr(offset, end - offset);
      });
      text += written;
      rest.remove_prefix(length);
    }
    return text;
  }

  std::string tidySpaces(std::string_view source) const {
    constexpr std::string_view kBlanks = " \t\r\n", kEscapedSpace = "\u2581";
    std::string text;
    while (!source.empty()) {
      size_t blanks =
          std::min(source.find_first_not_of(kBlanks), source.size());
      if (mergesSpaces && blanks == source.size())
        break;
      size_t length = mergesSpaces ? std::max<size_t>(blanks, 1) : 1;
      if (blanks > 0 && escapesSpaces)
        text += kEscapedSpace;
      else
        text += length > 1 ? ' ' : source[0];
      source.remove_prefix(length);
    }
    return text;
  }

  /// Viterbi's algorithm. Unknown bytes in a row make one piece.
  std::vector<Path> findBestPaths(std::string_view text) const {
    std::vector<Path> best(text.size() + 1);
    best[0].exists = true;
    for (size_t start = 0; start < text.size(); ++start) {
      const Path &from = best[start];
      if (!from.exists)
        continue;
      auto offer = [&](size_t end, float score, int64_t id, size_t lastStart) {
        if (!best[end].exists || best[end].score < from.score + score)
          best[end] = {true, from.score + score, id, lastStart};
      };
      if (unknownId >= 0)
        offer(start + 1, unknownScore, unknownId,
              from.lastId == unknownId ? from.lastStart : start);
      pieces.forEachPrefix(text.substr(start), [&](size_t length, uint32_t id) {
        offer(start + length, getChecked(scores, id), id, start);
      });
    }
    return best;
  }

  FlatTable model;
  Trie pieces = getTrie(kPieces), replaced = getTrie(kReplaced);
  std::span<const float> scores = model.getVector<float>(kScores);
  std::string_view replacements = model.getText(kReplacements);
  int64_t unknownId = model.get<int32_t>(kUnknownId, -1);
  int64_t idOffset = model.get<int32_t>(kIdOffset);
  float unknownScore = model.get<float>(kUnknownScore);
  bool mergesSpaces = model.getFlag(kMergesSpaces);
  bool addsSpace = model.getFlag(kAddsSpace);
  bool escapesSpaces = model.getFlag(kEscapesSpaces);
};

} // namespace

/// TensorFlow Text ignores the two inputs that ask for sampling.
static void encodeUnigrams(Call &call) {
  UnigramEncoder encoder(call.input(0));
  bool addsStart = call.integer(4) != 0, addsEnd = call.integer(5) != 0,
       reverses = call.integer(6) != 0;
  Shape ids, splits = {0};
  for (const std::string &text : call.input(1).strings()) {
    if (addsEnd)
      ids.push_back(encoder.getEndId());
    encoder.encodeBackwards(text, ids);
    if (addsStart)
      ids.push_back(encoder.getStartId());
    if (!reverses)
      std::reverse(ids.begin() + splits.back(), ids.end());
    splits.push_back(std::ssize(ids));
  }
  call.addIntegers(ids);
  call.addIntegers(splits);
}

static void decodeUnigrams(Call &call) {
  // The fields of DecoderConfig.
  constexpr int kIdOffset = 1, kPieces = 2, kDropsSpace = 5;
  FlatTable model = openFastSentencepiece(call.input(0));
  Shape ids = call.input(1).toIntegers();
  Shape splits = readSplits(call.input(2), std::ssize(ids));
  int64_t idOffset = model.get<int32_t>(kIdOffset);
  size_t count = model.countTexts(kPieces);
  std::vector<std::string> texts(splits.size() - 1);
  for (size_t row = 0; row < texts.size(); ++row) {
    for (int64_t i = splits[row]; i < splits[row + 1]; ++i) {
      if (ids[i] < idOffset || std::cmp_greater_equal(ids[i] - idOffset, count))
        fail("the id ", ids[i], " is outside the vocabulary of ", count);
      std::string_view piece = model.getText(kPieces, ids[i] - idOffset);
      if (i == splits[row] && piece.starts_with(' ') &&
          model.getFlag(kDropsSpace))
        piece.remove_prefix(1);
      texts[row] += piece;
    }
  }
  call.addStrings(std::move(texts));
}

void dv::rt::addFastSentencepieceBuiltins(BuiltinTable &table) {
  table["TFText>FastSentencepieceDetokenize"] = decodeUnigrams;
  table["TFText>FastSentencepieceTokenize"] = encodeUnigrams;
}
