// The core dialect: the few tensor ops that every target implements.

#include "dv/Dialect/Core.h"

#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace dv;
using namespace dv::core;

#include "dv/Dialect/CoreDialect.cpp.inc"
#include "dv/Dialect/CoreEnums.cpp.inc"
#include "dv/Dialect/CoreInterfaces.cpp.inc"
#define GET_OP_CLASSES
#include "dv/Dialect/CoreOps.cpp.inc"

void CoreDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "dv/Dialect/CoreOps.cpp.inc"
      >();
}

OpFoldResult core::getExtent(Value tensor, size_t axis) {
  auto type = cast<RankedTensorType>(tensor.getType());
  if (!type.isDynamicDim(axis))
    return Builder(tensor.getContext()).getIndexAttr(type.getDimSize(axis));
  auto op = tensor.getDefiningOp<TensorOpInterface>();
  return op ? op.getExtents()[type.getDynamicDimIndex(axis)] : Value();
}

static bool dividesIntegers(std::optional<ScalarFn> fn, Value result) {
  return (fn == ScalarFn::Div || fn == ScalarFn::Rem) &&
         getElementTypeOrSelf(result).isInteger();
}

StringRef MapOp::getFault() {
  if (dividesIntegers(getFn(), getResult()))
    return "integer division by zero";
  if (getFn() == ScalarFn::Pow &&
      getType().getElementType().isSignlessInteger())
    return "an integer cannot be raised to a negative power";
  return {};
}

StringRef core::GatherOp::getFault() { return "an index is out of range"; }

StringRef core::ScatterOp::getFault() {
  if (dividesIntegers(getFn(), getResult()))
    return "an index is out of range, or a divisor is zero";
  return (*this)->hasAttr(kInBoundsAttr) ? "" : "an index is out of range";
}

StringRef core::getFault(Operation *op) {
  auto tensorOp = dyn_cast<TensorOpInterface>(op);
  return tensorOp ? tensorOp.getFault() : StringRef();
}

SmallVector<int64_t> core::ReduceOp::getReducedShape() {
  return llvm::map_to_vector(
      getAxes(), [&](int64_t axis) { return getShape(getInput())[axis]; });
}

SmallVector<int64_t> DotOp::getReducedShape() {
  return {getShape(getLhs()).back()};
}

SmallVector<int64_t> ConvOp::getReducedShape() {
  return llvm::to_vector(getShape(getFilter()).drop_back());
}

SmallVector<int64_t> PoolOp::getReducedShape() {
  return llvm::to_vector(getWindow());
}

bool core::isMap(Operation *op, ScalarFn fn) {
  auto map = dyn_cast_if_present<MapOp>(op);
  return map && map.getFn() == fn;
}

bool core::UnpanelOp::isInterleaved() {
  return getInput().getType().getRank() == getType().getRank() + 2;
}

int64_t core::UnpanelOp::getWidth() {
  return getShape(getInput()).drop_back(isInterleaved() ? 1 : 0).back();
}

int64_t core::UnpanelOp::getInterleave() {
  return isInterleaved() ? getShape(getInput()).back() : 1;
}

core::UnpanelOp core::getPanels(Operation *op) {
  return op->getOperand(1).getDefiningOp<UnpanelOp>();
}

bool core::readsPanels(Operation *op) {
  return op->hasTrait<Contraction>() &&
         op->getOperand(1).getDefiningOp<UnpanelOp>();
}

bool core::mayPad(WindowOpInterface op, size_t axis) {
  size_t spatial = axis - 1;
  int64_t input = getShape(op->getOperand(0))[axis];
  int64_t output = getShape(op->getResult(0))[axis];
  int64_t taps = cast<ReductionOpInterface>(*op).getReducedShape()[spatial];
  if (ShapedType::isDynamicShape({input, output, taps}) ||
      !matchPattern(op.getLows()[spatial], m_Zero()))
    return true;
  int64_t lastRead = (output - 1) * op.getStrides()[spatial] +
                     (taps - 1) * op.getDilation(spatial);
  return lastRead >= input;
}

bool core::movesLastAxis(TransposeOp op) {
  ArrayRef<int64_t> order = op.getPermutation();
  return !order.empty() && order.back() + 1 != std::ssize(order);
}

bool core::swapsMatrixAxes(TransposeOp op) {
  return movesLastAxis(op) &&
         llvm::equal(op.getPermutation().drop_back(2),
                     llvm::seq<int64_t>(op.getType().getRank() - 2));
}

bool core::keepsFew(SortOp op) {
  int64_t kept = op.getType().getShape().back();
  return ShapedType::isStatic(kept) && kept <= kMaxPartialSort;
}
