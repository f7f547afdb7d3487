// What the passes on `core` share.

#include "dv/Core/Rewrite.h"

#include "dv/Core/Data.h"
#include "dv/Core/Guard.h"

#include "mlir/IR/Iterators.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace dv;

void dv::eraseUnused(ModuleOp module) {
  for (func::FuncOp function : module.getOps<func::FuncOp>())
    function.walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
      if (isOpTriviallyDead(op))
        op->erase();
    });
}

ConstantOp dv::findConstant(Value value) {
  if (auto reshape = value.getDefiningOp<core::ReshapeOp>())
    value = reshape.getInput();
  return value.getDefiningOp<ConstantOp>();
}

bool dv::isFiniteConstant(Value value) {
  ConstantOp constant = findConstant(value);
  if (!constant)
    return false;
  auto finite = [](auto element) { return std::isfinite(element); };
  rt::Tensor aligned = toTensor(constant.getValue()).clone();
  return aligned.getDType() == rt::DType::F32
             ? llvm::all_of(aligned.values<float>(), finite)
             : aligned.getDType() == rt::DType::F64 &&
                   llvm::all_of(aligned.values<double>(), finite);
}

bool dv::isUniformFloat(Operation *op) {
  if (!op->hasTrait<core::Contraction>())
    return false;
  Type type = getElementTypeOrSelf(op->getResult(0));
  return isa<Float32Type, Float64Type>(type) &&
         getElementTypeOrSelf(op->getOperand(0)) == type &&
         getElementTypeOrSelf(op->getOperand(1)) == type;
}

bool dv::hasByteWeights(Operation *op) {
  return op->hasTrait<core::Contraction>() &&
         getElementTypeOrSelf(op->getOperand(0)).isF32() &&
         getElementTypeOrSelf(op->getOperand(1)).isSignlessInteger(8);
}

Expr dv::redoContraction(Operation *op, Expr input, Expr weights, Type sum) {
  CoreBuilder &b = input.getBuilder();
  Operation *copy = b.getOpBuilder().clone(*op);
  copy->setOperands(0, 2, {input.getValue(), weights.getValue()});
  Value sums = copy->getResult(0);
  sums.setType(cast<ShapedType>(sums.getType()).clone(sum));
  return b.wrap(sums);
}

void dv::replace(Operation *op, Expr replacement) {
  Value old = op->getResult(0);
  auto type = cast<RankedTensorType>(old.getType());
  old.replaceAllUsesWith(
      replacement.getBuilder().conform(replacement, type).getValue());
}

LogicalResult dv::rewriteContractions(ModuleOp module, Rewrite rewrite) {
  return rewriteOps(module, isUniformFloat, rewrite);
}

LogicalResult dv::rewriteOps(ModuleOp module,
                             function_ref<bool(Operation *)> isChosen,
                             Rewrite rewrite) {
  SmallVector<Operation *> chosen;
  module.walk([&](Operation *op) {
    if (isChosen(op))
      chosen.push_back(op);
  });
  for (Operation *op : chosen) {
    OpBuilder builder(op);
    CoreBuilder b(builder);
    b.loc = op->getLoc();
    if (failed(guard(b.loc, [&] { rewrite(op, b); })))
      return failure();
  }
  eraseUnused(module);
  return success();
}

void dv::inlineComposite(core::CompositeOp composite) {
  Block *body = composite.getBody();
  Operation *yield = body->getTerminator();
  IRRewriter rewriter(composite);
  rewriter.inlineBlockBefore(body, composite, composite.getInputs());
  rewriter.replaceOp(composite, yield->getOperands());
  rewriter.eraseOp(yield);
}
