// Runs a tokenizer of TensorFlow Text on a model. The first byte says which.

#include "Fuzz.h"
#include "dv/Runtime/Builtin.h"

using namespace dv::rt;
using enum DType;

static std::vector<Tensor> run(std::string_view op, std::vector<Tensor> inputs,
                               std::initializer_list<DType> results) {
  Attributes attributes = {{"get_offsets", int64_t{1}}};
  std::vector<TensorType> types;
  for (DType dtype : results)
    types.push_back({dtype});
  Call call{attributes, types, std::move(inputs)};
  findBuiltin(op)(call);
  return std::move(call.results);
}

static Tensor makeFlag(bool value) { return Tensor::scalar(Bool, value); }

static void runSentencepiece(std::string_view bytes, const Tensor &texts) {
  Tensor model =
      createTable("SentencepieceOp", {{"model", std::string(bytes)}});
  Tensor on = makeFlag(true), off = makeFlag(false);
  // The best encoding, and then both kinds of sampling.
  for (int count : {0, -1, 3}) {
    std::vector<Tensor> ids = run("SentencepieceTokenizeWithOffsetsOp",
                                  {model, texts, Tensor::scalar(I32, count),
                                   Tensor::scalar(F32, 1), off, on, off},
                                  {I32, I64, I64, I64});
    run("SentencepieceDetokenizeOp", {model, ids[0], ids[1], off, off, off},
        {String});
  }
}

void dv::fuzz::take(std::string_view input) {
  if (input.empty())
    return;
  char kind = input[0];
  input.remove_prefix(1);
  Tensor model = Tensor::allocate(U8, {std::ssize(input)});
  input.copy(model.getBytes(), input.size());
  Tensor texts = Tensor::fromStrings(
      {6}, {"", "##", "abcab", "  The unaffable, A\u00e9e\u0301\u4e2d\u6587! ",
            "\xff\xe2\x82", std::string("a\0b", 3)});
  Tensor ids = Tensor::fromIntegers(I32, {4}, Shape{3, 1, 20, 0});
  Tensor splits = Tensor::fromIntegers(I64, {3}, Shape{0, 1, 4});
  Tensor on = makeFlag(true);
  switch (kind) {
  case 'b': run("FastBertNormalize", {texts, model}, {String, I64, I64}); break;
  case 'w':
    run("FastWordpieceTokenizeWithOffsets", {texts, model},
        {String, I64, I64, I64, I64});
    run("TFText>FastWordpieceDetokenize", {ids, splits, model}, {String});
    break;
  case 'e':
    run("TFText>FastSentencepieceTokenize", {model, texts, on, on, on, on, on},
        {I32, I32});
    break;
  case 'd':
    run("TFText>FastSentencepieceDetokenize", {model, ids, splits}, {String});
    break;
  default: runSentencepiece(input, texts);
  }
}
