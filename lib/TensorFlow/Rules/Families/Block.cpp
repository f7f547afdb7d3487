// Rules for the ops that move blocks of pixels to the channels or the batch.

#include "Families/Rules.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace dv;

static Results moveDepth(const Node &n) {
  int64_t size = n.getInt("block_size");
  if (size < 2)
    rt::fail("the block size must be at least 2");
  int64_t channels = isChannelsFirst(n) ? 1 : 3;
  Expr x = moveAxis(n[0].expectRank(4, "the input"), channels, 3);
  Dim batch = x.dim(0), height = x.dim(1), width = x.dim(2), depth = x.dim(3);
  auto divide = [&](Dim extent, Dim by) {
    n.b.require(equal(floorDiv(extent, by) * by, extent),
                "the extent {} is not a multiple of {}", {extent, by});
    return floorDiv(extent, by);
  };
  Dim area = Dim(size) * size;
  Dims split, shape;
  if (n.kind == "DepthToSpace") {
    shape = {batch, height * size, width * size, divide(depth, area)};
    split = {batch, height, width, size, size, shape[3]};
  } else {
    shape = {batch, divide(height, size), divide(width, size), depth * area};
    split = {batch, shape[1], size, shape[2], size, depth};
  }
  return moveAxis(reshape(moveAxis(reshape(x, split), 2, 3), shape), 3,
                  channels);
}

namespace {

/// The operands of SpaceToBatchND and BatchToSpaceND, or of their 2-D forms.
struct Blocks {
  explicit Blocks(const Node &n)
      : sizes(n.kind.ends_with("ND") ? n.b.getElements(n[1])
                                     : Dims(2, n.getInt("block_size"))),
        rank(std::ssize(sizes)), rest(dimsOf(n[0], rank + 1)),
        lows(n[0].rank(), 0), highs(lows) {
    Expr margins = n[n.inputs.size() - 1];
    n.b.unify(margins.dims(), {rank, 2}, "the margins and the block's axes");
    Dims values = readShape(margins);
    for (int64_t i = 0; i < rank; ++i) {
      n.b.require(0 < sizes[i], "the block size {} is not positive", sizes[i]);
      lows[i + 1] = values[2 * i];
      highs[i + 1] = values[2 * i + 1];
    }
  }

  /// From [batch, (outer, block)..., rest] to [block..., batch, outer...,
  /// rest].
  Axes getOrder() const {
    Axes order;
    for (int64_t i = 0; i < rank; ++i)
      order.push_back(2 * i + 2);
    order.push_back(0);
    for (int64_t i = 0; i < rank; ++i)
      order.push_back(2 * i + 1);
    llvm::append_range(
        order, llvm::seq(2 * rank + 1, 2 * rank + 1 + std::ssize(rest)));
    return order;
  }

  Dims sizes;
  int64_t rank;
  Dims rest, lows, highs;
};

} // namespace

static Results spaceToBatch(const Node &n) {
  Blocks blocks(n);
  Expr x = n.b.pad(n[0], n[0].like(0), blocks.lows, blocks.highs);
  Dims split = {x.dim(0)};
  for (auto [extent, size] : llvm::zip(dimsOf(x, 1), blocks.sizes)) {
    n.b.require(equal(floorDiv(extent, size) * size, extent),
                "the padded extent {} is not a multiple of {}", {extent, size});
    split.append({floorDiv(extent, size), size});
  }
  return flatten(
      n.b.transpose(reshape(x, chain({split, blocks.rest})), blocks.getOrder()),
      0, blocks.rank + 1);
}

static Results batchToSpace(const Node &n) {
  Blocks blocks(n);
  Dim count = product(blocks.sizes),
      batch = n.b.divideProducts(n[0].dim(0), blocks.sizes);
  n.b.require(equal(batch * count, n[0].dim(0)),
              "the batch of {} is not a multiple of {}", {n[0].dim(0), count});
  Expr x = n.b.transpose(
      reshape(n[0], chain({blocks.sizes, batch, dimsOf(n[0], 1)})),
      invertPermutationVector(blocks.getOrder()));
  for (int64_t axis = 1; axis <= blocks.rank; ++axis) {
    x = flatten(x, axis, axis + 2);
    Dim extent = x.dim(axis) - blocks.lows[axis] - blocks.highs[axis];
    n.b.require(0 <= extent, "the crops exceed the extent {}", x.dim(axis));
    x = narrow(x, axis, blocks.lows[axis], extent);
  }
  return x;
}

void dv::addBlockRules(RuleTable &rules) {
  rules["BatchToSpace"].emit = rules["BatchToSpaceND"].emit = batchToSpace;
  rules["DepthToSpace"].emit = rules["SpaceToDepth"].emit = moveDepth;
  rules["SpaceToBatch"].emit = rules["SpaceToBatchND"].emit = spaceToBatch;
}
