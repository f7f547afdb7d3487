// Rules for strings, Unicode and printing.

#include "Families/Rules.h"

using namespace mlir;
using namespace dv;

static Shapes splitStrings(const Node &n) {
  n[0].expectRank(1, "the input");
  return {{unknown(), 2}, {unknown()}, {2}};
}

static Shapes decodeUnicode(const Node &n) {
  Shapes shapes(n.resultTypes.size(), {unknown()});
  shapes.front() = {n[0].size() + 1};
  return shapes;
}

static Results joinElements(const Node &n) {
  Dims shape;
  for (Expr x : n.inputs)
    if (x.rank() > 0)
      shape =
          shape.empty() ? x.dims() : n.b.unify(shape, x.dims(), "the inputs");
  Expr rows = stack(
      llvm::map_to_vector(n.inputs, [&](Expr x) { return filled(x, shape); }),
      -1);
  return callHost(n, {shape}, rows);
}

/// The first axis that is named varies fastest.
static Results joinAxes(const Node &n) {
  Axes joined = n.b.getIntegers(n[1], "the axes"), order;
  Dims kept = n[0].dims();
  for (int64_t &axis : joined) {
    axis = n[0].resolveAxis(axis);
    kept[axis] = 1;
  }
  for (int64_t axis = 0; axis < n[0].rank(); ++axis)
    if (!llvm::is_contained(joined, axis))
      order.push_back(axis);
  int64_t rank = std::ssize(order);
  llvm::append_range(order, llvm::reverse(joined));
  Expr rows = flatten(n.b.transpose(n[0], order), rank, n[0].rank());
  Expr result = callHost(n, {dimsOf(rows, 0, rank)}, rows)[0];
  return n.getBool("keep_dims") ? reshape(result, kept) : result;
}

static Results takeSubstrings(const Node &n) {
  Dims shape = n.b.broadcastShapes(
      n[0].dims(), n.b.unify(n[1].dims(), n[2].dims(), "pos and len"));
  return callHost(
      n, {shape},
      {{filled(n[0], shape), filled(n[1], shape), filled(n[2], shape)}});
}

void dv::addTextRules(RuleTable &rules) {
  for (StringRef kind :
       {"AsString", "DecodeBase64", "EncodeBase64", "Print", "RegexFullMatch",
        "RegexReplace", "StaticRegexFullMatch", "StaticRegexReplace",
        "StringLength", "StringLower", "StringStrip", "StringToHashBucket",
        "StringToHashBucketFast", "StringToHashBucketStrong", "StringToNumber",
        "StringUpper", "UnicodeScript", "UnicodeTranscode"})
    addHostOps(rules, {{kind, likeInput}});
  addHostOps(
      rules,
      {
          {"Fingerprint",
           [](const Node &n) { return Shapes{{n[0].dim(0), 8}}; }},
          {"PrintV2", noResults},
          {"StringFormat", [](const Node &) { return Shapes(1); }},
          {"StringNGrams",
           [](const Node &n) { return Shapes{{unknown()}, n[1].dims()}; }},
          {"StringSplit", splitStrings},
          {"StringSplitV2", splitStrings},
          {"UnicodeDecode", decodeUnicode},
          {"UnicodeDecodeWithOffsets", decodeUnicode},
          {"UnicodeEncode",
           [](const Node &n) { return Shapes{{max(n[1].dim(0) - 1, 0)}}; }},
          {"UnsortedSegmentJoin",
           [](const Node &n) {
             return Shapes{
                 chain({readShape(n.getScalar(2)), dimsOf(n[0], n[1].rank())})};
           }},
      });
  rules["Assert"] = onHost([](const Node &n) {
    return isUnderXla(n) ? Results() : callHost(n, {});
  });
  rules["ReduceJoin"] = onHost(joinAxes);
  rules["StringJoin"] = onHost(joinElements);
  rules["Substr"] = onHost(takeSubstrings);
}
