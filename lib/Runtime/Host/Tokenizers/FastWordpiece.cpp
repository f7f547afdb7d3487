// WordPiece in linear time (LinMaxMatch), from the model that TensorFlow Text
// builds.
//
// The model is a trie of the vocabulary with failure links, as in Aho-Corasick.
// Where the text leaves the trie, the node lists the pieces that longest-first
// matching would have cut off by then, and links to the node for what remains.
// A word is complete once nothing remains. An "end to end" model also splits
// text into words, at whitespace and around punctuation.

#include "BuiltinTable.h"
#include "Host/Ragged.h"
#include "Host/Tokenizers/Pieces.h"
#include "Host/Tokenizers/Trie.h"

#include <unicode/uchar.h>

using namespace dv::rt;

namespace {

/// The fields of FastWordpieceTokenizerConfig.
struct WordpieceField {
  static constexpr int kTrie = 0, kFailures = 1, kFailurePieces = 2,
                       kSuffixRoot = 3, kMaxWordBytes = 4, kSuffixIndicator = 5,
                       kUnknown = 6, kUnknownId = 7, kSuffixIndicatorPieces = 8,
                       kAfterPunctuation = 9, kIsEndToEnd = 10,
                       kCanDetokenize = 11, kVocabulary = 12, kIsSuffix = 13;
};

/// How the model describes a piece.
struct PackedPiece {
  /// Without the suffix indicator.
  size_t getLength() const { return (bits & 0xff) + 1; }
  int32_t getId() const { return static_cast<int32_t>(bits >> 8 & 0x3fffff); }
  bool isSuffix() const { return bits >> 30 != 0; }

  uint32_t bits;
};

struct Failure {
  static constexpr Trie::Node kNoLink = UINT32_MAX;

  // The range of its pieces in the model's list.
  size_t getFirst() const { return range >> 8; }
  size_t getCount() const { return (range & 0xff) + 1; }

  Trie::Node link;
  uint32_t range;
};

class FastWordpieceTokenizer : WordpieceField {
public:
  explicit FastWordpieceTokenizer(const Tensor &bytes) : model(bytes) {}

  void tokenize(std::string_view row) {
    text = row;
    if (isEndToEnd) {
      for (size_t at = 0; at < text.size();)
        at = tokenizeNextWord(at);
    } else {
      tokenizeWord();
    }
    pieces.endRow();
  }

  Pieces pieces;
  Shape ids;

private:
  /// The text is one word.
  void tokenizeWord() {
    if (text.empty())
      return;
    startWord(0);
    if (std::ssize(text) > maxWordBytes)
      return replaceWord(text.size());
    for (size_t at = 0; at < text.size(); ++at)
      if (!consume(text.substr(at, 1)))
        return replaceWord(text.size());
    finishWord(text.size());
  }

  /// Returns where the word after this one may start.
  size_t tokenizeNextWord(size_t start) {
    startWord(start);
    size_t at = start, previous = start;
    Character next{};
    while (at < text.size()) {
      next = readCharacter(text, at);
      if (std::cmp_greater(next.end - start, maxWordBytes) ||
          !consume(text.substr(at, next.end - at)))
        break;
      previous = at;
      at = next.end;
    }
    if (at == text.size() || u_isUWhiteSpace(next.point)) {
      finishWord(at);
      return next.end;
    }
    if (at > start && (standsAlone(at) || standsAlone(previous))) {
      finishWord(at);
      return at;
    }
    // The word is too long, or has an unknown character.
    size_t end = next.end;
    while (end < text.size() && !standsAlone(at) && !standsAlone(end)) {
      next = readCharacter(text, end);
      if (u_isUWhiteSpace(next.point))
        break;
      end = next.end;
    }
    replaceWord(end);
    return end;
  }

  /// Whether the character is punctuation or Chinese, and so a word by itself.
  /// The model lists those, as the Unicode of its day had them.
  bool standsAlone(size_t at) const {
    Trie::Node reached = Trie::kRoot;
    return trie.step(reached,
                     text.substr(at, readCharacter(text, at).end - at)) &&
           getChecked(failures, reached).link == afterPunctuation;
  }

  void startWord(size_t start) {
    wordStart = cursor = start;
    firstPiece = ids.size();
    node = Trie::kRoot;
  }

  bool consume(std::string_view bytes) {
    while (!trie.step(node, bytes))
      if (!followFailure())
        return false;
    return true;
  }

  /// Every link adds a piece, so even a cycle of them ends with the text.
  bool followFailure() {
    const Failure &failure = getChecked(failures, node);
    if (std::optional<uint32_t> own = trie.getValue(node)) {
      addPiece({*own});
    } else {
      if (failure.link == Failure::kNoLink)
        return false;
      for (size_t i = 0; i < failure.getCount(); ++i)
        addPiece(getChecked(failurePieces, failure.getFirst() + i));
    }
    node = failure.link;
    return true;
  }

  void finishWord(size_t end) {
    if (node == Trie::kRoot)
      return;
    // The word is the suffix indicator itself.
    if (node == suffixRoot && ids.size() == firstPiece) {
      if (suffixIndicatorPieces.size() == 1 &&
          suffixIndicatorPieces[0].getId() == unknownId)
        return replaceWord(end);
      for (PackedPiece piece : suffixIndicatorPieces)
        addPiece(piece);
      return;
    }
    while (node != suffixRoot && node != afterPunctuation)
      if (!followFailure())
        return replaceWord(end);
  }

  void addPiece(PackedPiece piece) {
    bool isFirst = cursor == wordStart;
    size_t length = piece.getLength();
    // The word itself starts with the suffix indicator.
    if (isFirst && piece.isSuffix())
      length += suffixIndicator.size();
    if (length > text.size() - cursor)
      failDamagedModel();
    std::string spelling(isFirst ? "" : suffixIndicator);
    spelling +=
        piece.getId() == unknownId ? unknown : text.substr(cursor, length);
    pieces.add(std::move(spelling), cursor, cursor + length);
    ids.push_back(piece.getId());
    cursor += length;
  }

  /// Takes back the word's pieces, and gives the unknown token for all of it.
  void replaceWord(size_t end) {
    pieces.truncate(firstPiece);
    ids.resize(firstPiece);
    pieces.add(std::string(unknown), wordStart, end);
    ids.push_back(unknownId);
  }

  FlatTable model;
  Trie trie{model.getVector<uint32_t>(kTrie)};
  std::span<const Failure> failures = model.getVector<Failure>(kFailures);
  std::span<const PackedPiece> failurePieces =
      model.getVector<PackedPiece>(kFailurePieces);
  std::span<const PackedPiece> suffixIndicatorPieces =
      model.getVector<PackedPiece>(kSuffixIndicatorPieces);
  Trie::Node suffixRoot = model.get<uint32_t>(kSuffixRoot);
  Trie::Node afterPunctuation = model.get<uint32_t>(kAfterPunctuation);
  std::string_view suffixIndicator = model.getText(kSuffixIndicator);
  std::string_view unknown = model.getText(kUnknown);
  int32_t unknownId = model.get<int32_t>(kUnknownId);
  int32_t maxWordBytes = model.get<int32_t>(kMaxWordBytes);
  bool isEndToEnd = model.getFlag(kIsEndToEnd);

  std::string_view text;
  /// The word's pieces so far cover the text from `wordStart` to `cursor`.
  size_t wordStart = 0, cursor = 0, firstPiece = 0;
  Trie::Node node = Trie::kRoot;
};

} // namespace

static void tokenizeWordsFast(Call &call) {
  FastWordpieceTokenizer tokenizer(call.input(1));
  for (const std::string &text : call.input(0, 1).strings())
    tokenizer.tokenize(text);
  call.addStrings(std::move(tokenizer.pieces.texts));
  call.addIntegers(tokenizer.ids);
  call.addIntegers(tokenizer.pieces.splits);
  call.addIntegers(tokenizer.pieces.starts);
  call.addIntegers(tokenizer.pieces.ends);
}

/// Joins pieces into words, and words with spaces.
static void joinWordpieces(Call &call) {
  Shape ids = call.integers(0, 1);
  Shape splits = readSplits(call.input(1, 1), std::ssize(ids));
  FlatTable model(call.input(2));
  if (splits.size() > 1 && !model.getFlag(WordpieceField::kCanDetokenize))
    fail("the tokenizer has no vocabulary to detokenize with; make it with "
         "support_detokenization=True");
  auto suffixFlags = model.getVector<uint8_t>(WordpieceField::kIsSuffix);
  std::vector<std::string> texts(splits.size() - 1);
  for (size_t row = 0; row < texts.size(); ++row) {
    for (int64_t i = splits[row]; i < splits[row + 1]; ++i) {
      if (ids[i] < 0 || ids[i] >= std::ssize(suffixFlags))
        fail("the id ", ids[i], " is outside the vocabulary of ",
             suffixFlags.size());
      bool isFirst = i == splits[row], isSuffix = suffixFlags[ids[i]] != 0;
      if (isFirst && isSuffix)
        texts[row] += model.getText(WordpieceField::kSuffixIndicator);
      if (!isFirst && !isSuffix)
        texts[row] += ' ';
      texts[row] += model.getText(WordpieceField::kVocabulary, ids[i]);
    }
  }
  call.addStrings(std::move(texts));
}

void dv::rt::addFastWordpieceBuiltins(BuiltinTable &table) {
  table["FastWordpieceTokenizeWithOffsets"] = tokenizeWordsFast;
  table["TFText>FastWordpieceDetokenize"] = joinWordpieces;
}
