// Recognises the groups of ops that `core.composite` names. The pass that forms
// a composite and its verifier use the same matchers, so a kind cannot lie.
//
// They follow the flow of data and not a fixed tree, since libraries spell one
// formula in many ways. A layer normalisation may be `(x - mean) / sqrt(v)` or
// `x * inv + (beta - mean * inv)`. Either is all that depends on the mean, up
// to the op at which those paths meet again.

#include "dv/Dialect/Composites.h"

#include "dv/Dialect/Rows.h"

#include <set>

using namespace mlir;
using namespace dv;
using namespace dv::core;

using Ops = SmallVector<Operation *>;

namespace {

/// Grows a group of ops through its users, in the order of their block.
class Growth {
public:
  explicit Growth(ArrayRef<Operation *> seeds) : block(seeds[0]->getBlock()) {
    users.insert(seeds.begin(), seeds.end());
  }

  /// Adds the earliest user, if `admits` does.
  bool advance(function_ref<bool(Operation *)> admits) {
    constexpr size_t kMaxOps = 64;
    if (users.empty() || ops.size() == kMaxOps || !admits(*users.begin()))
      return false;
    Operation *op = ops.emplace_back(users.extract(users.begin()).value());
    hasMerged = users.empty();
    for (Operation *user : op->getUsers())
      users.insert(block->findAncestorOpInBlock(*user));
    return true;
  }

  Ops ops;
  /// Whether only the last op's result is used outside the group.
  bool hasMerged = false;

private:
  struct IsEarlier {
    bool operator()(Operation *a, Operation *b) const {
      return a->isBeforeInBlock(b);
    }
  };

  Block *block;
  std::set<Operation *, IsEarlier> users;
};

} // namespace

static bool hasMap(ArrayRef<Operation *> ops, ScalarFn fn) {
  return llvm::any_of(ops, [&](Operation *op) { return isMap(op, fn); });
}

static bool isReduce(Operation *op, ScalarFn fn) {
  auto reduce = dyn_cast<core::ReduceOp>(op);
  return reduce && reduce.getFn() == fn;
}

/// `first`, a sum that depends on it, and the ops up to where their results
/// have been spread over the rows again.
static Ops matchTwoRowReductions(Operation *first) {
  Growth group(first);
  while (group.advance(
      llvm::IsaPred<MapOp, ReshapeOp, BroadcastOp, core::ReduceOp>)) {
    Ops reductions(
        llvm::make_filter_range(group.ops, llvm::IsaPred<core::ReduceOp>));
    if (reductions.size() > 2)
      break;
    if (reductions.size() == 2 && isReduce(reductions[1], ScalarFn::Add) &&
        group.hasMerged && isa<MapOp>(group.ops.back()) &&
        reducesOnlyRows(group.ops))
      return group.ops;
  }
  return {};
}

static Ops matchSoftmax(Operation *anchor) {
  if (!isReduce(anchor, ScalarFn::Max))
    return {};
  Ops ops = matchTwoRowReductions(anchor);
  Ops steps(llvm::make_filter_range(ops, llvm::IsaPred<MapOp, core::ReduceOp>));
  if (steps.size() != 5)
    return {};
  Operation *shift = steps[1], *exp = steps[2], *sum = steps[3],
            *divide = steps[4];
  auto takes = [](Operation *op, Value first) {
    return op->getOperand(0) == first;
  };
  bool isExact =
      isMap(shift, ScalarFn::Sub) && isMap(exp, ScalarFn::Exp) &&
      isMap(divide, ScalarFn::Div) && takes(shift, anchor->getOperand(0)) &&
      takes(exp, shift->getResult(0)) && takes(sum, exp->getResult(0)) &&
      takes(divide, exp->getResult(0));
  return isExact ? ops : Ops();
}

static Ops matchLayerNorm(Operation *anchor) {
  if (!isReduce(anchor, ScalarFn::Add))
    return {};
  Ops ops = matchTwoRowReductions(anchor);
  return hasMap(ops, ScalarFn::Sqrt) ? ops : Ops();
}

/// Whether `op` may stand between an attention's products and its softmax.
static bool adjustsScores(Operation *op) {
  return isa<MapOp, ReshapeOp, BroadcastOp, TransposeOp>(op);
}

/// The ops from a `core.dot` to `scores`, which only `user` may use.
static Ops traceScores(Value scores, Operation *user, int stepsLeft = 8) {
  Operation *op = scores.getDefiningOp();
  if (!op || op->getBlock() != user->getBlock() || !op->hasOneUse())
    return {};
  if (isa<DotOp>(op))
    return {op};
  if (stepsLeft == 0 || !adjustsScores(op))
    return {};
  for (Value operand : op->getOperands()) {
    if (Ops ops = traceScores(operand, op, stepsLeft - 1); !ops.empty()) {
      ops.push_back(op);
      return ops;
    }
  }
  return {};
}

static Ops matchAttention(Operation *anchor) {
  auto softmax = dyn_cast<CompositeOp>(anchor);
  if (!softmax || softmax.getKind() != CompositeKind::Softmax)
    return {};
  // Both of the decomposition's uses of the scores are one operand.
  Ops ops = traceScores(softmax.getOperand(0), softmax);
  if (ops.empty())
    return {};
  ops.push_back(softmax);
  while (ops.back()->hasOneUse()) {
    OpOperand &use = *ops.back()->use_begin();
    Operation *user = ops.emplace_back(use.getOwner());
    if (user->getBlock() != anchor->getBlock())
      break;
    if (isa<DotOp>(user) && use.getOperandNumber() == 0)
      return ops;
    if (!adjustsScores(user))
      break;
  }
  return {};
}

static Ops matchRecurrentCell(Operation *anchor) {
  constexpr size_t kFewestGates = 3;
  auto first = dyn_cast<SliceOp>(anchor);
  if (!first)
    return {};
  Ops gates;
  for (Operation *user : first.getInput().getUsers())
    if (isa<SliceOp>(user) && user->getBlock() == first->getBlock())
      gates.push_back(user);
  if (gates.size() < kFewestGates)
    return {};
  Growth group(gates);
  while (group.advance([&](Operation *op) {
    return isa<MapOp, BroadcastOp>(op) || llvm::is_contained(gates, op);
  })) {
  }
  bool isWhole =
      group.ops.front() == anchor &&
      llvm::count_if(group.ops, llvm::IsaPred<SliceOp>) == std::ssize(gates);
  return isWhole && hasMap(group.ops, ScalarFn::Tanh) ? group.ops : Ops();
}

Ops core::matchComposite(CompositeKind kind, Operation *anchor) {
  switch (kind) {
  case CompositeKind::Softmax: return matchSoftmax(anchor);
  case CompositeKind::LayerNorm: return matchLayerNorm(anchor);
  case CompositeKind::Attention: return matchAttention(anchor);
  case CompositeKind::RecurrentCell: return matchRecurrentCell(anchor);
  }
  llvm_unreachable("unknown composite");
}

LogicalResult CompositeOp::verifyRegions() {
  Block &body = *getBody();
  if (body.empty() || !isa<core::YieldOp>(body.back()) ||
      !llvm::equal(body.getArgumentTypes(), getOperandTypes()) ||
      !llvm::equal(body.back().getOperandTypes(), getResultTypes()))
    return emitOpError("needs a region that takes its operands' types and "
                       "yields its results'");
  Ops all(llvm::make_pointer_range(body.without_terminator()));
  if (llvm::none_of(all, [&](Operation *anchor) {
        return matchComposite(getKind(), anchor) == all;
      }))
    return emitOpError("does not have the structure of ")
           << stringifyEnum(getKind());
  return success();
}
