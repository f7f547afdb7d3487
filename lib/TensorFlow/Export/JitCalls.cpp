// Rebuilds the calls of `jit_compile` functions, which the import inlined.
//
// The ops of one call have the same number. Each sequence of them becomes a
// region, which is then written as such a function again:
//
//   %a = "Exp"(%x) {dv.jit_compile = 1}        %b = scf.execute_region {
//   %b = "Neg"(%a) {dv.jit_compile = 1}   =>     %a = "Exp"(%x)
//                                                scf.yield "Neg"(%a)
//                                              }

#include "JitCalls.h"

#include "dv/Dialect/Graph.h"
#include "dv/Dialect/Origin.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace dv;

using Ops = SmallVector<Operation *>;

/// The last op of the block that uses a list which `op` gives, or null.
static Operation *findLastUserOfLists(Operation *op) {
  Operation *last = nullptr;
  for (Value result : op->getResults()) {
    if (!isa<VariantType>(getElementTypeOrSelf(result)))
      continue;
    for (Operation *user : result.getUsers()) {
      user = op->getBlock()->findAncestorOpInBlock(*user);
      if (!last || last->isBeforeInBlock(user))
        last = user;
    }
  }
  return last;
}

/// The ops of the call that starts at `first`. An op that a pass has added
/// among them has no number. It ends the call, unless a list is still in use,
/// since a list cannot pass between XLA and TensorFlow.
static Ops findCallOps(Operation *first) {
  Attribute call = first->getAttr(kJitCompileAttr);
  Ops ops;
  size_t length = 0;
  Operation *listEnd = first;
  for (Operation *op = first; !op->hasTrait<OpTrait::IsTerminator>();
       op = op->getNextNode()) {
    if (isa<ConstantOp, HandleOp>(op))
      continue;
    bool belongs =
        op->getAttr(kJitCompileAttr) == call || !listEnd->isBeforeInBlock(op);
    if (!belongs && !isa<tensor::CastOp, graph::TruthOp>(op))
      break;
    ops.push_back(op);
    if (belongs)
      length = ops.size();
    if (Operation *user = findLastUserOfLists(op);
        user && listEnd->isBeforeInBlock(user))
      listEnd = user;
  }
  ops.truncate(length);
  return ops;
}

static Operation *wrap(ArrayRef<Operation *> ops) {
  DenseSet<Operation *> members(llvm::from_range, ops);
  Block *block = ops[0]->getBlock();
  auto isOutside = [&](Operation *user) {
    return !members.contains(block->findAncestorOpInBlock(*user));
  };
  SmallVector<Value> results;
  for (Operation *op : ops)
    for (Value result : op->getResults())
      if (llvm::any_of(result.getUsers(), isOutside))
        results.push_back(result);

  OpBuilder builder(ops.back());
  Location loc = ops.back()->getLoc();
  auto call = scf::ExecuteRegionOp::create(builder, loc,
                                           ValueRange(results).getTypes());
  for (auto [inner, outer] : llvm::zip(results, call.getResults()))
    inner.replaceUsesWithIf(
        outer, [&](OpOperand &use) { return isOutside(use.getOwner()); });
  Block *body = builder.createBlock(&call.getRegion());
  for (Operation *op : ops)
    op->moveBefore(body, body->end());
  scf::YieldOp::create(builder, loc, results);
  return call;
}

static void regroup(Block &block) {
  for (Operation *op = &block.front(); op; op = op->getNextNode()) {
    if (op->hasAttr(kJitCompileAttr) && !isa<ConstantOp, HandleOp>(op) &&
        !op->hasTrait<OpTrait::IsTerminator>()) {
      op = wrap(findCallOps(op));
      continue;
    }
    for (Region &region : op->getRegions())
      llvm::for_each(region, regroup);
  }
}

void exporter::regroupJitCalls(ModuleOp module) {
  module.getContext()->loadDialect<scf::SCFDialect>();
  for (func::FuncOp function : module.getOps<func::FuncOp>())
    llvm::for_each(function.getBody(), regroup);
}
