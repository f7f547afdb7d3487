// --dv-fit-to-device: splits the ops that one CUDA kernel could not do, or
// would do with too few blocks, such as the sum of a million numbers:
//
//   reduce [1048576]   =>   reduce (reduce (reshape to [1024, 1024]))

#include "Fusion.h"

#include "mlir/IR/Iterators.h"
#include "mlir/Interfaces/LoopLikeInterface.h"

namespace dv {
#define GEN_PASS_DEF_FITTODEVICEPASS
#include "dv/Schedule/Passes.h.inc"
} // namespace dv

using namespace mlir;
using namespace dv;

static Expr joinInGroups(CoreBuilder &b, core::ConcatOp op) {
  if (op->getNumOperands() <= kMaxKernelOperands)
    return {};
  auto parts =
      llvm::map_to_vector(op.getInputs(), [&](Value x) { return b.wrap(x); });
  // Dynamic extents are operands too.
  size_t most =
      std::max<int64_t>(kMaxKernelOperands - op.getExtents().size() - 1, 2);
  while (parts.size() > 1) {
    SmallVector<Expr> groups;
    for (size_t first = 0; first < parts.size(); first += most)
      groups.push_back(
          b.concat(ArrayRef(parts).drop_front(first).take_front(most),
                   op.getAxisAttr().getInt()));
    parts = groups;
  }
  return parts[0];
}

static Expr sortWholeRows(CoreBuilder &b, core::SortOp op) {
  Expr input = b.wrap(op.getInput()), result = b.wrap(op);
  if (core::keepsFew(op) || input.dim(-1).is(result.dim(-1)))
    return {};
  Expr all = b.emit<core::SortOp>(result.getElementType(), input.dims(), input,
                                  op.getDescending());
  Box first(all);
  first.extents = result.dims();
  return b.slice(all, first);
}

static Expr reduceInTwoSteps(CoreBuilder &b, core::ReduceOp op) {
  constexpr int64_t kFewResults = 2048, kLong = 1 << 14, kShortestPart = 16;
  // Half precision would be rounded between the steps.
  Type type = op.getType().getElementType();
  if (!op.getType().hasStaticShape() ||
      op.getType().getNumElements() > kFewResults || type.isF16() ||
      type.isBF16())
    return {};
  SmallVector<int64_t> known = op.getReducedShape();
  llvm::erase(known, ShapedType::kDynamic);
  int64_t length = ShapedType::getNumElements(known);
  if (length < kLong || length < kShortestPart * op.getType().getNumElements())
    return {};

  Expr x = b.wrap(op.getInput());
  Axes axes(op.getAxes());
  if (axes.size() == 1) {
    auto parts = static_cast<int64_t>(std::sqrt(length));
    while (length % parts != 0)
      --parts;
    if (parts < kShortestPart)
      return {};
    Dims shape = x.dims();
    shape[axes[0]] = length / parts;
    shape.insert(shape.begin() + axes[0], parts);
    x = b.reshape(x, shape);
    axes.push_back(axes[0] + 1);
  }
  Axes later(ArrayRef(axes).take_back(axes.size() / 2));
  axes.pop_back_n(later.size());
  return b.reduce(op.getFn(), b.reduce(op.getFn(), x, later), axes);
}

/// A kernel that may fault gets a copy of a variable, so that a bad index
/// cannot leave that half changed. With the indices checked first, it needs
/// none.
static void checkIndicesFirst(CoreBuilder &b, core::ScatterOp op) {
  if (!op.getInput().getDefiningOp<ReadOp>() ||
      op->hasAttr(core::kInBoundsAttr))
    return;
  Expr rows = b.iota(b.getI64(), b.wrap(op.getInput()).dim(0));
  op.getIndicesMutable().assign(
      b.gather(rows, b.wrap(op.getIndices()), 0).getValue());
  op->setAttr(core::kInBoundsAttr, b.getOpBuilder().getUnitAttr());
}

static bool isHostView(Operation *op) {
  return isa_and_present<core::SliceOp, core::ReshapeOp>(op) &&
         op->hasAttr(kHostAttr) && !isHostOnly(op->getResult(0).getType());
}

/// A loop's kernels may read a step at a time of a tensor that the host made,
/// such as a mask. If they do the slicing, it is copied once.
static void sliceOnDevice(LoopLikeOpInterface loop) {
  auto isOnDevice = [](Operation *user) {
    return isa<core::DimOp>(user) ||
           (isa<core::TensorOpInterface>(user) && !user->hasAttr(kHostAttr));
  };
  loop->walk<WalkOrder::PostOrder, ReverseIterator>([&](Operation *op) {
    if (!isHostView(op) || !llvm::all_of(op->getUsers(), isOnDevice))
      return;
    Value source = op->getOperand(0);
    while (!loop.isDefinedOutsideOfLoop(source) &&
           isHostView(source.getDefiningOp()))
      source = source.getDefiningOp()->getOperand(0);
    if (loop.isDefinedOutsideOfLoop(source))
      op->removeAttr(kHostAttr);
  });
}

namespace {

struct FitToDevice : dv::impl::FitToDevicePassBase<FitToDevice> {
  void runOnOperation() override {
    getOperation().walk(sliceOnDevice);
    auto isChosen = [](Operation *op) {
      return isa<core::ConcatOp, core::SortOp, core::ReduceOp, core::ScatterOp>(
                 op) &&
             !op->hasAttr(kHostAttr) && !isHostOnly(op->getResult(0).getType());
    };
    auto fit = [](Operation *op, CoreBuilder &b) {
      if (auto scatter = dyn_cast<core::ScatterOp>(op))
        return checkIndicesFirst(b, scatter);
      Expr fitted =
          TypeSwitch<Operation *, Expr>(op)
              .Case([&](core::ConcatOp op) { return joinInGroups(b, op); })
              .Case([&](core::SortOp op) { return sortWholeRows(b, op); })
              .Case([&](core::ReduceOp op) { return reduceInTwoSteps(b, op); });
      Value old = op->getResult(0);
      if (fitted.getValue())
        old.replaceAllUsesWith(
            b.conform(fitted, cast<RankedTensorType>(old.getType()))
                .getValue());
    };
    if (failed(rewriteOps(getOperation(), isChosen, fit)))
      signalPassFailure();
  }
};

} // namespace
