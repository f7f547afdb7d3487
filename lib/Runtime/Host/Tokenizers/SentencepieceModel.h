// A SentencePiece model, which the SentencePiece library runs.

#ifndef DV_LIB_RUNTIME_HOST_TOKENIZERS_SENTENCEPIECEMODEL_H
#define DV_LIB_RUNTIME_HOST_TOKENIZERS_SENTENCEPIECEMODEL_H

#include "dv/Runtime/Tensor.h"

namespace sentencepiece {
class SentencePieceProcessor;
} // namespace sentencepiece

namespace dv::rt {

/// It is the buffer of its resource tensor. It never changes, so any number of
/// calls may use it at once.
class SentencepieceModel : public Buffer {
public:
  struct Piece {
    std::string text;
    int64_t id = 0;
    /// The bytes of the source that it stands for.
    int64_t start = 0, end = 0;
  };
  using Encoding = std::vector<Piece>;

  /// Takes a serialized ModelProto.
  explicit SentencepieceModel(const std::string &bytes);
  ~SentencepieceModel() override;

  Encoding encode(std::string_view text) const;
  /// Draws from the best `count` encodings, or from all if that is negative.
  Encoding sample(std::string_view text, int count, float alpha) const;
  std::vector<Encoding> encodeBest(std::string_view text, int count) const;
  std::string decode(const std::vector<std::string> &pieces) const;

  int64_t size() const;
  /// The id of the unknown piece if there is no other.
  int64_t getId(std::string_view piece) const;
  const std::string &getPiece(int64_t id) const;

  // These fail if the model has no such piece.
  Piece getStartMark() const { return getMark(startMark); }
  Piece getEndMark() const { return getMark(endMark); }

private:
  void inspect(const std::string &bytes);
  Piece getMark(const std::string &text) const;

  std::unique_ptr<sentencepiece::SentencePieceProcessor> processor;
  std::string startMark = "<s>", endMark = "</s>";
};

} // namespace dv::rt

#endif // DV_LIB_RUNTIME_HOST_TOKENIZERS_SENTENCEPIECEMODEL_H
