// WordPiece with a lookup table as its vocabulary: each word is cut, from the
// left, into the longest pieces that the table has.
//
//   unaffable   =>   un ##aff ##able

#include "BuiltinTable.h"
#include "Host/Table.h"
#include "Host/Tokenizers/Pieces.h"

#include <numeric>

using namespace dv::rt;

namespace {

class WordpieceTokenizer {
public:
  WordpieceTokenizer(const Call &call, const Table &vocabulary)
      : vocabulary(vocabulary),
        suffixIndicator(call.get<std::string>("suffix_indicator")),
        unknown(call.get<std::string>("unknown_token")),
        maxWordBytes(call.get<int64_t>("max_bytes_per_word")),
        maxPieceCharacters(call.get<int64_t>("max_chars_per_token", 0)),
        usesUnknown(call.get<int64_t>("use_unknown_token") != 0),
        splitsUnknown(call.get<int64_t>("split_unknown_characters", 0) != 0) {}

  void tokenize(const std::string &word, Pieces &pieces) {
    const std::string &fallback = usesUnknown ? unknown : word;
    // TensorFlow Text ends a long word where its replacement would end.
    if (std::ssize(word) > maxWordBytes)
      return pieces.add(fallback, 0, fallback.size());
    size_t firstPiece = pieces.texts.size();
    for (size_t start = 0, end = 0; start < word.size(); start = end) {
      std::string prefix = start == 0 ? "" : suffixIndicator;
      end = findLongest(word, start, prefix);
      bool isKnown = end > start;
      if (!isKnown && !splitsUnknown) {
        pieces.truncate(firstPiece);
        return pieces.add(fallback, 0, word.size());
      }
      if (!isKnown)
        end = readCharacter(word, start).end;
      if (isKnown || !usesUnknown)
        pieces.add(prefix + word.substr(start, end - start), start, end);
      else
        pieces.add(prefix + unknown, start, end);
    }
  }

private:
  /// The end of the longest piece at `start`, which is `start` if it has none.
  size_t findLongest(const std::string &word, size_t start,
                     const std::string &prefix) {
    ends.clear();
    for (size_t at = start; at < word.size();) {
      at = ends.emplace_back(readCharacter(word, at).end);
      if (std::ssize(ends) == maxPieceCharacters)
        break;
    }
    for (; !ends.empty(); ends.pop_back()) {
      key.strings()[0].assign(prefix).append(word, start, ends.back() - start);
      if (vocabulary.find(key, absent).values<int64_t>()[0] != kAbsent)
        return ends.back();
    }
    return start;
  }

  static constexpr int64_t kAbsent = -1;

  const Table &vocabulary;
  std::string suffixIndicator, unknown;
  int64_t maxWordBytes, maxPieceCharacters;
  bool usesUnknown, splitsUnknown;

  Tensor key = Tensor::allocate(DType::String, {1});
  Tensor absent = Tensor::scalar(DType::I64, kAbsent);
  std::vector<size_t> ends;
};

} // namespace

static void tokenizeWords(Call &call) {
  auto *vocabulary = dynamic_cast<Table *>(call.input(1).getBuffer().get());
  if (!vocabulary || vocabulary->keyType != DType::String ||
      vocabulary->valueType != DType::I64 || vocabulary->width != 1)
    fail("the vocabulary must be a table from string to int64");
  WordpieceTokenizer tokenizer(call, *vocabulary);
  Pieces pieces;
  for (const std::string &word : call.input(0).strings()) {
    tokenizer.tokenize(word, pieces);
    pieces.endRow();
  }
  if (call.get<std::string>("output_row_partition_type", "row_lengths") ==
      "row_lengths") {
    Shape &rows = pieces.splits;
    std::adjacent_difference(rows.begin(), rows.end(), rows.begin());
    rows.erase(rows.begin());
  }
  pieces.addTo(call);
}

void dv::rt::addWordpieceBuiltins(BuiltinTable &table) {
  table["WordpieceTokenizeWithOffsets"] = tokenizeWords;
}
