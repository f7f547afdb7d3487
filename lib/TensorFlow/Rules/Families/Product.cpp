// Rules for matmuls and the cross product.

#include "Families/Rules.h"

using namespace mlir;
using namespace dv;

static Results multiplyMatrices(const Node &n) {
  auto prepare = [&](Expr x, StringRef flag) {
    return transposeIf(n.getBool(flag), convert(x.expectRank(2, "a matrix"),
                                                n.getResultElement()));
  };
  Expr a = prepare(n[0], "transpose_a");
  return n.b.dot(a, prepare(n[1], "transpose_b"));
}

static Results multiplyBatches(const Node &n) {
  auto prepare = [&](Expr x, StringRef flag) {
    x.resolveAxis(-2);
    return transposeIf(n.getBool(flag), convert(x, n.getResultElement()),
                       /*adjoint=*/true);
  };
  Expr a = prepare(n[0], "adj_x"), b = prepare(n[1], "adj_y");
  // One tall matmul is faster than a batch of short ones, and its weights can
  // be packed once.
  if (llvm::all_of(dimsOf(b, 0, b.rank() - 2), [](Dim x) { return x.is(1); })) {
    Dims ones(std::max<int64_t>(b.rank() - a.rank(), 0), 1);
    Expr rows = flatten(a, 0, a.rank() - 1);
    return reshape(n.b.dot(rows, reshape(b, dimsOf(b, b.rank() - 2))),
                   chain({ones, dimsOf(a, 0, a.rank() - 1), b.dim(-1)}));
  }
  Dims batch = n.b.broadcastShapes(dimsOf(a, 0, a.rank() - 2),
                                   dimsOf(b, 0, b.rank() - 2));
  auto spread = [&](Expr x) {
    return filled(x, chain({batch, dimsOf(x, x.rank() - 2)}));
  };
  a = spread(a);
  return n.b.dot(a, spread(b));
}

static Results cross(const Node &n) {
  n.b.unify(n[0].dims(), n[1].dims(), "the operands");
  n.b.unify(n[0].dim(-1), 3, "the last extent and 3");
  SmallVector<Expr> parts;
  for (auto [i, j] : {std::pair{1, 2}, {2, 0}, {0, 1}})
    parts.push_back(pick(n[0], -1, i) * pick(n[1], -1, j) -
                    pick(n[0], -1, j) * pick(n[1], -1, i));
  return stack(parts, -1);
}

void dv::addProductRules(RuleTable &rules) {
  rules["MatMul"].emit = rules["SparseMatMul"].emit = multiplyMatrices;
  for (StringRef kind : {"BatchMatMul", "BatchMatMulV2", "BatchMatMulV3"})
    rules[kind].emit = multiplyBatches;
  rules["Cross"].emit = cross;
}
