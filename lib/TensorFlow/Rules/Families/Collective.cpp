// Rules for the nodes in which the `dv.peer_*` ops are spelled. They are not
// TensorFlow's, and only StableHLO can hold what they emit.

#include "Families/Rules.h"

using namespace mlir;
using namespace dv;

static Expr exchange(const Node &n, ArrayRef<Dim> shape) {
  // It is stateful so that it is never folded, even on constants.
  Expr result = n.b.call(n.kind, n.inputs, n.options,
                         {{n.getResultElement(), Dims(shape)}},
                         /*stateful=*/true)[0];
  return n.b.reshape(result, shape);
}

void dv::addCollectiveRules(RuleTable &rules) {
  rules["dv.AllGather"].emit = [](const Node &n) {
    Dims shape = n[0].dims();
    Dim &joined = shape[n[0].resolveAxis(n.getInt("axis"))];
    joined = joined * n.getInt("replicas");
    return exchange(n, shape);
  };
  rules["dv.AllSum"].emit = [](const Node &n) {
    return exchange(n, n[0].dims());
  };
  rules["dv.ReplicaId"].emit = [](const Node &n) { return exchange(n, {}); };
  rules["dv.TakeShare"].emit = [](const Node &n) {
    Box share(n[0]);
    Dim rows = n[0].dim(0), count = n.getInt("replicas");
    share.extents[0] = floorDiv(rows, count);
    n.b.require(equal(share.extents[0] * count, rows),
                "XLA's replicas need equal shares, which {} rows do not make",
                rows);
    share.starts[0] = share.extents[0] * toDim(n[1]);
    return n.b.slice(n[0], share);
  };
}
