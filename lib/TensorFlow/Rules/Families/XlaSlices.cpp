// Rules for XLA's slices, with which a decoder reads and writes its key-value
// cache. A start is clamped so that the slice fits, and so is never an error.

#include "Families/Rules.h"

using namespace mlir;
using namespace dv;

/// The box of `extents` within `x` that lies nearest to `starts`.
static Box placeWithin(Expr x, Expr starts, ArrayRef<Dim> extents) {
  CoreBuilder &b = x.getBuilder();
  Box box(x);
  box.starts = b.getElements(starts.expectRank(1, "the start indices"));
  if (std::ssize(box.starts) != x.rank() || std::ssize(extents) != x.rank())
    rt::fail("the slice needs a start and an extent for each of ", x.rank(),
             " axes");
  for (auto [start, size, extent] :
       llvm::zip(box.starts, extents, box.extents)) {
    b.require((0 <= size) & (size <= extent),
              "{} elements do not fit in an axis of extent {}", {size, extent});
    // Most axes are taken whole, and need no arithmetic in each request.
    start = size.is(extent) ? 0 : max(min(start, extent - size), 0);
    extent = size;
  }
  return box;
}

void dv::addXlaSlicesRules(RuleTable &rules) {
  rules["XlaDynamicSlice"].emit = [](const Node &n) {
    Dims sizes = n.b.getElements(n[2].expectRank(1, "the sizes"));
    return n.b.slice(n[0], placeWithin(n[0], n[1], sizes));
  };
  rules["XlaDynamicUpdateSlice"].emit = [](const Node &n) {
    return n.b.updateSlice(n[0], placeWithin(n[0], n[2], n[1].dims()), n[1]);
  };
}
