// --dv-fold-captures: variables that nothing writes become constants.
//
// A frozen flag decides a branch. The branch that goes may hold the only write
// of another variable, which can then freeze too, so the steps repeat:
//
//   %flag = dv.read @training       // false, and never written
//   scf.if %flag {
//     dv.assign @mean, %x      =>
//   }
//   %m = dv.read @mean                %m = dv.constant dense<3.0>

#include "Support.h"
#include "dv/Dialect/Evidence.h"
#include "dv/Dialect/Inference.h"

#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Interfaces/ControlFlowInterfaces.h"

namespace dv {
#define GEN_PASS_DEF_FOLDCAPTURESPASS
#include "dv/Transforms/Passes.h.inc"
} // namespace dv

using namespace mlir;
using namespace dv;

/// Makes the constants that are assigned at load, before anything could see the
/// old values, the variables' initial values.
static void absorbInitializers(ModuleOp module) {
  SymbolTable symbols(module);
  DenseSet<StringAttr> seen;
  for (InitializerOp initializer : module.getOps<InitializerOp>())
    for (Operation &op : llvm::make_early_inc_range(
             symbols.lookup(initializer.getFunction())->getRegion(0).front())) {
      if (isa<CallOpInterface>(op))
        return;
      auto assign = dyn_cast<AssignOp>(op);
      auto value =
          assign ? assign.getValue().getDefiningOp<ConstantOp>() : nullptr;
      if (!value || seen.contains(getResourceName(assign))) {
        op.walk([&](Operation *inner) { seen.insert(getResourceName(inner)); });
        continue;
      }
      symbols.lookup<VariableOp>(assign.getVariable())
          .setInitialAttr(value.getValue());
      assign.erase();
    }
}

/// Replaces the reads of unwritten variables. Returns whether there were any.
static bool freezeVariables(ModuleOp module) {
  absorbInitializers(module);
  DenseSet<StringAttr> state;
  SmallVector<ReadOp> reads;
  module.walk([&](Operation *op) {
    StringAttr name = getResourceName(op);
    if (!name)
      return;
    // In a context or a saved replica, a read need not give the stored value.
    bool isPlain =
        !hasEvidence(op) && getEnclosingContext(op) == Context::Plain;
    if (mayWrite(op) || !isPlain)
      state.insert(name);
    else
      reads.push_back(cast<ReadOp>(op));
  });
  SymbolTable symbols(module);
  DenseMap<std::pair<Region *, Operation *>, Value> constants;
  for (ReadOp read : reads) {
    auto variable = symbols.lookup<VariableOp>(read.getVariable());
    if (state.contains(variable.getSymNameAttr()) || !variable.getInitial())
      continue;
    Region *body =
        &read->getParentWithTrait<OpTrait::IsIsolatedFromAbove>()->getRegion(0);
    Value &constant = constants[{body, variable}];
    if (!constant) {
      // At the first use, but outside any branch, so that it serves them all.
      Operation *user = body->front().findAncestorOpInBlock(*read);
      OpBuilder outside(user ? user : &body->front().front());
      constant = ConstantOp::create(outside, variable.getLoc(),
                                    variable.getInitialAttr());
    }
    OpBuilder builder(read);
    replaceWithCast(builder, read, constant);
    read.erase();
  }
  return !constants.empty();
}

/// For each operand its value, if that is a constant, and otherwise null.
static SmallVector<Attribute> getConstantOperands(Operation *op) {
  SmallVector<Attribute> constants(op->getNumOperands());
  for (auto [operand, constant] : llvm::zip(op->getOperands(), constants))
    matchPattern(operand, m_Constant(&constant));
  return constants;
}

/// Folds an op by its own folder, if its operands are constants or one is a
/// constant flag. Other simplifications are left to the client.
static void foldOp(Operation *op) {
  SmallVector<Attribute> constants = getConstantOperands(op);
  bool hasFlag = llvm::any_of(op->getOpOperands(), [&](OpOperand &operand) {
    return constants[operand.getOperandNumber()] &&
           getElementTypeOrSelf(operand.get()).isInteger(1);
  });
  bool isConstant =
      !constants.empty() && !llvm::is_contained(constants, nullptr);
  if (!hasFlag && !isConstant)
    return;
  OpBuilder builder(op);
  Values results;
  if (succeeded(builder.tryFold(op, results)) && !results.empty()) {
    op->replaceAllUsesWith(results);
    op->erase();
  }
}

/// Replaces a branch by the region that its constant operands select.
static void foldBranch(RegionBranchOpInterface branch) {
  if (branch.hasLoop())
    return;
  SmallVector<RegionSuccessor> successors;
  branch.getEntrySuccessorRegions(getConstantOperands(branch), successors);
  if (successors.size() != 1 || branch->getNumOperands() == 0)
    return;
  Region *taken = successors[0].getSuccessor();
  if (!taken) {
    if (branch->use_empty())
      branch.erase();
    return;
  }
  if (!taken->hasOneBlock() || taken->getNumArguments() != 0)
    return;
  Operation *yield = taken->front().getTerminator();
  if (!yield->hasTrait<OpTrait::ReturnLike>() ||
      yield->getOperandTypes() != branch->getResultTypes())
    return;
  moveBodyBefore(taken->front(), branch);
  branch->replaceAllUsesWith(yield->getOperands());
  branch.erase();
}

static void foldConstants(ModuleOp module) {
  for (const InferenceInterface &dialect :
       InferenceInterfaces(module.getContext()))
    dialect.foldConstants(module);
  module.walk([](Operation *op) {
    if (auto branch = dyn_cast<RegionBranchOpInterface>(op))
      foldBranch(branch);
    else if (op->getNumRegions() == 0)
      foldOp(op);
  });
}

/// Erases each `dv.assign` of the value that the variable is known to hold.
static void eraseSelfAssignments(Block *block) {
  DenseMap<StringAttr, SmallVector<Value, 1>> current;
  for (Operation &op : llvm::make_early_inc_range(*block)) {
    StringAttr name = getResourceName(&op);
    if (isMemoryEffectFree(&op))
      continue;
    if (!name || hasEvidence(&op) || getEnclosingContext(&op) != Context::Plain)
      current.clear();
    else if (isa<ReadOp>(op))
      current[name].push_back(op.getResult(0));
    else if (isa<AssignOp>(op) &&
             llvm::is_contained(current[name],
                                graph::skipIdentities(op.getOperand(0))))
      op.erase();
    else
      current.erase(name);
  }
}

namespace {

struct FoldCaptures : dv::impl::FoldCapturesPassBase<FoldCaptures> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    if (freeze)
      freezeVariables(module);
    do {
      foldConstants(module);
      module.walk([](Block *block) { eraseSelfAssignments(block); });
      eraseDeadCode(module);
    } while (freeze && freezeVariables(module));
    // Scripts have long used this option to get shapes alone.
    if (!freeze)
      refineShapes(module);
  }
};

} // namespace
