// --dv-tensorize-lists: a list of fixed length that a loop fills, as a
// recurrent layer's outputs are, becomes one tensor whose rows are its items.
//
//   %l = TensorListReserve(%shape, %n)      %t = an empty tensor
//   while {                                 while {
//     %l = TensorListSetItem(%l, %i, %x)      %t = %t if it fits, or else zeros
//   }                                  =>     %t = core.update_slice %t, %x at
//   %i %y = TensorListStack(%l)                }
//                                           %y = %t
//
// The items' extents, such as the batch, may be unknown before the loop. So the
// first write makes the tensor. If there is none, the list's own ops give the
// answer, or their error.

#include "dv/Core/Passes.h"
#include "dv/Core/Rewrite.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/TypeUtilities.h"

namespace dv {
#define GEN_PASS_DEF_TENSORIZELISTSPASS
#include "dv/Core/Passes.h.inc"
} // namespace dv

using namespace mlir;
using namespace dv;

static plan::CallOp getCallOf(Operation *op, StringRef builtin) {
  auto call = dyn_cast_if_present<plan::CallOp>(op);
  return call && call.getBuiltin() == builtin ? call : nullptr;
}

/// The op that gives a list, behind any reshape, which only widens its type.
static Operation *findSource(Value list) {
  while (auto reshape = list.getDefiningOp<core::ReshapeOp>())
    list = reshape.getInput();
  return list.getDefiningOp();
}

/// The position at which the loop carries what its body gets as `value`.
static std::optional<unsigned> findCarried(scf::WhileOp loop, Value value) {
  auto inBody = dyn_cast<BlockArgument>(value);
  if (!inBody || inBody.getOwner() != loop.getAfterBody())
    return std::nullopt;
  auto carried = dyn_cast<BlockArgument>(
      loop.getConditionOp().getArgs()[inBody.getArgNumber()]);
  if (!carried || carried.getOwner() != loop.getBeforeBody())
    return std::nullopt;
  return carried.getArgNumber();
}

/// Whether `value` goes up by a constant in each iteration.
static bool isCounter(scf::WhileOp loop, Value value, CoreBuilder &b) {
  std::optional<unsigned> position = findCarried(loop, value);
  if (!position)
    return false;
  Operation *next = loop.getYieldOp().getOperand(*position).getDefiningOp();
  if (!core::isMap(next, core::ScalarFn::Add) || next->getOperand(0) != value)
    return false;
  rt::Tensor step = b.getConstant(next->getOperand(1));
  return step && step.toIntegers()[0] > 0;
}

static bool isScalar(Value value) { return core::getShape(value).empty(); }

/// Whether an operand that describes the items is -1, or has their rank.
static bool canDescribe(Value shape, RankedTensorType item, CoreBuilder &b) {
  if (!isScalar(shape))
    return core::getShape(shape) == ArrayRef(item.getRank());
  rt::Tensor known = b.getConstant(shape);
  return known && known.toIntegers()[0] == -1;
}

/// Fails only a request that gets here, even if the condition is constant.
static void check(CoreBuilder &b, Dim condition, StringRef message,
                  ArrayRef<Dim> values) {
  if (condition.is(1))
    return;
  core::RequireOp::create(
      b.getOpBuilder(), b.loc, b.materialize(condition), message,
      llvm::map_to_vector(values, [&](Dim x) { return b.materialize(x); }));
}

static void checkItemShape(CoreBuilder &b, Value shape, ArrayRef<Dim> item) {
  if (isScalar(shape))
    return;
  for (auto [stated, actual] : llvm::zip(b.getElements(b.wrap(shape)), item))
    check(b, (stated < 0) | equal(stated, actual),
          "the list's items cannot have both the extents {} and {}",
          {stated, actual});
}

static Value emitIf(CoreBuilder &b, Dim condition, function_ref<Value()> then,
                    function_ref<Value()> otherwise, Type type) {
  OpBuilder &builder = b.getOpBuilder();
  Value truth = arith::IndexCastOp::create(builder, b.loc, builder.getI1Type(),
                                           b.materialize(condition));
  auto branch = scf::IfOp::create(builder, b.loc, type, truth, true, true);
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToEnd(branch.thenBlock());
  scf::YieldOp::create(builder, b.loc, then());
  builder.setInsertionPointToEnd(branch.elseBlock());
  scf::YieldOp::create(builder, b.loc, otherwise());
  return branch.getResult(0);
}

namespace {

/// A list that is made before a loop, set once in each iteration, and stacked.
class FilledList {
public:
  FilledList(scf::WhileOp loop, OpOperand &initial, CoreBuilder &b)
      : loop(loop), initial(initial), position(initial.getOperandNumber()),
        b(b) {}

  bool match() { return matchOps() && matchShapes(); }

  void rewrite() {
    SmallVector<int64_t> shape = {ShapedType::kDynamic};
    llvm::append_range(shape, item.getShape());
    type = item.clone(shape);
    std::ranges::replace(shape, ShapedType::kDynamic, 0);
    moveTo(loop);
    length = b.getElements(b.wrap(reserve.getOperand(1)))[0];
    initial.set(makeZeros(llvm::to_vector_of<Dim>(shape)));
    auto inBody = cast<BlockArgument>(set.getOperand(0));
    Value result = loop.getResult(inBody.getArgNumber());
    loop.getBeforeArguments()[position].setType(type);
    inBody.setType(type);
    result.setType(type);

    moveTo(set);
    loop.getYieldOp().setOperand(position, write(b.wrap(inBody)));
    moveTo(stack);
    stack.getResult(0).replaceAllUsesWith(read(b.wrap(result)));
  }

private:
  bool matchOps() {
    reserve = getCallOf(findSource(initial.get()), "TensorListReserve");
    set = getCallOf(loop.getYieldOp().getOperand(position).getDefiningOp(),
                    "TensorListSetItem");
    if (!reserve || !set || !set->hasOneUse() ||
        reserve.getOptions().contains("growth") ||
        findCarried(loop, set.getOperand(0)) != position ||
        !set.getOperand(0).hasOneUse() ||
        !loop.getBeforeArguments()[position].hasOneUse())
      return false;
    for (StringRef name : {"_under_xla", "resize_if_index_out_of_bounds"})
      if (auto flag = set.getOptions().getAs<BoolAttr>(name);
          flag && flag.getValue())
        return false;
    unsigned result = cast<BlockArgument>(set.getOperand(0)).getArgNumber();
    if (!loop.getResult(result).hasOneUse())
      return false;
    stack = getCallOf(*loop.getResult(result).user_begin(), "TensorListStack");
    return stack != nullptr;
  }

  bool matchShapes() {
    item = cast<RankedTensorType>(set.getOperand(2).getType());
    if (isHostOnly(item) || !isScalar(reserve.getOperand(1)) ||
        !isScalar(set.getOperand(1)) ||
        !canDescribe(reserve.getOperand(0), item, b))
      return false;
    stacked = cast<RankedTensorType>(stack.getResult(0).getType());
    if (!canDescribe(stack.getOperand(1), item, b) ||
        !areCompatible(stacked.clone(stacked.getShape().drop_front()), item))
      return false;
    // Items of two shapes must be an error at once, which they are not if one
    // may yet replace the other.
    rt::Tensor count = b.getConstant(reserve.getOperand(1));
    return item.hasStaticShape() || isCounter(loop, set.getOperand(1), b) ||
           (count && count.toIntegers()[0] == 1);
  }

  void moveTo(Operation *op) {
    b.getOpBuilder().setInsertionPoint(op);
    b.loc = op->getLoc();
  }

  Value makeZeros(ArrayRef<Dim> shape) {
    return b
        .conform(b.broadcast(b.scalar(item.getElementType(), 0), shape), type)
        .getValue();
  }

  Value write(Expr rows) {
    Expr x = b.wrap(set.getOperand(2));
    Dim index = b.getElements(b.wrap(set.getOperand(1)))[0];
    checkItemShape(b, reserve.getOperand(0), x.dims());
    check(b, (0 <= index) & (index < length), "the index {} is not in [0, {})",
          {index, length});
    Dims shape = {length};
    llvm::append_range(shape, x.dims());
    Dim fits = 1;
    for (auto [held, wanted] : llvm::zip(rows.dims(), shape))
      fits = fits & equal(held, wanted);
    check(b, fits | equal(rows.dim(0), 0) | equal(length, 1),
          "the list's items must have one shape", {});
    rows = b.wrap(emitIf(
        b, fits, [&] { return rows.getValue(); },
        [&] { return makeZeros(shape); }, type));

    Box row(rows);
    row.starts[0] = index;
    row.extents = shape;
    row.extents[0] = 1;
    return b.updateSlice(rows, row, b.reshape(x, row.extents)).getValue();
  }

  Value read(Expr rows) {
    auto fromTensor = [&] {
      checkItemShape(b, stack.getOperand(1),
                     ArrayRef<Dim>(rows.dims()).drop_front());
      return b.conform(rows, stacked).getValue();
    };
    auto fromEmptyList = [&] {
      Operation *list = b.getOpBuilder().clone(*reserve);
      Operation *copy = b.getOpBuilder().clone(*stack);
      copy->setOperand(0, list->getResult(0));
      return copy->getResult(0);
    };
    return emitIf(b, 0 < rows.dim(0), fromTensor, fromEmptyList, stacked);
  }

  scf::WhileOp loop;
  OpOperand &initial;
  unsigned position;
  CoreBuilder &b;
  plan::CallOp reserve, set, stack;
  /// Of one item, of the tensor that holds them, and of the stack's result.
  RankedTensorType item, type, stacked;
  Dim length;
};

struct TensorizeLists : dv::impl::TensorizeListsPassBase<TensorizeLists> {
  void runOnOperation() override {
    auto tensorize = [](Operation *op, CoreBuilder &outer) {
      auto loop = cast<scf::WhileOp>(op);
      for (OpOperand &initial : loop.getInitsMutable()) {
        // A builder reuses the extents that it has made, and so must move only
        // forward.
        CoreBuilder b(outer.getOpBuilder());
        if (FilledList list(loop, initial, b); list.match())
          list.rewrite();
      }
    };
    if (failed(
            rewriteOps(getOperation(), llvm::IsaPred<scf::WhileOp>, tensorize)))
      signalPassFailure();
  }
};

} // namespace
