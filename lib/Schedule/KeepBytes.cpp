// --dv-keep-bytes: moves the steps that turn a model's 8-bit weights into
// float32 to after the op that reads the weights.
//
//   w = cast(q) * scale + offset
//   dot(x, w)      =>   dot(x, q) * scale + dot(x, ones) * offset
//   gather(w, i)   =>   cast(gather(q, i)) * scale + offset

#include "dv/Core/Rewrite.h"
#include "dv/Schedule/Passes.h"

#include "mlir/IR/TypeUtilities.h"

namespace dv {
#define GEN_PASS_DEF_KEEPBYTESPASS
#include "dv/Schedule/Passes.h.inc"
} // namespace dv

using namespace mlir;
using namespace dv;

namespace {

/// cast(bytes) * scale + offset. The three have one rank, and the last two have
/// the extent 1 along each axis on which they do not vary.
struct Dequantized {
  Expr bytes, scale, offset;
};

} // namespace

/// The finite constant that `value` repeats, with the rank of `value`.
static std::optional<Expr> matchFactor(Value value, CoreBuilder &b) {
  Dims shape(core::getShape(value).size(), 1);
  if (auto broadcast = value.getDefiningOp<core::BroadcastOp>())
    value = broadcast.getInput();
  bool isInteger = getElementTypeOrSelf(value).isInteger();
  if (isInteger ? !findConstant(value) : !isFiniteConstant(value))
    return std::nullopt;
  std::ranges::copy_backward(b.wrap(value).dims(), shape.end());
  return b.reshape(convert(b.wrap(value), b.getOpBuilder().getF32Type()),
                   shape);
}

static std::optional<Dequantized> matchDequantized(Value value, CoreBuilder &b);

static std::optional<Dequantized> matchArithmetic(core::MapOp op,
                                                  CoreBuilder &b) {
  using enum core::ScalarFn;
  Value first = op.getInputs().front(), second = op.getInputs().back();
  Type type = op.getType().getElementType();
  if (op.getFn() == Cast && (type.isF32() || type.isSignlessInteger(32))) {
    bool truncates = getElementTypeOrSelf(first).isFloat();
    return truncates ? std::nullopt : matchDequantized(first, b);
  }
  // Integers may have a zero point taken from them, and nothing else.
  bool isAffine = type.isF32()
                      ? llvm::is_contained({Add, Sub, Mul, Div}, op.getFn())
                      : type.isSignlessInteger(32) && op.getFn() == Sub;
  if (!isAffine)
    return std::nullopt;
  if ((op.getFn() == Add || op.getFn() == Mul) && matchFactor(first, b))
    std::swap(first, second);
  std::optional<Expr> factor = matchFactor(second, b);
  std::optional<Dequantized> found =
      factor ? matchDequantized(first, b) : std::nullopt;
  if (!found)
    return std::nullopt;
  found->offset = apply(op.getFn(), {found->offset, *factor});
  if (op.getFn() == Mul || op.getFn() == Div)
    found->scale = apply(op.getFn(), {found->scale, *factor});
  return found;
}

static std::optional<Dequantized> matchView(Operation *op, CoreBuilder &b) {
  std::optional<Dequantized> found = matchDequantized(op->getOperand(0), b);
  if (!found)
    return std::nullopt;
  if (auto transpose = dyn_cast<core::TransposeOp>(op)) {
    for (Expr *part : {&found->bytes, &found->scale, &found->offset})
      *part = b.transpose(*part, transpose.getPermutation());
    return found;
  }
  Dims shape = b.wrap(op->getResult(0)).dims();
  if (shape.empty() || found->bytes.rank() == 0)
    return std::nullopt;
  bool keepsColumns = shape.back().is(found->bytes.dim(-1));
  found->bytes = b.reshape(found->bytes, shape);
  for (Expr *part : {&found->scale, &found->offset}) {
    Dim count = part->size();
    if (!count.is(1) && !(keepsColumns && count.is(part->dim(-1))))
      return std::nullopt;
    Dims own(shape.size(), 1);
    own.back() = count;
    *part = b.reshape(*part, own);
  }
  return found;
}

static std::optional<Dequantized> matchDequantized(Value value,
                                                   CoreBuilder &b) {
  Operation *op = value.getDefiningOp();
  if (!op || !cast<ShapedType>(value.getType()).hasStaticShape())
    return std::nullopt;
  if (auto map = dyn_cast<core::MapOp>(op))
    return matchArithmetic(map, b);
  if (isa<core::ReshapeOp, core::TransposeOp>(op))
    return matchView(op, b);
  Type type = getElementTypeOrSelf(value);
  if (!isa<ConstantOp>(op) || !type.isInteger(8))
    return std::nullopt;
  Expr bytes = b.wrap(value);
  Expr one = b.reshape(b.scalar(b.getOpBuilder().getF32Type(), 1),
                       Dims(bytes.rank(), 1));
  if (!type.isUnsignedInteger())
    return Dequantized{bytes, one, one * 0};
  return Dequantized{convert(bytes - Dim(128), b.getOpBuilder().getI8Type()),
                     one, one * 128};
}

/// Whether the last few ops that lead to `value` start from bytes.
static bool comesFromBytes(Value value, int steps = 8) {
  Operation *op = value.getDefiningOp();
  if (isa_and_present<ConstantOp>(op))
    return getElementTypeOrSelf(value).isInteger(8);
  if (steps == 0 ||
      !isa_and_present<core::MapOp, core::ReshapeOp, core::TransposeOp>(op))
    return false;
  return llvm::any_of(op->getOperands(), [&](Value operand) {
    return comesFromBytes(operand, steps - 1);
  });
}

static bool readsDequantized(Operation *op) {
  auto conv = dyn_cast<core::ConvOp>(op);
  auto gather = dyn_cast<core::GatherOp>(op);
  bool isReader = gather
                      ? gather.getBatchRank() == 0
                      : isUniformFloat(op) && (!conv || conv.getGroups() == 1);
  return isReader && getElementTypeOrSelf(op->getResult(0)).isF32() &&
         comesFromBytes(op->getOperand(gather ? 0 : 1));
}

static bool isZero(Expr x) {
  rt::Tensor known = x.getBuilder().getConstant(x.getValue());
  return known && llvm::all_of(known.values<float>(),
                               [](float element) { return element == 0; });
}

static void keepTable(core::GatherOp op, CoreBuilder &b) {
  std::optional<Dequantized> table = matchDequantized(op.getInput(), b);
  if (!table)
    return;
  auto axis = static_cast<int64_t>(op.getAxis());
  auto gather = [&](Expr part) {
    Dims shape = part.dims();
    shape[axis] = table->bytes.dim(axis);
    return b.gather(b.broadcast(part, shape), b.wrap(op.getIndices()), axis);
  };
  Expr rows = convert(gather(table->bytes), op.getType().getElementType());
  rows = rows * gather(table->scale);
  replace(op, isZero(table->offset) ? rows : rows + gather(table->offset));
}

static void keepWeights(Operation *op, CoreBuilder &b) {
  std::optional<Dequantized> weights = matchDequantized(op->getOperand(1), b);
  auto isPerColumn = [](Expr part) { return part.size().is(part.dim(-1)); };
  if (!weights || !isPerColumn(weights->scale) || !isPerColumn(weights->offset))
    return;
  Expr x = b.wrap(op->getOperand(0));
  Type f32 = x.getElementType();
  Expr result = redoContraction(op, x, weights->bytes, f32) * weights->scale;
  if (!isZero(weights->offset)) {
    Dims column = weights->bytes.dims();
    column.back() = 1;
    Value totals =
        redoContraction(op, x, b.broadcast(x.like(1), column), f32).getValue();
    Axes shape(core::getShape(totals));
    shape.back() = 1;
    totals.setType(RankedTensorType::get(shape, f32));
    result = result + b.wrap(totals) * weights->offset;
  }
  replace(op, result);
}

namespace {

struct KeepBytes : dv::impl::KeepBytesPassBase<KeepBytes> {
  void runOnOperation() override {
    auto keep = [](Operation *op, CoreBuilder &b) {
      if (auto gather = dyn_cast<core::GatherOp>(op))
        keepTable(gather, b);
      else if (ShapedType::isStatic(core::getShape(op->getResult(0)).back()))
        keepWeights(op, b);
    };
    if (failed(rewriteOps(getOperation(), readsDequantized, keep)))
      signalPassFailure();
  }
};

} // namespace
