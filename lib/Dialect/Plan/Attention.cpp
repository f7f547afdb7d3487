// Recognises an attention that one kernel can compute. That is narrower
// than the composite: float32, heads of a modest static width, and views that
// keep queries and keys as the last two axes.

#include "dv/Dialect/Attention.h"

#include "dv/Dialect/Composites.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace dv;
using plan::Attention;

static bool isFloat32Dot(Operation *op) {
  return isa_and_present<core::DotOp>(op) &&
         llvm::all_of(std::array<Value, 3>{op->getOperand(0), op->getOperand(1),
                                           op->getResult(0)},
                      [](Value x) { return getElementTypeOrSelf(x).isF32(); });
}

static bool keepsMatrixExtents(Operation *op) {
  Value from = op->getOperand(0), to = op->getResult(0);
  size_t fromRank = core::getShape(from).size(),
         toRank = core::getShape(to).size();
  if (fromRank < 2 || toRank < 2)
    return false;
  return llvm::all_of(std::array{1U, 2U}, [&](unsigned back) {
    OpFoldResult extent = core::getExtent(from, fromRank - back);
    return extent && extent == core::getExtent(to, toRank - back);
  });
}

static bool keepsMatrixAxesLast(Operation *op) {
  if (auto transpose = dyn_cast<core::TransposeOp>(op)) {
    ArrayRef<int64_t> order = transpose.getPermutation();
    return order.size() >= 2 &&
           llvm::all_of(order.take_back(2), [&](int64_t axis) {
             return axis + 2 >= std::ssize(order);
           });
  }
  if (isa<core::ReshapeOp>(op))
    return keepsMatrixExtents(op);
  return isa<core::MapOp, core::BroadcastOp>(op) && core::getFault(op).empty();
}

/// Finds the first product from `op` back, and notes the ops on the way.
static bool traceToProduct(Operation *op, Attention &found, int stepsLeft) {
  if (isFloat32Dot(op)) {
    found.scoreProduct = cast<core::DotOp>(op);
    return true;
  }
  if (stepsLeft == 0 || !keepsMatrixAxesLast(op))
    return false;
  for (Value operand : op->getOperands()) {
    Operation *source = operand.getDefiningOp();
    if (source && source->getBlock() == op->getBlock() && source->hasOneUse() &&
        traceToProduct(source, found, stepsLeft - 1)) {
      found.beforeSoftmax.push_back(op);
      return true;
    }
  }
  return false;
}

/// Finds the softmax over the last axis that ends in `last`.
static bool findSoftmax(Operation *last, Attention &found) {
  using enum core::ScalarFn;
  Operation *op = last;
  for (core::ScalarFn fn : {Div, Exp, Sub}) {
    if (!op || !core::isMap(op, fn))
      return false;
    found.scores = op->getOperand(0);
    op = found.scores.getDefiningOp();
  }
  if (!op || op->getBlock() != last->getBlock())
    return false;
  for (Operation *user : op->getUsers())
    if (found.softmax.empty())
      found.softmax = core::matchComposite(core::CompositeKind::Softmax, user);
  int64_t lastAxis = std::ssize(core::getShape(found.scores)) - 1;
  auto isOwn = [&](Operation *user) {
    return llvm::is_contained(found.softmax, user);
  };
  auto keepsToLastAxis = [&](Operation *member) {
    auto reduce = dyn_cast<core::ReduceOp>(member);
    return !reduce || reduce.getAxes() == ArrayRef(lastAxis);
  };
  return !found.softmax.empty() && found.softmax.back() == last &&
         llvm::all_of(op->getUsers(), isOwn) &&
         llvm::all_of(found.softmax, keepsToLastAxis);
}

Attention plan::matchAttention(Operation *op) {
  // A wider head does not fit in registers. With fewer queries, as in decoding,
  // most of each warp's rows would be idle.
  constexpr int64_t kWidestHead = 128, kFewestQueries = 4;
  constexpr int kMaxSteps = 12;
  if (!isFloat32Dot(op))
    return {};
  Attention found;
  Operation *weights = op->getOperand(0).getDefiningOp();
  auto isPrivate = [&](Operation *source) {
    return source && source->getBlock() == op->getBlock() &&
           source->hasOneUse();
  };
  while (isPrivate(weights) &&
         isa<core::ReshapeOp, core::BroadcastOp>(weights) &&
         keepsMatrixExtents(weights)) {
    found.afterSoftmax.insert(found.afterSoftmax.begin(), weights);
    weights = weights->getOperand(0).getDefiningOp();
  }
  if (!isPrivate(weights) || !findSoftmax(weights, found) ||
      !traceToProduct(found.scores.getDefiningOp(), found, kMaxSteps))
    return {};
  found.valueProduct = cast<core::DotOp>(op);
  auto fits = [](int64_t width) { return width > 0 && width <= kWidestHead; };
  int64_t queries = core::getShape(op->getResult(0)).drop_back().back();
  bool isWorthIt =
      fits(found.getKeyWidth()) && fits(found.getValueWidth()) &&
      (ShapedType::isDynamic(queries) || queries >= kFewestQueries);
  return isWorthIt ? found : Attention();
}

bool plan::mayFollowAttention(Operation *op) {
  return isa<core::TransposeOp, core::ReshapeOp>(op) ||
         core::isMap(op, core::ScalarFn::Cast);
}

bool Attention::hasTransposedScores() const {
  auto swaps = [](Operation *op) {
    auto transpose = dyn_cast<core::TransposeOp>(op);
    return transpose && core::movesLastAxis(transpose);
  };
  return llvm::count_if(beforeSoftmax, swaps) % 2 == 1;
}

bool Attention::suitsCpu() const {
  return !hasTransposedScores() && core::readsPanels(scoreProduct) &&
         core::readsPanels(valueProduct);
}

int64_t Attention::getKeyWidth() const {
  return core::getShape(scoreProduct->getOperand(0)).back();
}

int64_t Attention::getValueWidth() const {
  return core::getShape(valueProduct->getResult(0)).back();
}

SmallVector<Operation *> Attention::getOps() const {
  SmallVector<Operation *> ops = {scoreProduct};
  llvm::append_range(ops, llvm::concat<Operation *const>(beforeSoftmax, softmax,
                                                         afterSoftmax));
  ops.push_back(valueProduct);
  return ops;
}
