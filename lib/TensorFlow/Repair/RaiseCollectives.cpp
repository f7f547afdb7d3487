// --dv-recover-replicas: recognises what the replicas do together.
//
// TensorFlow spells a reduction as AddN over the replicas' values, and a merge
// call as nothing at all: the replicas' code stops, and later goes on.
//
//   %xs = dv.run { ... }                      dv.run {
//   %sum = "AddN"(%xs[0], %xs[1])       =>      ...
//   dv.run { f(%sum) }                          f(dv.all_reduce sum %x)
//                                             }

#include "Recovery.h"

#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace dv;
using graph::NodeOp;

/// The node that divides `sum` by `count`, if that is its only user.
static Operation *matchMean(Value sum, unsigned count) {
  auto divide = sum.hasOneUse() ? dyn_cast<NodeOp>(*sum.user_begin()) : nullptr;
  DenseFPElementsAttr divisor;
  if (!divide || divide.getKind() != "RealDiv" || divide.getOutputs())
    return nullptr;
  bool dividesByCount =
      matchPattern(divide.getOperand(1), m_Constant(&divisor)) &&
      divisor.getType().getRank() == 0 &&
      divisor.getSplatValue<APFloat>().isExactlyValue(count);
  if (!dividesByCount)
    return nullptr;
  return divide;
}

/// The last of `values`, if they are adjacent reads of a variable's components
/// in order.
static ReadOp matchComponentReads(ValueRange values) {
  ReadOp last;
  for (auto [k, value] : llvm::enumerate(values)) {
    auto read = value.getDefiningOp<ReadOp>();
    if (!read || read.getComponent() != k)
      return nullptr;
    if (last && (last->getNextNode() != read ||
                 last.getVariable() != read.getVariable()))
      return nullptr;
    last = read;
  }
  return last;
}

void dv::raiseAggregatingReads(ScopeOp scope) {
  SymbolTableCollection symbols;
  unsigned count = *scope.getReplicas();
  scope.walk([&](NodeOp sum) {
    if (sum.getKind() != "AddN" || sum.getOutputs() ||
        sum.getNumOperands() != count)
      return;
    ReadOp last = matchComponentReads(sum.getInputs());
    if (!last)
      return;
    auto variable = symbols.lookupNearestSymbolFrom<VariableOp>(
        sum, last.getVariableAttr());
    Operation *whole = nullptr;
    if (variable.getReadReduction() == Reduction::Sum)
      whole = sum;
    else if (variable.getReadReduction() == Reduction::Mean)
      whole = matchMean(sum.getResult(0), count);
    if (!whole)
      return;
    OpBuilder builder(last);
    replaceWithCast(builder, whole->getResult(0),
                    ReadOp::create(builder, sum.getLoc(), variable));
  });
}

/// The per-replica value of which `values` are the parts in order, or null.
static Value matchParts(ValueRange values, unsigned count) {
  if (values.size() != count)
    return nullptr;
  Value whole;
  for (auto [k, value] : llvm::enumerate(values)) {
    auto part = value.getDefiningOp<ComponentOp>();
    if (!part || part.getReplica() != k || (whole && part.getValue() != whole))
      return nullptr;
    whole = part.getValue();
  }
  return whole;
}

/// Makes an op that takes all the parts of a per-replica value take the value.
static void raiseUseOfParts(Operation *op, unsigned count) {
  if (isa<DistributeOp>(op)) {
    Value whole = matchParts(op->getOperands(), count);
    // A reduction's type may be less exact than its operand's.
    if (whole &&
        (whole.getType() == op->getResult(0).getType() ||
         llvm::all_of(op->getUsers(), llvm::IsaPred<ReduceOp, GatherOp>)))
      op->getResult(0).replaceAllUsesWith(whole);
    return;
  }
  auto node = dyn_cast<NodeOp>(op);
  if (!node || node.getOutputs())
    return;
  OpBuilder builder(op);
  Value raised;
  if (node.getKind() == "AddN" && !isHostOnly(op->getResult(0).getType())) {
    if (Value whole = matchParts(op->getOperands(), count))
      raised =
          ReduceOp::create(builder, op->getLoc(), op->getResult(0).getType(),
                           Reduction::Sum, whole, nullptr);
  } else if (node.getKind() == "ConcatV2") {
    Value whole = matchParts(op->getOperands().drop_back(), count);
    int64_t axis = matchInteger(op->getOperands().back()).value_or(-1);
    if (whole && axis >= 0)
      raised = GatherOp::create(builder, op->getLoc(),
                                op->getResult(0).getType(), whole, axis);
  }
  if (raised)
    op->getResult(0).replaceAllUsesWith(raised);
}

static void eraseUnusedIn(Block &block) {
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block)))
    if (isOpTriviallyDead(&op))
      op.erase();
}

namespace {

/// Two runs, and the ops between them, as one run whose replicas meet.
class RunJoiner {
public:
  RunJoiner(RunOp first, RunOp second)
      : first(first), second(second), builder(&first.getBody()->back()) {
    for (Operation *op = first->getNextNode(); op != second;
         op = op->getNextNode())
      between.insert(op);
  }

  /// The replicas of the second must go on from the first, and nothing later
  /// may need what lies between.
  bool canJoin() const {
    bool continues = llvm::any_of(second->getOperands(), [&](Value operand) {
      return operand.getDefiningOp() == first ||
             llvm::is_contained(first->getOperands(), operand);
    });
    for (Operation *op : between) {
      continues |= isCollectiveForSecond(op);
      for (Operation *user : op->getUsers())
        if (!second->isAncestor(user) && !isBetween(user))
          return false;
    }
    return continues;
  }

  RunOp join() {
    for (Operation *op : llvm::to_vector(between))
      if (isCollectiveForSecond(op))
        moveCollectiveIn(op);
    if (!between.empty())
      makeMergeCall();
    return concatenate();
  }

private:
  bool isBetween(Operation *op) const {
    return between.contains(first->getBlock()->findAncestorOpInBlock(*op));
  }

  bool isCollectiveForSecond(Operation *op) const {
    return isa<ReduceOp, GatherOp>(op) &&
           op->getOperand(0).getDefiningOp() == first &&
           llvm::all_of(op->getUsers(), [&](Operation *user) {
             return second->isProperAncestor(user);
           });
  }

  /// What each replica has of a result of the first run.
  Value getOwn(Value result) {
    return first.getBody()->back().getOperand(
        cast<OpResult>(result).getResultNumber());
  }

  void moveCollectiveIn(Operation *op) {
    Value own = getOwn(op->getOperand(0));
    Type type = op->getResult(0).getType();
    if (auto reduce = dyn_cast<ReduceOp>(op))
      op->replaceAllUsesWith(AllReduceOp::create(builder, op->getLoc(), type,
                                                 reduce.getReduction(), own,
                                                 reduce.getAxisAttr()));
    else
      op->replaceAllUsesWith(AllGatherOp::create(
          builder, op->getLoc(), type, own, cast<GatherOp>(op).getAxisAttr()));
    between.remove(op);
    op->erase();
  }

  void makeMergeCall() {
    auto isUsedBetween = [&](OpOperand &use) {
      return isBetween(use.getOwner());
    };
    auto isUsedBySecond = [&](OpOperand &use) {
      return second->isAncestor(use.getOwner());
    };
    Location loc = between.front()->getLoc();
    auto body = std::make_unique<Block>();
    Values operands;
    for (Value result : first.getResults())
      if (llvm::any_of(result.getUses(), isUsedBetween)) {
        operands.push_back(getOwn(result));
        result.replaceUsesWithIf(body->addArgument(result.getType(), loc),
                                 isUsedBetween);
      }
    Values yielded;
    SmallVector<Type> types;
    for (Operation *op : between) {
      for (Value result : op->getResults())
        if (llvm::any_of(result.getUses(), isUsedBySecond)) {
          yielded.push_back(result);
          types.push_back(getComponentType(result.getType()));
        }
      op->moveBefore(body.get(), body->end());
    }
    auto merge = MergeCallOp::create(builder, loc, types, operands);
    for (auto [value, result] : llvm::zip(yielded, merge.getResults()))
      value.replaceUsesWithIf(result, isUsedBySecond);
    OpBuilder inside = builder;
    inside.setInsertionPointToEnd(body.get());
    YieldOp::create(inside, loc, yielded);
    merge.getRegion().push_back(body.release());
  }

  RunOp concatenate() {
    Block *body = first.getBody();
    Values operands(first.getInputs());
    for (auto [argument, input] :
         llvm::zip(second.getBody()->getArguments(), second.getInputs())) {
      if (input.getDefiningOp() == first) {
        argument.replaceAllUsesWith(getOwn(input));
      } else if (input.getParentBlock() == body) {
        argument.replaceAllUsesWith(input);
      } else if (auto *same = llvm::find(operands, input);
                 same != operands.end()) {
        argument.replaceAllUsesWith(body->getArgument(same - operands.begin()));
      } else {
        operands.push_back(input);
        argument.replaceAllUsesWith(
            body->addArgument(argument.getType(), argument.getLoc()));
      }
    }
    second->setOperands({});
    Values results, yielded;
    for (Value result : first.getResults())
      if (!result.use_empty()) {
        results.push_back(result);
        yielded.push_back(getOwn(result));
      }
    llvm::append_range(results, second.getResults());
    body->back().erase();
    body->getOperations().splice(body->end(),
                                 second.getBody()->getOperations());
    body->back().insertOperands(0, yielded);

    builder.setInsertionPoint(second);
    auto joined = RunOp::create(builder, first.getLoc(),
                                ValueRange(results).getTypes(), operands);
    joined.getRegion().takeBody(first.getRegion());
    for (auto [old, result] : llvm::zip(results, joined.getResults()))
      old.replaceAllUsesWith(result);
    second.erase();
    first.erase();
    return joined;
  }

  RunOp first, second;
  OpBuilder builder;
  SetVector<Operation *> between;
};

} // namespace

static void joinRuns(Block &block) {
  RunOp previous;
  for (RunOp run : llvm::to_vector(block.getOps<RunOp>())) {
    if (previous)
      if (RunJoiner joiner(previous, run); joiner.canJoin())
        run = joiner.join();
    previous = run;
  }
}

void dv::raiseCollectives(ScopeOp scope) {
  unsigned count = *scope.getReplicas();
  SmallVector<Block *> blocks;
  scope.walk([&](Block *block) {
    if (getEnclosingContext(&block->back()) == Context::CrossReplica)
      blocks.push_back(block);
  });
  for (Block *block : blocks)
    for (Operation &op : *block)
      raiseUseOfParts(&op, count);
  // Inner blocks come first, so none is visited after its op has been erased.
  for (Block *block : blocks) {
    eraseUnusedIn(*block);
    for (ReduceOp reduce : block->getOps<ReduceOp>())
      if (Operation *mean = matchMean(reduce, count)) {
        reduce.setReduction(Reduction::Mean);
        OpBuilder builder(mean);
        replaceWithCast(builder, mean->getResult(0), reduce);
      }
    eraseUnusedIn(*block);
    joinRuns(*block);
  }
}
