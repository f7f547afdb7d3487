// Reads and writes the variable behind a handle on behalf of a node.
//
// A ShardedVariable is stored whole, but a function may capture its shards too.
// An access to a shard becomes one to those rows of the whole.

#include "Access.h"

#include "dv/Dialect/NodeBuilder.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace dv;
using namespace dv::importer;

Access::Access(Model &model, OpBuilder &builder, const Site &site, Value value)
    : model(model), builder(builder), site(site),
      handle(value.getDefiningOp<HandleOp>()) {
  if (handle)
    variable = model.symbols.lookup<VariableOp>(handle.getResource());
  if (auto found = model.shards.find(value); found != model.shards.end())
    shard = found->second;
}

template <typename Op, typename... Arguments>
Op Access::create(Arguments &&...arguments) const {
  auto op = Op::create(builder, site.loc, arguments...);
  setPlacement(op, site);
  addEvidence(model, site, handle, op);
  return op;
}

Values Access::getShardBounds() const {
  graph::NodeBuilder math(builder, site.loc);
  Type i64 = builder.getI64Type();
  return {math.vector(i64, shard->firstRow),
          math.vector(i64, shard->firstRow + shard->rows), math.vector(i64, 1)};
}

Value Access::read() const {
  Value whole = create<ReadOp>(variable);
  if (!shard)
    return whole;
  Values operands = getShardBounds();
  operands.insert(operands.begin(), whole);
  return graph::NodeBuilder(builder, site.loc).apply("StridedSlice", operands);
}

void Access::assign(Value value) const {
  if (!shard) {
    create<AssignOp>(variable, value);
    return;
  }
  Values bounds = getShardBounds();
  create<AssignSliceOp>(getVariable().getRef(), value, bounds[0], bounds[1],
                        bounds[2], builder.getDictionaryAttr({}), nullptr);
}

void Access::add(Value value) const {
  // AddN refuses to broadcast, as the write does.
  if (shard)
    assign(
        graph::NodeBuilder(builder, site.loc).apply("AddN", {read(), value}));
  else
    create<AssignAddOp>(variable, value);
}

void Access::subtract(Value value) const {
  if (shard)
    add(graph::NodeBuilder(builder, site.loc).apply("Neg", value));
  else
    create<AssignSubOp>(variable, value);
}

void Access::scatter(ScatterKind kind, Value updates, Value indices) const {
  if (shard) {
    // A row outside its shard must still be refused, and not land in the next.
    graph::NodeBuilder math(builder, site.loc);
    Type index = getElementTypeOrSelf(indices);
    Type flag = builder.getI1Type();
    Value isInside = math.apply(
        "LogicalAnd",
        {math.apply("GreaterEqual", {indices, math.scalar(index, 0)}, flag),
         math.apply("Less", {indices, math.scalar(index, shard->rows)}, flag)});
    Value moved =
        math.apply("AddV2", {indices, math.scalar(index, shard->firstRow)});
    indices = math.apply("SelectV2", {isInside, moved, math.scalar(index, -1)},
                         index);
  }
  create<ScatterOp>(getVariable().getRef(),
                    ScatterKindAttr::get(builder.getContext(), kind), updates,
                    indices, nullptr);
}

void Access::assignSlice(Value value, ValueRange bounds,
                         DictionaryAttr masks) const {
  if (!shard) {
    create<AssignSliceOp>(getVariable().getRef(), value, bounds[0], bounds[1],
                          bounds[2], masks, nullptr);
    return;
  }
  assign(graph::createNode(builder, site.loc, "TensorStridedSliceUpdate",
                           UnrankedTensorType::get(getElementTypeOrSelf(value)),
                           {read(), bounds[0], bounds[1], bounds[2], value},
                           masks.getValue()));
}
