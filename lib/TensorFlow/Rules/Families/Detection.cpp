// Rules for non-maximum suppression.

#include "Families/Rules.h"

using namespace mlir;
using namespace dv;

static Shapes suppress(const Node &n) {
  Dim count = n.getBool("pad_to_max_output_size") ? readShape(n.getScalar(2))[0]
                                                  : unknown();
  Shapes shapes(n.resultTypes.size(), {count});
  if (shapes.size() > 1)
    shapes.back() = {};
  return shapes;
}

static Shapes suppressByClass(const Node &n) {
  Dim images = n[0].dim(0), count = readShape(n.getScalar(3))[0];
  if (n.getBool("pad_per_class"))
    count = min(count, readShape(n.getScalar(2))[0] * n[1].dim(2));
  return {{images, count, 4}, {images, count}, {images, count}, {images}};
}

void dv::addDetectionRules(RuleTable &rules) {
  addHostOps(rules, {{"CombinedNonMaxSuppression", suppressByClass}});
  for (std::string version : {"", "V2", "V3", "V4", "V5", "WithOverlaps"})
    addHostOps(rules, {{"NonMaxSuppression" + version, suppress}});
}
