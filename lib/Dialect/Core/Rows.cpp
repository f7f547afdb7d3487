// Follows a kernel's rows back through its ops. In
//
//   %sum  = core.reduce add %x axes [1] : tensor<8x64xf32> -> tensor<8xf32>
//   %each = core.reshape %sum           : -> tensor<8x1xf32>
//   %wide = core.broadcast %each        : -> tensor<8x64xf32>
//   %y    = core.map div %x, %wide
//
// a row of %y needs 64 elements of %wide, 1 of %each and of %sum, and 64 of %x.
// No row needs another's, so one loop over the rows can do all four ops.

#include "dv/Dialect/Rows.h"

using namespace mlir;
using namespace dv;
using namespace dv::core;

static bool areEqual(OpFoldResult a, OpFoldResult b) { return a && a == b; }

/// Whether the op repeats each element of its input along one row.
static bool spreadsAlongRows(core::BroadcastOp op, int64_t width) {
  ArrayRef<int64_t> from = getShape(op.getInput()), to = getShape(op);
  size_t added = to.size() - from.size(), split = to.size();
  // The axes from `split` on make up one row.
  if (ShapedType::isDynamic(width)) {
    --split;
  } else {
    for (int64_t count = 1; count != width; count *= to[--split])
      if (split == 0 || to[split - 1] <= 0)
        return false;
  }
  for (size_t axis = 0; axis < to.size(); ++axis) {
    bool isOne = axis < added || from[axis - added] == 1;
    if (axis >= split) {
      if (!isOne)
        return false;
      continue;
    }
    bool isKept = isOne ? to[axis] == 1
                        : areEqual(getExtent(op.getInput(), axis - added),
                                   getExtent(op, axis));
    if (!isKept)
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
    if (llvm::is_contained(op.getAxes(), axis)) {
      bool isDynamicOrEmpty = extent <= 0;
      if (isDynamicOrEmpty)
        return std::nullopt;
      width *= extent;
      continue;
    }
    bool keptAxisFollowsReduced = width != 1 && extent != 1;
    if (keptAxisFollowsReduced)
      return std::nullopt;
  }
  return width;
}

RowWidth core::getResultRowWidth(Value result) {
  ArrayRef<int64_t> shape = getShape(result);
  // A row of one element would look like the result of a reduction.
  return shape.empty() || shape.back() == 1 ? RowWidth() : shape.back();
}

RowWidth core::followRows(OpOperand &operand, RowWidth width) {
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

bool core::reducesOnlyRows(ArrayRef<Operation *> ops) {
  DenseMap<Value, RowWidth> widths;
  for (Operation *op : llvm::reverse(ops)) {
    // What no later op reads is one of the kernel's results.
    Value result = op->getResult(0);
    RowWidth width =
        widths.try_emplace(result, getResultRowWidth(result)).first->second;
    if (isa<ReductionOpInterface>(op) &&
        !followRows(op->getOpOperand(0), width))
      return false;
    for (OpOperand &operand : op->getOpOperands()) {
      if (operand.get().getType().isIndex())
        continue;
      RowWidth needed = followRows(operand, width);
      RowWidth &known = widths.try_emplace(operand.get(), needed).first->second;
      if (known != needed)
        known.reset();
    }
  }
  return true;
}
