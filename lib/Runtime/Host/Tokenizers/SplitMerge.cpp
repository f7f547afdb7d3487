// Tokenizers that follow a model's prediction for each character: it starts a
// token or extends the last one. Whitespace is dropped.

#include "BuiltinTable.h"
#include "Host/Ragged.h"
#include "Host/Tokenizers/Pieces.h"
#include "Numeric.h"

#include <bit>
#include <unicode/uchar.h>

using namespace dv::rt;

/// TensorFlow Text counts characters by their first bytes alone.
static size_t getAnnouncedLength(char first) {
  int ones = std::countl_one(static_cast<uint8_t>(first));
  return ones < 2 ? 1 : std::min(ones, 4);
}

/// `startsToken` takes the number of a character, which is below `predictions`.
template <typename Predicate>
static void splitByPredictions(std::string_view text, int64_t predictions,
                               bool spacesSplit, Pieces &pieces,
                               Predicate &&startsToken) {
  bool canExtend = false;
  int64_t number = 0;
  for (size_t start = 0, end = 0; start < text.size(); start = end, ++number) {
    end = start + getAnnouncedLength(text[start]);
    if (end > text.size())
      fail("a string ends inside a UTF-8 character");
    if (number >= predictions)
      fail("a string has more characters than its ", predictions,
           " labels or logits");
    if (u_isUWhiteSpace(readCharacter(text, start).point)) {
      canExtend = canExtend && !spacesSplit;
    } else if (canExtend && !startsToken(number)) {
      pieces.texts.back() += text.substr(start, end - start);
      pieces.ends.back() = static_cast<int64_t>(end);
    } else {
      pieces.addSlice(text, start, end);
      canExtend = true;
    }
  }
  pieces.endRow();
}

/// The label 0 starts a token.
static void splitByLabels(Call &call) {
  std::span<std::string> texts = call.input(0, 1).strings();
  Shape labels = call.integers(1, 1);
  Shape splits = readSplits(call.input(2, 1), std::ssize(labels));
  if (splits.size() != texts.size() + 1)
    fail("there are ", texts.size(), " strings and ", splits.size() - 1,
         " rows of labels");
  bool spacesSplit =
      call.get<int64_t>("force_split_at_break_character", 1) != 0;
  Pieces pieces;
  for (size_t row = 0; row < texts.size(); ++row)
    splitByPredictions(texts[row], splits[row + 1] - splits[row], spacesSplit,
                       pieces,
                       [&](int64_t i) { return labels[splits[row] + i] == 0; });
  pieces.addTo(call);
}

/// Each character has a logit for starting a token, and one for extending.
static void splitByLogits(Call &call) {
  std::span<std::string> texts = call.input(0, 1).strings();
  const Tensor &input = call.input(1, 3);
  if (input.dim(0) != std::ssize(texts) || input.dim(2) != 2)
    fail("the logits for ", texts.size(), " strings cannot have the shape ",
         toString(input.getShape()));
  std::vector<double> logits = widen<double>(input);
  bool spacesSplit = call.integer(2) != 0;
  Pieces pieces;
  for (int64_t row = 0; row < input.dim(0); ++row)
    splitByPredictions(texts[row], input.dim(1), spacesSplit, pieces,
                       [&](int64_t i) {
                         int64_t pair = 2 * (row * input.dim(1) + i);
                         return logits[pair] > logits[pair + 1];
                       });
  pieces.addTo(call);
}

void dv::rt::addSplitMergeBuiltins(BuiltinTable &table) {
  table["SplitMergeTokenizeWithOffsets"] = splitByLabels;
  table["TokenizerFromLogits"] = splitByLogits;
}
