// Replaces the dv dialect's arithmetic by a client's, and by TensorFlow's.

#include "dv/Dialect/Spelling.h"

#include "dv/Dialect/NodeBuilder.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace dv;

DenseElementsAttr dv::getSplat(ShapedType type, int64_t value) {
  Type element = type.getElementType();
  auto real = static_cast<double>(value);
  if (auto complex = dyn_cast<ComplexType>(element)) {
    Type part = complex.getElementType();
    return DenseElementsAttr::get(
        type, std::complex<APFloat>(FloatAttr::get(part, real).getValue(),
                                    FloatAttr::get(part, 0.0).getValue()));
  }
  if (isa<FloatType>(element))
    return DenseElementsAttr::get(type, FloatAttr::get(element, real));
  return DenseElementsAttr::get(
      type, APInt(64, value).sextOrTrunc(element.getIntOrFloatBitWidth()));
}

void dv::replaceWithCast(OpBuilder &builder, Value old, Value value) {
  if (!old.use_empty())
    old.replaceAllUsesWith(graph::castTo(builder, value, old.getType()));
}

SmallVector<Value> Speller::emit(Operation *op) {
  if (auto share = dyn_cast<ShareOp>(op)) {
    Value whole = share.getValue();
    SmallVector<Value> parts(op->getNumResults(), whole);
    if (share.getReduction() == Reduction::Sum && parts.size() > 1)
      llvm::fill(llvm::drop_begin(parts), zerosLike(whole));
    return parts;
  }
  if (auto combine = dyn_cast<CombineOp>(op)) {
    ValueRange parts = combine.getComponents();
    if (parts.size() == 1)
      return parts;
    if (combine.getReduction() == Reduction::Sum)
      return {sum(parts)};
    return {divide(sum(parts), std::ssize(parts))};
  }
  return {TypeSwitch<Operation *, Value>(op)
              .Case([&](DivideOp op) {
                return divide(op.getValue(), op.getCountAttr().getInt());
              })
              .Case([&](ConvertOp op) { return convert(op); })
              .Case([&](ConcatOp op) { return concat(op); })
              .Case([&](StackOp op) { return stack(op); })
              .Case([&](PickOp op) { return pick(op); })
              .Case([&](ReduceAxisOp op) { return reduceAxis(op); })
              .Case([&](ShardOp op) { return shard(op); })
              .Default([&](Operation *op) { return communicate(op); })};
}

LogicalResult Speller::spell(Operation *root) {
  SmallVector<Operation *> ops;
  root->walk([&](ArithmeticOpInterface op) { ops.push_back(op); });
  for (Operation *op : ops) {
    if (StringRef obstacle = findObstacle(op); !obstacle.empty())
      return op->emitOpError("cannot be spelled: ") << obstacle;
    builder.setInsertionPoint(op);
    loc = op->getLoc();
    for (auto [result, value] : llvm::zip(op->getResults(), emit(op)))
      replaceWithCast(builder, result, value);
    op->erase();
  }
  return success();
}

namespace {

class GraphSpeller final : public Speller {
public:
  using Speller::Speller;

private:
  graph::NodeBuilder nodes() { return {builder, loc}; }

  StringRef findObstacle(Operation *) override { return {}; }

  Value sum(ValueRange values) override {
    return nodes().apply("AddN", values);
  }
  Value divide(Value value, int64_t count) override {
    return nodes().divide(value, count);
  }
  Value zerosLike(Value value) override {
    return nodes().apply("ZerosLike", value);
  }
  Value convert(ConvertOp op) override {
    return nodes().apply("Cast", op.getValue(), builder.getF64Type());
  }
  Value concat(ConcatOp op) override {
    return nodes().concat(op.getValues(), op.getAxisAttr().getInt());
  }
  Value stack(StackOp op) override {
    return nodes().apply("Pack", op.getValues());
  }
  Value pick(PickOp op) override {
    return nodes().apply("GatherV2",
                         {op.getValue(), op.getRow(), nodes().int32(0)});
  }
  Value reduceAxis(ReduceAxisOp op) override {
    return nodes().apply(
        op.getReduction() == Reduction::Sum ? "Sum" : "Mean",
        {op.getValue(), nodes().int32(op.getAxisAttr().getInt())});
  }

  Value shard(ShardOp op) override {
    graph::NodeBuilder math = nodes();
    Type i32 = builder.getI32Type();
    int64_t replica = op.getReplicaAttr().getInt();
    int64_t count = op.getCountAttr().getInt();
    Value one = math.vector(i32, 1);
    Value rows = math.apply("Slice", {math.apply("Shape", op.getValue(), i32),
                                      math.vector(i32, int64_t{0}), one});
    Value size =
        math.divide(math.apply("AddV2", {rows, math.int32(count - 1)}), count);
    Value begin = math.apply("Mul", {size, math.int32(replica)});
    Value end = math.apply("Mul", {size, math.int32(replica + 1)});
    return math.apply("StridedSlice", {op.getValue(), begin, end, one});
  }

  /// TensorFlow has no such nodes. Their rules lead only to StableHLO.
  Value communicate(Operation *op) override {
    auto emit = [&](StringRef kind, ValueRange operands, Type like) {
      NamedAttrList options;
      if (Attribute count = op->getAttr("count"))
        options.set("replicas", count);
      if (Attribute axis = op->getAttr("axis"))
        options.set("axis", axis);
      return graph::createNode(
          builder, loc, kind,
          UnrankedTensorType::get(getElementTypeOrSelf(like)), operands,
          options);
    };
    Type type = op->getResult(0).getType();
    if (isa<PeerSumOp>(op))
      return emit("dv.AllSum", op->getOperands(), type);
    if (isa<PeerGatherOp>(op))
      return emit("dv.AllGather", op->getOperands(), type);
    Value id = emit("dv.ReplicaId", {}, builder.getI32Type());
    if (isa<PeerIdOp>(op))
      return id;
    return emit("dv.TakeShare", {op->getOperand(0), id}, type);
  }
};

} // namespace

void dv::spellInGraph(Operation *root) {
  MLIRContext *context = root->getContext();
  context->loadDialect<graph::GraphDialect, tensor::TensorDialect>();
  (void)GraphSpeller(context).spell(root);
}
