// --dv-precompute: runs the ops that depend only on constants, and stores the
// results that something else needs.
//
//   %w = dv.constant              %t = dv.constant  (transposed)
//   %t = core.transpose %w   =>   %y = core.dot %x, %t
//   %y = core.dot %x, %t
//
// Intermediate results are freed as it goes, since they may be as large as the
// weights.

#include "dv/Core/Data.h"
#include "dv/Core/Guard.h"
#include "dv/Core/Passes.h"
#include "dv/Core/Rewrite.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

namespace dv {
#define GEN_PASS_DEF_PRECOMPUTEPASS
#include "dv/Core/Passes.h.inc"
} // namespace dv

using namespace mlir;
using namespace dv;

namespace {

class Precomputer {
public:
  void run(func::FuncOp function) {
    function.walk([&](Operation *op) { classify(op); });
    // Users come first, to find what is wanted and how often.
    for (Operation *op : llvm::reverse(candidates)) {
      Value result = op->getResult(0);
      bool escapes = llvm::any_of(result.getUsers(), [&](Operation *user) {
        return !absorbed.contains(user);
      });
      if (escapes && isWorthStoring(op))
        stored.insert(op);
      if (!escapes || stored.contains(op))
        absorbed.insert(op);
      if (!stored.contains(op) && !usesLeft.contains(result))
        continue;
      for (Value operand : op->getOperands())
        ++usesLeft[operand];
    }
    for (Operation *op : candidates)
      if (stored.contains(op) || usesLeft.contains(op->getResult(0)))
        compute(op);
    for (Operation *op : stored) {
      rt::Tensor value = values.lookup(op->getResult(0));
      if (!value)
        continue;
      OpBuilder builder(op);
      op->replaceAllUsesWith(ConstantOp::create(
          builder, op->getLoc(), toAttribute(op->getContext(), value)));
    }
  }

private:
  static int64_t getSize(Value value) {
    return cast<ShapedType>(value.getType()).getNumElements();
  }

  /// Notes `op` if constants alone decide it.
  void classify(Operation *op) {
    if (isa<ConstantOp>(op))
      sourceSizes[op->getResult(0)] = getSize(op->getResult(0));
    // Undoing the panels would defeat them.
    if (!isa<core::TensorOpInterface>(op) || isa<core::UnpanelOp>(op) ||
        !core::getExtents(op).empty())
      return;
    int64_t sources = 0;
    for (Value operand : op->getOperands()) {
      if (!sourceSizes.contains(operand) && !getConstantIntValue(operand))
        return;
      sources = std::max(sources, sourceSizes.lookup(operand));
    }
    // Padding one column to a panel is the most growth that is wanted.
    constexpr int64_t kMaxGrowth = 64, kAlwaysSmall = 1 << 16;
    if (getSize(op->getResult(0)) > kMaxGrowth * sources + kAlwaysSmall &&
        !isa<core::BroadcastOp>(op))
      return;
    sourceSizes[op->getResult(0)] = sources;
    candidates.push_back(op);
  }

  /// A kernel makes a broadcast or an iota faster than it could load one, and a
  /// reshape of a constant is free.
  static bool isWorthStoring(Operation *op) {
    while (isa<core::ReshapeOp>(op))
      op = op->getOperand(0).getDefiningOp();
    return getSize(op->getResult(0)) == 1 ||
           !isa<core::BroadcastOp, core::IotaOp, ConstantOp>(op);
  }

  void compute(Operation *op) {
    values[op->getResult(0)] = evaluate(op, [&](Value operand) {
      auto constant = operand.getDefiningOp<ConstantOp>();
      return constant ? toTensor(constant.getValue()) : values.lookup(operand);
    });
    for (Value operand : op->getOperands())
      if (--usesLeft[operand] == 0 && !stored.contains(operand.getDefiningOp()))
        values.erase(operand);
  }

  SmallVector<Operation *> candidates;
  /// The size of the largest constant that each candidate comes from.
  DenseMap<Value, int64_t> sourceSizes;
  /// The candidates that become constants, and those that will then be unused.
  SetVector<Operation *> stored;
  DenseSet<Operation *> absorbed;
  DenseMap<Value, int64_t> usesLeft;
  DenseMap<Value, rt::Tensor> values;
};

struct Precompute : dv::impl::PrecomputePassBase<Precompute> {
  void runOnOperation() override {
    for (func::FuncOp function : getOperation().getOps<func::FuncOp>())
      if (failed(
              guard(function.getLoc(), [&] { Precomputer().run(function); })))
        return signalPassFailure();
    eraseUnused(getOperation());
  }
};

} // namespace
