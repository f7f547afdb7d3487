// TensorFlow Text's ops on a SentencePiece model, which is their first input.

#include "BuiltinTable.h"
#include "Host/Ragged.h"
#include "Host/Tokenizers/Pieces.h"
#include "Host/Tokenizers/SentencepieceModel.h"
#include "Numeric.h"

#include <algorithm>

using namespace dv::rt;

static const SentencepieceModel &getSentencepiece(const Call &call) {
  auto *model =
      dynamic_cast<SentencepieceModel *>(call.input(0).getBuffer().get());
  if (!model)
    fail("the first input is not a SentencePiece model");
  return *model;
}

namespace {

/// The inputs add_bos, add_eos and reverse. The library would keep them in the
/// model, which other calls share.
class Framing {
public:
  Framing(const Call &call, size_t position)
      : reverses(call.integer(position + 2) != 0) {
    if (call.integer(position) != 0)
      start = getSentencepiece(call).getStartMark();
    if (call.integer(position + 1) != 0)
      end = getSentencepiece(call).getEndMark();
  }

  void apply(SentencepieceModel::Encoding &pieces) const {
    if (start)
      pieces.insert(pieces.begin(), *start);
    if (end)
      pieces.push_back(*end);
    if (reverses)
      std::ranges::reverse(pieces);
  }

private:
  std::optional<SentencepieceModel::Piece> start, end;
  bool reverses;
};

} // namespace

/// An input that is a scalar, or has a value for each string.
static double getForRow(const Tensor &input, const std::vector<double> &values,
                        size_t row) {
  if (input.getRank() == 0)
    return values[0];
  if (input.getRank() > 1 || row >= values.size())
    fail("nbest_size and alpha must be scalars, or have a value for each "
         "string, not the shape ",
         toString(input.getShape()));
  return values[row];
}

static std::vector<SentencepieceModel::Encoding> encodeBatch(const Call &call) {
  const SentencepieceModel &model = getSentencepiece(call);
  bool listsBest = call.get<int64_t>("return_nbest", 0) != 0;
  if (listsBest && call.integer(2) < 1)
    fail("return_nbest needs an nbest_size of 1 or more");
  std::vector<double> counts = widen<double>(call.input(2)),
                      alphas = widen<double>(call.input(3));
  std::span<std::string> texts = call.input(1).strings();
  std::vector<SentencepieceModel::Encoding> rows;
  for (size_t i = 0; i < texts.size(); ++i) {
    auto count = static_cast<int>(getForRow(call.input(2), counts, i));
    if (listsBest) {
      std::ranges::move(model.encodeBest(texts[i], count),
                        std::back_inserter(rows));
    } else if (count == 0 || count == 1) {
      rows.push_back(model.encode(texts[i]));
    } else {
      auto alpha = static_cast<float>(getForRow(call.input(3), alphas, i));
      rows.push_back(model.sample(texts[i], count, alpha));
    }
  }
  return rows;
}

static void encodeSentences(Call &call) {
  Framing framing(call, 4);
  Pieces pieces;
  Shape ids;
  for (SentencepieceModel::Encoding &row : encodeBatch(call)) {
    framing.apply(row);
    for (SentencepieceModel::Piece &piece : row) {
      pieces.add(std::move(piece.text), piece.start, piece.end);
      ids.push_back(piece.id);
    }
    pieces.endRow();
  }
  if (!call.resultTypes.empty() && call.resultTypes[0].dtype == DType::String)
    call.addStrings(std::move(pieces.texts));
  else
    call.addIntegers(ids);
  call.addIntegers(pieces.splits);
  if (call.resultTypes.size() > 2) {
    call.addIntegers(pieces.starts);
    call.addIntegers(pieces.ends);
  }
}

static std::vector<std::string> spellIds(const Call &call) {
  const SentencepieceModel &model = getSentencepiece(call);
  std::vector<std::string> pieces;
  for (int64_t id : call.input(1).toIntegers())
    pieces.push_back(model.getPiece(id));
  return pieces;
}

static void decodeSentences(Call &call) {
  const SentencepieceModel &model = getSentencepiece(call);
  const Tensor &input = call.input(1);
  Shape splits = readSplits(call.input(2), input.size());
  bool isSpelled = input.getDType() == DType::String;
  Shape ids = isSpelled ? Shape() : input.toIntegers();
  Framing framing(call, 3);
  std::vector<std::string> texts;
  for (size_t row = 0; row + 1 < splits.size(); ++row) {
    SentencepieceModel::Encoding encoding;
    for (int64_t i = splits[row]; i < splits[row + 1]; ++i)
      encoding.push_back(
          {isSpelled ? input.strings()[i] : model.getPiece(ids[i])});
    framing.apply(encoding);
    std::vector<std::string> pieces;
    for (SentencepieceModel::Piece &piece : encoding)
      pieces.push_back(std::move(piece.text));
    texts.push_back(model.decode(pieces));
  }
  call.addStrings(std::move(texts));
}

static void findPieceIds(Call &call) {
  const SentencepieceModel &model = getSentencepiece(call);
  Shape ids;
  for (const std::string &piece : call.input(1).strings())
    ids.push_back(model.getId(piece));
  call.addIntegers(ids, call.input(1).getShape());
}

void dv::rt::addSentencepieceBuiltins(BuiltinTable &table) {
  table["SentencepieceDetokenizeOp"] = decodeSentences;
  table["SentencepieceIdToStringOp"] = [](Call &call) {
    call.addStrings(spellIds(call), call.input(1).getShape());
  };
  table["SentencepieceStringToIdOp"] = findPieceIds;
  table["SentencepieceTokenizeOp"] = encodeSentences;
  table["SentencepieceTokenizeWithOffsetsOp"] = encodeSentences;
  table["SentencepieceVocabSizeOp"] = [](Call &call) {
    call.addIntegers(Shape{getSentencepiece(call).size()}, Shape());
  };
}
