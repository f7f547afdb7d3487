// --dv-spell-arithmetic: writes the dv dialect's arithmetic and collectives as
// StableHLO. The ops are built by name, so this works whether or not the client
// has registered the dialect.

#include "Spellers.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace dv;

namespace {

/// Extents that are computed at run time are scalars of type i32.
class StableHloSpeller final : public Speller {
public:
  using Speller::Speller;

private:
  using Values = SmallVector<Value>;

  StringRef findObstacle(Operation *op) override {
    return isRanked(op) ? "" : "StableHLO needs ranks; give its tensors some";
  }

  Operation *create(StringRef name, TypeRange types, ValueRange operands,
                    ArrayRef<NamedAttribute> attributes = {},
                    bool hasRegion = false) {
    OperationState state(loc, ("stablehlo." + name).str(), operands, types,
                         attributes);
    if (hasRegion)
      state.addRegion();
    return builder.create(state);
  }
  Value emit(StringRef name, Type type, ValueRange operands,
             ArrayRef<NamedAttribute> attributes = {}) {
    return create(name, type, operands, attributes)->getResult(0);
  }
  Value binary(StringRef name, Value a, Value b) {
    return emit(name, a.getType(), {a, b});
  }
  NamedAttribute list(StringRef name, ArrayRef<int64_t> values) {
    return {name, builder.getDenseI64ArrayAttr(values)};
  }
  NamedAttribute number(StringRef name, int64_t value) {
    return {name, builder.getI64IntegerAttr(value)};
  }

  Value scalar(Type element, int64_t value) {
    auto type = RankedTensorType::get({}, element);
    return emit("constant", type, {}, {{"value", getSplat(type, value)}});
  }
  Value int32(int64_t value) { return scalar(builder.getI32Type(), value); }
  Value convertTo(Value value, Type element) {
    return emit("convert", getType(value).clone(element), value);
  }

  Value getExtent(Value value, int64_t axis) {
    return emit("get_dimension_size",
                RankedTensorType::get({}, builder.getI32Type()), value,
                number("dimension", axis));
  }
  Values getExtents(Value value) {
    Values extents;
    for (int64_t axis : llvm::seq(getType(value).getRank()))
      extents.push_back(getExtent(value, axis));
    return extents;
  }
  Value toVector(Values scalars) {
    Type i32 = builder.getI32Type();
    for (Value &item : scalars)
      item = emit("reshape", RankedTensorType::get({1}, i32), item);
    return emit("concatenate",
                RankedTensorType::get({std::ssize(scalars)}, i32), scalars,
                number("dimension", 0));
  }

  Value broadcastLike(Value item, Value model) {
    NamedAttribute noAxes = list("broadcast_dimensions", {});
    if (getType(model).hasStaticShape())
      return emit("broadcast_in_dim", model.getType(), item, noAxes);
    return emit("dynamic_broadcast_in_dim", model.getType(),
                {item, toVector(getExtents(model))}, noAxes);
  }

  /// `size` rows from `begin` on. `count` is that size, if it is static.
  Value sliceRows(Value value, Value begin, Value size, int64_t count) {
    SmallVector<int64_t> shape(getType(value).getShape());
    shape[0] = count;
    RankedTensorType type = getType(value).clone(shape);
    Values starts(type.getRank(), int32(0));
    starts[0] = begin;
    if (type.hasStaticShape()) {
      starts.insert(starts.begin(), value);
      return emit("dynamic_slice", type, starts,
                  list("slice_sizes", type.getShape()));
    }
    // XLA can infer the shape only if the limits are the starts plus the sizes.
    Values sizes = getExtents(value);
    sizes[0] = size;
    Value first = toVector(starts);
    return emit("real_dynamic_slice", type,
                {value, first, binary("add", first, toVector(sizes)),
                 toVector(Values(type.getRank(), int32(1)))});
  }

  /// Creates a reduction whose region adds two scalars.
  Value emitSum(StringRef name, RankedTensorType type, ValueRange operands,
                NamedAttribute attribute) {
    Operation *op = create(name, type, operands, attribute, /*hasRegion=*/true);
    OpBuilder::InsertionGuard guard(builder);
    Type item = RankedTensorType::get({}, type.getElementType());
    Block *body =
        builder.createBlock(&op->getRegion(0), {}, {item, item}, {loc, loc});
    create("return", {},
           binary("add", body->getArgument(0), body->getArgument(1)));
    return op->getResult(0);
  }

  Value sum(ValueRange values) override {
    Value total = values[0];
    for (Value value : values.drop_front())
      total = binary("add", total, value);
    return total;
  }
  Value divide(Value value, int64_t count) override {
    Value divisor = scalar(getElementTypeOrSelf(value), count);
    return binary("divide", value, broadcastLike(divisor, value));
  }
  Value zerosLike(Value value) override {
    return broadcastLike(scalar(getElementTypeOrSelf(value), 0), value);
  }
  Value convert(ConvertOp op) override {
    return convertTo(op.getValue(), builder.getF64Type());
  }
  Value concat(ConcatOp op) override {
    return emit("concatenate", op.getType(), op.getValues(),
                number("dimension", op.getAxisAttr().getInt()));
  }

  Value stack(StackOp op) override {
    Values rows;
    for (Value value : op.getValues()) {
      RankedTensorType type =
          RankedTensorType::Builder(getType(value)).insertDim(1, 0);
      if (type.hasStaticShape()) {
        rows.push_back(emit("reshape", type, value));
        continue;
      }
      Values extents = getExtents(value);
      extents.insert(extents.begin(), int32(1));
      rows.push_back(emit("dynamic_reshape", type, {value, toVector(extents)}));
    }
    return emit("concatenate", op.getType(), rows, number("dimension", 0));
  }

  Value pick(PickOp op) override {
    Value row = sliceRows(op.getValue(), op.getRow(), int32(1), 1);
    RankedTensorType type = RankedTensorType::Builder(getType(row)).dropDim(0);
    if (type.hasStaticShape())
      return emit("reshape", type, row);
    Values extents = getExtents(row);
    extents.erase(extents.begin());
    return emit("dynamic_reshape", type, {row, toVector(extents)});
  }

  Value reduceAxis(ReduceAxisOp op) override {
    Value value = op.getValue();
    Type element = getElementTypeOrSelf(value);
    int64_t axis = op.getAxisAttr().getInt();
    Value total = emitSum(
        "reduce", RankedTensorType::Builder(getType(value)).dropDim(axis),
        {value, scalar(element, 0)}, list("dimensions", axis));
    if (op.getReduction() == Reduction::Sum)
      return total;
    Value count = convertTo(getExtent(value, axis), element);
    return binary("divide", total, broadcastLike(count, total));
  }

  Value shard(ShardOp op) override {
    Value batch = op.getValue();
    int64_t replica = op.getReplicaAttr().getInt();
    int64_t count = op.getCountAttr().getInt();
    if (!getType(batch).isDynamicDim(0)) {
      int64_t rows = getType(batch).getDimSize(0);
      int64_t size = llvm::divideCeilSigned(rows, count);
      int64_t begin = std::min(size * replica, rows);
      int64_t end = std::min(begin + size, rows);
      return sliceRows(batch, int32(begin), int32(end - begin), end - begin);
    }
    Value rows = getExtent(batch, 0);
    Value size =
        binary("divide", binary("add", rows, int32(count - 1)), int32(count));
    Value begin =
        binary("minimum", binary("multiply", size, int32(replica)), rows);
    Value end = binary("minimum", binary("add", begin, size), rows);
    return sliceRows(batch, begin, binary("subtract", end, begin),
                     ShapedType::kDynamic);
  }

  Value getReplicaId() {
    auto type = RankedTensorType::get({}, builder.getIntegerType(32, false));
    return convertTo(emit("replica_id", type, {}), builder.getI32Type());
  }

  Value takeOwnRows(Value batch, int64_t count) {
    Value size = binary("divide", getExtent(batch, 0), int32(count));
    Value begin = binary("multiply", size, getReplicaId());
    int64_t rows = getType(batch).getDimSize(0);
    return sliceRows(batch, begin, size,
                     ShapedType::isDynamic(rows) ? rows : rows / count);
  }

  Value communicate(Operation *op) override {
    if (isa<PeerIdOp>(op))
      return getReplicaId();
    Value value = op->getOperand(0);
    int64_t count = op->getAttrOfType<IntegerAttr>("count").getInt();
    if (isa<PeerShardOp>(op))
      return takeOwnRows(value, count);
    NamedAttribute everyone(
        "replica_groups",
        DenseElementsAttr::get(
            RankedTensorType::get({1, count}, builder.getI64Type()),
            ArrayRef(llvm::to_vector(llvm::seq(count)))));
    if (isa<PeerSumOp>(op))
      return emitSum("all_reduce", getType(value), value, everyone);
    int64_t axis = cast<PeerGatherOp>(op).getAxisAttr().getInt();
    return emit("all_gather", op->getResult(0).getType(), value,
                {everyone, number("all_gather_dim", axis)});
  }
};

} // namespace

LogicalResult dv::spellInStableHlo(ModuleOp module) {
  MLIRContext *context = module.getContext();
  if (!context->getLoadedDialect("stablehlo") &&
      !context->allowsUnregisteredDialects())
    return module.emitError("the stablehlo dialect is not loaded; load it, or "
                            "pass --allow-unregistered-dialect");
  return StableHloSpeller(context).spell(module);
}
