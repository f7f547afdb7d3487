// The core dialect: the few tensor ops that every target implements.

#include "dv/Dialect/Core.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace dv::core;

#include "dv/Dialect/CoreDialect.cpp.inc"
#include "dv/Dialect/CoreEnums.cpp.inc"
#define GET_OP_CLASSES
#include "dv/Dialect/CoreOps.cpp.inc"

void CoreDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "dv/Dialect/CoreOps.cpp.inc"
      >();
}

OperandRange dv::core::getExtents(Operation *op) {
  auto type = cast<RankedTensorType>(op->getResult(0).getType());
  return op->getOperands().take_back(type.getNumDynamicDims());
}

StringRef dv::core::getFault(Operation *op) {
  auto divides = [&](std::optional<ScalarFn> fn) {
    return (fn == ScalarFn::Div || fn == ScalarFn::Rem) &&
           getElementTypeOrSelf(op->getResult(0)).isInteger();
  };
  if (auto scatter = dyn_cast<ScatterOp>(op);
      scatter && divides(scatter.getFn()))
    return "an index is out of range, or a divisor is zero";
  if (isa<GatherOp, ScatterOp>(op))
    return "an index is out of range";
  auto map = dyn_cast<MapOp>(op);
  if (map && divides(map.getFn()))
    return "integer division by zero";
  if (map && map.getFn() == ScalarFn::Pow &&
      map.getType().getElementType().isSignlessInteger())
    return "an integer cannot be raised to a negative power";
  return {};
}

bool dv::core::movesLastAxis(TransposeOp op) {
  ArrayRef<int64_t> order = op.getPermutation();
  return !order.empty() && order.back() + 1 != std::ssize(order);
}

bool dv::core::keepsFew(SortOp op) {
  int64_t kept = op.getType().getShape().back();
  return ShapedType::isStatic(kept) && kept <= kMaxPartialSort;
}

bool dv::core::isReduction(Operation *op) {
  return isa<ReduceOp, DotOp, ConvOp, PoolOp>(op);
}

SmallVector<int64_t> dv::core::getReducedShape(Operation *op) {
  if (auto reduce = dyn_cast<ReduceOp>(op))
    return llvm::map_to_vector(reduce.getAxes(), [&](int64_t axis) {
      return reduce.getInput().getType().getDimSize(axis);
    });
  if (auto dot = dyn_cast<DotOp>(op))
    return {dot.getLhs().getType().getShape().back()};
  if (auto conv = dyn_cast<ConvOp>(op))
    return llvm::to_vector(conv.getFilter().getType().getShape().drop_back());
  if (auto pool = dyn_cast<PoolOp>(op))
    return llvm::to_vector(pool.getWindow());
  return {};
}

bool dv::core::readsPanels(Operation *op) {
  return isa<DotOp, ConvOp>(op) && op->getOperand(1).getDefiningOp<UnpanelOp>();
}

bool dv::core::mayPad(Operation *op, size_t axis) {
  auto conv = dyn_cast<ConvOp>(op);
  auto pool = dyn_cast<PoolOp>(op);
  int64_t from = cast<ShapedType>(op->getOperand(0).getType()).getDimSize(axis);
  int64_t to = cast<ShapedType>(op->getResult(0).getType()).getDimSize(axis);
  size_t i = axis - 1;
  int64_t size = getReducedShape(op)[i];
  if (ShapedType::isDynamicShape({from, to, size}) ||
      !matchPattern((conv ? conv.getLows() : pool.getLows())[i], m_Zero()))
    return true;
  int64_t stride = (conv ? conv.getStrides() : pool.getStrides())[i];
  return (to - 1) * stride + (size - 1) * (conv ? conv.getDilations()[i] : 1) >=
         from;
}

unsigned dv::core::getArity(ScalarFn fn) {
  return fn == ScalarFn::Select ? 3 : fn >= ScalarFn::Add ? 2 : 1;
}

bool dv::core::isComparison(ScalarFn fn) {
  return fn >= ScalarFn::Eq && fn <= ScalarFn::Le;
}

static LogicalResult expect(Operation *op, bool holds, const Twine &rule) {
  return holds ? success() : op->emitOpError(rule);
}

static int64_t getRank(Value value) {
  return cast<RankedTensorType>(value.getType()).getRank();
}

/// Checks that `inputs` have the result's rank and element type.
static LogicalResult expectLikeResult(Operation *op, ValueRange inputs) {
  Value result = op->getResult(0);
  bool alike = llvm::all_of(inputs, [&](Value input) {
    return getRank(input) == getRank(result) &&
           getElementTypeOrSelf(input) == getElementTypeOrSelf(result);
  });
  return expect(op, alike, "needs operands of the result's rank and type");
}

/// Checks that each of `counts` is the result's rank less `unlisted`.
static LogicalResult expectPerAxis(Operation *op, ArrayRef<size_t> counts,
                                   int64_t unlisted = 0) {
  int64_t axes = getRank(op->getResult(0)) - unlisted;
  return expect(op, llvm::count(counts, axes) == std::ssize(counts),
                "needs one start, step or size for each axis");
}

static LogicalResult expectAxis(Operation *op, Value tensor, uint64_t axis) {
  return expect(op, std::cmp_less(axis, getRank(tensor)), "has no such axis");
}

static LogicalResult all(std::initializer_list<LogicalResult> results) {
  return success(llvm::all_of(results, succeeded));
}

LogicalResult PackOp::verify() {
  return expect(
      *this,
      getType().hasStaticShape() &&
          std::cmp_equal(getType().getNumElements(), getElements().size()),
      "needs one operand for each element");
}

LogicalResult IotaOp::verify() {
  return expect(*this, getType().getRank() == 1, "gives a vector");
}

LogicalResult MapOp::verify() {
  if (getInputs().size() != getArity(getFn()))
    return emitOpError("takes ") << getArity(getFn()) << " operands";
  SmallVector<Type> types(getInputs().getTypes());
  types.push_back(getType());
  return expect(*this, succeeded(verifyCompatibleShapes(types)),
                "needs operands of the result's shape; broadcast them first");
}

LogicalResult BroadcastOp::verify() {
  return expect(*this, getRank(getInput()) <= getType().getRank(),
                "cannot drop axes");
}

LogicalResult ReshapeOp::verify() {
  RankedTensorType from = getInput().getType(), to = getType();
  return expect(*this,
                !from.hasStaticShape() || !to.hasStaticShape() ||
                    from.getNumElements() == to.getNumElements(),
                "cannot change the number of elements");
}

LogicalResult TransposeOp::verify() {
  return all({expectLikeResult(*this, getInput()),
              expectPerAxis(*this, getPermutation().size()),
              expect(*this, isPermutationVector(getPermutation()),
                     "needs a permutation")});
}

LogicalResult SliceOp::verify() {
  return all({expectLikeResult(*this, getInput()),
              expectPerAxis(*this, {getStarts().size(), getSteps().size()})});
}

LogicalResult UpdateSliceOp::verify() {
  return all({expectLikeResult(*this, {getInput(), getUpdate()}),
              expectPerAxis(*this, {getStarts().size(), getSteps().size()})});
}

LogicalResult PadOp::verify() {
  return all({expectLikeResult(*this, getInput()),
              expectPerAxis(*this, getLows().size())});
}

LogicalResult ConcatOp::verify() {
  return all({expectLikeResult(*this, getInputs()),
              expectAxis(*this, getResult(), getAxis())});
}

LogicalResult UnpanelOp::verify() {
  RankedTensorType panels = getInput().getType();
  return all({expectAxis(*this, getResult(), getAxis()),
              expect(*this,
                     panels.getRank() == getType().getRank() + 1 &&
                         panels.getShape().back() > 0,
                     "needs an axis of panels, and a static width")});
}

LogicalResult GatherOp::verify() {
  auto batchRank = static_cast<int64_t>(getBatchRank());
  return all(
      {expectAxis(*this, getInput(), getAxis()),
       expect(*this,
              getBatchRank() <= getAxis() &&
                  getType().getRank() == getRank(getInput()) - 1 +
                                             getRank(getIndices()) - batchRank,
              "puts the axes of the indices in place of its axis")});
}

LogicalResult ScatterOp::verify() {
  return all({expectLikeResult(*this, getInput()),
              expect(*this,
                     getRank(getUpdates()) ==
                         getRank(getIndices()) + getRank(getInput()) - 1,
                     "needs one row of updates for each index")});
}

LogicalResult SortOp::verify() {
  return expect(*this,
                getRank(getInput()) == getType().getRank() &&
                    getType().getRank() > 0 &&
                    getType().getElementType().isInteger(),
                "gives positions along its input's last axis");
}

LogicalResult ReduceOp::verify() {
  ArrayRef<int64_t> axes = getAxes();
  bool valid =
      std::ranges::adjacent_find(axes, std::greater_equal()) == axes.end() &&
      (axes.empty() ||
       (axes.front() >= 0 && axes.back() < getRank(getInput())));
  return expect(*this,
                valid && getRank(getInput()) ==
                             getType().getRank() + std::ssize(axes),
                "needs ascending axes, which its result drops");
}

LogicalResult ScanOp::verify() {
  return all({expectLikeResult(*this, getInput()),
              expectAxis(*this, getResult(), getAxis())});
}

LogicalResult DotOp::verify() {
  return all({expectLikeResult(*this, {getLhs(), getRhs()}),
              expect(*this, getType().getRank() >= 2, "needs matrices")});
}

LogicalResult ConvOp::verify() {
  return all(
      {expectLikeResult(*this, {getInput(), getFilter()}),
       expectPerAxis(
           *this,
           {getLows().size(), getStrides().size(), getDilations().size()}, 2),
       expect(*this, getGroupsAttr().getInt() > 0, "needs a group")});
}

LogicalResult PoolOp::verify() {
  return all(
      {expectLikeResult(*this, getInput()),
       expectPerAxis(
           *this, {getLows().size(), getStrides().size(), getWindow().size()},
           2)});
}
