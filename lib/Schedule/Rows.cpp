// Follows a kernel's rows back through its ops.

#include "Rows.h"

#include "dv/Core/Rewrite.h"

using namespace mlir;
using namespace dv;

static ArrayRef<int64_t> getShape(Value tensor) {
  return cast<ShapedType>(tensor.getType()).getShape();
}

/// An extent as a constant or as the value that holds it; null if unknown.
static OpFoldResult getExtent(Value tensor, size_t axis) {
  ArrayRef<int64_t> shape = getShape(tensor);
  if (ShapedType::isStatic(shape[axis]))
    return Builder(tensor.getContext()).getIndexAttr(shape[axis]);
  Operation *op = tensor.getDefiningOp();
  if (!op || !op->hasTrait<core::HasExtents>())
    return nullptr;
  return core::getExtents(
      op)[llvm::count(shape.take_front(axis), ShapedType::kDynamic)];
}

static bool areEqual(OpFoldResult a, OpFoldResult b) { return a && a == b; }

/// Whether the op repeats each element of its input along one row.
static bool spreadsAlongRows(core::BroadcastOp op, int64_t width) {
  ArrayRef<int64_t> from = getShape(op.getInput()), to = getShape(op);
  size_t added = to.size() - from.size(), split = to.size();
  if (ShapedType::isDynamic(width))
    --split;
  else
    for (int64_t count = 1; count != width; count *= to[--split])
      if (split == 0 || to[split - 1] <= 0)
        return false;
  for (size_t axis = 0; axis < to.size(); ++axis) {
    bool isOne = axis < added || from[axis - added] == 1;
    bool fits = axis >= split ? isOne
                : isOne       ? to[axis] == 1
                              : areEqual(getExtent(op.getInput(), axis - added),
                                         getExtent(op, axis));
    if (!fits)
      return false;
  }
  return true;
}

/// The width of its input, if a reduction combines neighbours in memory.
static RowWidth getReducedWidth(core::ReduceOp op) {
  ArrayRef<int64_t> shape = getShape(op.getInput());
  if (op.getAxes().size() == 1 && op.getAxes()[0] + 1 == std::ssize(shape))
    return shape.back();
  int64_t width = 1;
  for (auto [axis, extent] : llvm::enumerate(shape)) {
    bool isReduced = llvm::is_contained(op.getAxes(), axis);
    if (isReduced ? extent <= 0 : width != 1 && extent != 1)
      return std::nullopt;
    width *= isReduced ? extent : 1;
  }
  return width;
}

RowWidth dv::getResultRowWidth(Value result) {
  ArrayRef<int64_t> shape = getShape(result);
  // A row of one element would look like the result of a reduction.
  return shape.empty() || shape.back() == 1 ? RowWidth() : shape.back();
}

RowWidth dv::followRows(OpOperand &operand, RowWidth width) {
  Operation *user = operand.getOwner();
  if (!width || isa<core::MapOp>(user))
    return width;
  Value from = operand.get(), to = user->getResult(0);
  if (isa<core::ReshapeOp>(user)) {
    size_t rank = getShape(from).size();
    bool keepsRows =
        ShapedType::isStatic(*width) ||
        (rank > 0 && areEqual(getExtent(from, rank - 1),
                              getExtent(to, getShape(to).size() - 1)));
    return keepsRows ? width : std::nullopt;
  }
  if (auto broadcast = dyn_cast<core::BroadcastOp>(user))
    return spreadsAlongRows(broadcast, *width) ? RowWidth(1) : std::nullopt;
  auto reduce = dyn_cast<core::ReduceOp>(user);
  return reduce && width == 1 && operand.getOperandNumber() == 0
             ? getReducedWidth(reduce)
             : std::nullopt;
}
