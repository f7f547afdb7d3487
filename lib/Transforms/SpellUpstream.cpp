// --dv-spell-arithmetic: writes the dv dialect's arithmetic as MLIR's own
// `arith`, `tensor` and `scf` ops.

#include "Spellers.h"

#include "dv/Dialect/Graph.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace dv;

namespace {

class UpstreamSpeller final : public Speller {
public:
  using Speller::Speller;

private:
  using Sizes = SmallVector<OpFoldResult>;

  StringRef findObstacle(Operation *op) override {
    if (isa<PeerIdOp, PeerSumOp, PeerGatherOp, PeerShardOp>(op))
      return "the upstream dialects have no collectives; choose StableHLO, or "
             "run --dv-expand-replicas";
    if (!isRanked(op))
      return "the upstream dialects need ranks; give its tensors some";
    bool onlyMoves = isa<ConcatOp, StackOp, PickOp, ShardOp>(op);
    if (!onlyMoves &&
        !getElementTypeOrSelf(op->getOperand(0)).isSignlessIntOrFloat())
      return "arith has only floats and signless integers; choose another "
             "dialect";
    return {};
  }

  Value index(int64_t value) {
    return arith::ConstantIndexOp::create(builder, loc, value);
  }
  Sizes getSizes(Value value) {
    return tensor::getMixedSizes(builder, loc, value);
  }

  /// A tensor of these sizes, whose elements all equal the index `number`.
  Value fill(Type element, Value number, ArrayRef<OpFoldResult> sizes) {
    Value scalar = builder.createOrFold<arith::IndexCastOp>(
        loc, isa<FloatType>(element) ? builder.getI64Type() : element, number);
    if (isa<FloatType>(element))
      scalar = builder.createOrFold<arith::SIToFPOp>(loc, element, scalar);
    return tensor::SplatOp::create(builder, loc, scalar, sizes);
  }

  Value add(Value a, Value b) {
    b = graph::castTo(builder, b, a.getType());
    if (isa<FloatType>(getElementTypeOrSelf(a)))
      return arith::AddFOp::create(builder, loc, a, b);
    return arith::AddIOp::create(builder, loc, a, b);
  }

  Value divideBy(Value value, Value count) {
    Type element = getElementTypeOrSelf(value);
    Value divisor = graph::castTo(
        builder, fill(element, count, getSizes(value)), value.getType());
    if (isa<FloatType>(element))
      return arith::DivFOp::create(builder, loc, value, divisor);
    return arith::DivSIOp::create(builder, loc, value, divisor);
  }

  /// `size` positions of `axis`, from `offset` on.
  Value slice(Value value, int64_t axis, Value offset, OpFoldResult size,
              RankedTensorType type = {}) {
    Sizes sizes = getSizes(value);
    Sizes offsets(sizes.size(), builder.getIndexAttr(0));
    Sizes strides(sizes.size(), builder.getIndexAttr(1));
    offsets[axis] = getAsOpFoldResult(offset);
    sizes[axis] = size;
    return tensor::ExtractSliceOp::create(builder, loc, type, value, offsets,
                                          sizes, strides);
  }

  /// One position of `axis`, without that axis.
  Value take(Value value, int64_t axis, Value position) {
    return slice(value, axis, position, builder.getIndexAttr(1),
                 RankedTensorType::Builder(getType(value)).dropDim(axis));
  }

  Value sum(ValueRange values) override {
    Value total = values[0];
    for (Value value : values.drop_front())
      total = add(total, value);
    return total;
  }
  Value divide(Value value, int64_t count) override {
    return divideBy(value, index(count));
  }
  Value zerosLike(Value value) override {
    return fill(getElementTypeOrSelf(value), index(0), getSizes(value));
  }
  Value convert(ConvertOp op) override {
    Type type = getType(op.getValue()).clone(builder.getF64Type());
    return arith::SIToFPOp::create(builder, loc, type, op.getValue());
  }
  Value concat(ConcatOp op) override {
    return tensor::ConcatOp::create(builder, loc, op.getAxisAttr().getInt(),
                                    op.getValues());
  }

  Value stack(StackOp op) override {
    Value first = op.getValues()[0];
    Sizes sizes = getSizes(first);
    sizes.insert(sizes.begin(), builder.getIndexAttr(op.getNumOperands()));
    Value rows = tensor::EmptyOp::create(builder, loc, sizes,
                                         getElementTypeOrSelf(first));
    sizes[0] = builder.getIndexAttr(1);
    Sizes offsets(sizes.size(), builder.getIndexAttr(0));
    Sizes strides(sizes.size(), builder.getIndexAttr(1));
    for (auto [row, value] : llvm::enumerate(op.getValues())) {
      offsets[0] = builder.getIndexAttr(static_cast<int64_t>(row));
      rows = tensor::InsertSliceOp::create(
          builder, loc, graph::castTo(builder, value, first.getType()), rows,
          offsets, sizes, strides);
    }
    return rows;
  }

  Value pick(PickOp op) override {
    Value row = tensor::ExtractOp::create(builder, loc, op.getRow(), {});
    return take(
        op.getValue(), 0,
        arith::IndexCastOp::create(builder, loc, builder.getIndexType(), row));
  }

  Value reduceAxis(ReduceAxisOp op) override {
    Value value = op.getValue();
    int64_t axis = op.getAxisAttr().getInt();
    Value extent = builder.createOrFold<tensor::DimOp>(loc, value, axis);
    Sizes kept = getSizes(value);
    kept.erase(kept.begin() + axis);
    Value zeros = fill(getElementTypeOrSelf(value), index(0), kept);
    auto loop = scf::ForOp::create(
        builder, loc, index(0), extent, index(1), zeros,
        [&](OpBuilder &, Location, Value position, ValueRange total) {
          scf::YieldOp::create(builder, loc,
                               add(total[0], take(value, axis, position)));
        });
    if (op.getReduction() == Reduction::Sum)
      return loop.getResult(0);
    return divideBy(loop.getResult(0), extent);
  }

  Value shard(ShardOp op) override {
    Value rows = builder.createOrFold<tensor::DimOp>(loc, op.getValue(), 0);
    Value size = builder.createOrFold<arith::CeilDivUIOp>(
        loc, rows, index(op.getCountAttr().getInt()));
    auto getStart = [&](int64_t replica) {
      return builder.createOrFold<arith::MinUIOp>(
          loc, builder.createOrFold<arith::MulIOp>(loc, size, index(replica)),
          rows);
    };
    Value begin = getStart(op.getReplicaAttr().getInt());
    Value end = getStart(op.getReplicaAttr().getInt() + 1);
    Value length = builder.createOrFold<arith::SubIOp>(loc, end, begin);
    return slice(op.getValue(), 0, begin, getAsOpFoldResult(length));
  }

  Value communicate(Operation *) override {
    llvm_unreachable("findObstacle refuses collectives");
  }
};

} // namespace

LogicalResult dv::spellInUpstream(ModuleOp module) {
  return UpstreamSpeller(module.getContext()).spell(module);
}
