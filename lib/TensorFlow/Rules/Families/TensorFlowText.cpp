// Rules for the ops of the TensorFlow Text library. The runtime does each one
// whole, so a rule only gives the shapes.

#include "Families/Rules.h"

using namespace mlir;
using namespace dv;

/// Every result is a vector whose length depends on the data.
static Shapes openVectors(const Node &n) {
  return Shapes(n.resultTypes.size(), {unknown()});
}

/// The same, except for the splits that part them into one row for each string.
template <size_t Strings, size_t Splits>
static Shapes rowForEachString(const Node &n) {
  Shapes shapes = openVectors(n);
  shapes[Splits] = {n[Strings].size() + 1};
  return shapes;
}

template <size_t Splits>
static Shapes stringForEachRow(const Node &n) {
  return {{max(n[Splits].size() - 1, 0)}};
}

static Shapes likeSecondInput(const Node &n) { return {n[1].dims()}; }

static Shapes splitCodePoints(const Node &n) {
  Shapes shapes = openVectors(n);
  shapes.back() = n[1].dims();
  return shapes;
}

static Shapes cutWordpieces(const Node &n) {
  Shapes shapes = rowForEachString<0, 1>(n);
  if (n.getString("output_row_partition_type", "row_lengths") == "row_lengths")
    shapes[1] = {n[0].size()};
  return shapes;
}

static Shapes encodeSentences(const Node &n) {
  return n.getBool("return_nbest") ? openVectors(n) : rowForEachString<1, 1>(n);
}

static Shapes encodeSentencesFast(const Node &n) {
  if (!n.getResultElement().isInteger(32))
    rt::fail("the fast SentencePiece tokenizer gives only int32 ids; use "
             "SentencepieceTokenizer for strings");
  return rowForEachString<1, 1>(n);
}

static Shapes binarize(const Node &n) {
  int64_t width = rt::countElements(
      rt::Shape{n.getInt("word_length"), n.getInt("bits_per_char")});
  return {{n[0].expectRank(1, "the input").dim(0), width}};
}

/// The results are the segments' values, and then their splits.
static Shapes trimSegments(const Node &n) {
  Shapes shapes = openVectors(n);
  for (size_t i = shapes.size() / 2; i < shapes.size(); ++i)
    shapes[i] = n[1 + i].dims();
  return shapes;
}

static Shapes joinNgrams(const Node &n) {
  if (n.getInt("axis") != -1 || n.getInt("width") < 1 || n[0].rank() == 0)
    rt::fail("n-grams must run along the axis -1, with a width of 1 or more");
  Shapes shapes =
      llvm::map_to_vector(n.inputs, [](Expr x) -> Dims { return x.dims(); });
  if (n.inputs.size() == 1) {
    shapes[0].back() = max(shapes[0].back() - (n.getInt("width") - 1), 0);
  } else {
    n[0].expectRank(1, "the values of a ragged input");
    shapes[0] = {unknown()};
  }
  return shapes;
}

/// An offsets map is a box that holds a vector of lengths.
static Results normalizeWithMaps(const Node &n) {
  MLIRContext *context = n.options.getContext();
  Type lengths = RankedTensorType::get(ShapedType::kDynamic,
                                       IntegerType::get(context, 32));
  return {n.b.call(n.kind, n.inputs, n.options,
                   {{n.getResultElement(), n[0].dims()},
                    {BoxType::get(context, lengths), n[0].dims()}})};
}

void dv::addTensorFlowTextRules(RuleTable &rules) {
  addHostOps(
      rules,
      {
          {"CaseFoldUTF8", likeInput},
          {"FastBertNormalize",
           [](const Node &n) {
             if (!n.getBool("get_offsets"))
               return Shapes{n[0].dims(), {0}, {0}};
             return Shapes{n[0].dims(), {unknown()}, {n[0].size() + 1}};
           }},
          {"FastWordpieceTokenizeWithOffsets", rowForEachString<0, 2>},
          {"FindSourceOffsets",
           [](const Node &n) { return Shapes{{n[1].size()}}; }},
          {"NormalizeUTF8", likeInput},
          {"RegexSplitWithOffsets", rowForEachString<0, 3>},
          {"SentencepieceDetokenizeOp", stringForEachRow<2>},
          {"SentencepieceIdToStringOp", likeSecondInput},
          {"SentencepieceStringToIdOp", likeSecondInput},
          {"SentencepieceTokenizeOp", encodeSentences},
          {"SentencepieceTokenizeWithOffsetsOp", encodeSentences},
          {"SentencepieceVocabSizeOp", [](const Node &) { return Shapes(1); }},
          {"SplitMergeTokenizeWithOffsets", rowForEachString<0, 1>},
          {"TFText>ByteSplitByOffsets", rowForEachString<0, 1>},
          {"TFText>ByteSplitWithOffsets", rowForEachString<0, 1>},
          {"TFText>FastSentencepieceDetokenize", stringForEachRow<2>},
          {"TFText>FastSentencepieceTokenize", encodeSentencesFast},
          {"TFText>FastWordpieceDetokenize", stringForEachRow<1>},
          {"TFText>NgramsStringJoin", joinNgrams},
          {"TFText>RoundRobinGenerateMasks", openVectors},
          {"TFText>RoundRobinTrim", trimSegments},
          {"TFText>Utf8Binarize", binarize},
          {"TFText>WhitespaceTokenizeWithOffsetsV2", rowForEachString<0, 1>},
          {"TokenizerFromLogits", rowForEachString<0, 1>},
          {"UnicodeScriptTokenizeWithOffsets", splitCodePoints},
          {"WhitespaceTokenizeWithOffsets", splitCodePoints},
          {"WordpieceTokenizeWithOffsets", cutWordpieces},
      });
  rules["NormalizeUTF8WithOffsetsMap"] = onHost(normalizeWithMaps);
}
