// Rules for the ops that Grappler's layout optimiser leaves in a graph, which
// translate axes and shapes from one data format to another.

#include "Families/Rules.h"

using namespace mlir;
using namespace dv;

/// For each letter of `from`, its position in `to`.
static Expr locateLetters(CoreBuilder &b, StringRef from, StringRef to,
                          Type type) {
  if (!std::ranges::is_permutation(from, to))
    rt::fail("the formats ", from.str(), " and ", to.str(),
             " do not have the same letters");
  Dims positions;
  for (char letter : from)
    positions.push_back(static_cast<int64_t>(to.find(letter)));
  return b.pack(type, std::ssize(positions), positions);
}

static Results mapAxes(const Node &n) {
  Expr positions =
      locateLetters(n.b, n.getString("src_format", "NHWC"),
                    n.getString("dst_format", "NCHW"), n.getResultElement());
  Dim rank = positions.size();
  return n.b.gather(positions, (n[0] + rank) % max(rank, 1), 0);
}

static Results permuteShape(const Node &n) {
  std::string from = n.getString("src_format", "NHWC").str(),
              to = n.getString("dst_format", "NCHW").str();
  std::optional<int64_t> length = n[0].dim(0).getConstant();
  if (!length)
    rt::fail("the length of its input must be known when compiling");
  // A shorter vector has only the spatial axes.
  if (*length + 2 == std::ssize(from))
    for (std::string *format : {&from, &to})
      std::erase_if(*format,
                    [](char axis) { return axis == 'N' || axis == 'C'; });
  n.b.unify(*length, std::ssize(from),
            "the lengths of the input and the format");
  return n.b.gather(n[0], locateLetters(n.b, to, from, n.b.getI64()), 0);
}

void dv::addLayoutRules(RuleTable &rules) {
  rules["DataFormatDimMap"].emit = mapAxes;
  rules["DataFormatVecPermute"].emit = permuteShape;
}
