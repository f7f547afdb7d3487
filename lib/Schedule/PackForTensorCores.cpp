// --dv-pack-for-tensor-cores: lays both operands of a contraction along K, in
// whole chunks of 16 bytes. The weights become panels one column wide.
//
//   core.conv %x : [N, H, W, 3], %w : [7, 7, 3, 64]
//     =>   %p = transpose, reshape (pad %w) : [64, 7, 7, 4, 1]
//          core.conv (pad %x : [N, H, W, 4]), (core.unpanel %p)

#include "Fusion.h"
#include "dv/Dialect/Schedules.h"

namespace dv {
#define GEN_PASS_DEF_PACKFORTENSORCORESPASS
#include "dv/Schedule/Passes.h.inc"
} // namespace dv

using namespace mlir;
using namespace dv;

static bool surelyReaches(ArrayRef<int64_t> shape, int64_t least) {
  return plan::countKnownElements(shape) >= least;
}

static bool mayReach(ArrayRef<int64_t> shape, int64_t least) {
  return ShapedType::isDynamicShape(shape) || surelyReaches(shape, least);
}

/// Whether rearranging the weights is done once, or is no work.
static bool packsForFree(Value weights) {
  Operation *source = weights.getDefiningOp();
  if (isa_and_present<core::ReshapeOp, core::ConcatOp>(source) ||
      (source && core::isMap(source, core::ScalarFn::Cast)))
    return llvm::all_of(source->getOperands(), packsForFree);
  return isa_and_present<ConstantOp>(source);
}

static bool isWorthPacking(Operation *product) {
  // A padded copy takes a launch, and so does rearranging weights that vary.
  constexpr int64_t kShortestSide = 8, kShortestPaddedK = 24, kManyRows = 128;
  if (!plan::hasTensorCoreTypes(product) || core::readsPanels(product))
    return false;
  SmallVector<int64_t> steps =
      cast<core::ReductionOpInterface>(product).getReducedShape();
  Value weights = product->getOperand(1);
  ArrayRef<int64_t> result = core::getShape(product->getResult(0)),
                    rows = result.drop_back();
  if (isa<core::DotOp>(product))
    rows = rows.take_back();
  if (!plan::hasTensorCoreDepth(product) || !mayReach(rows, kShortestSide) ||
      !mayReach(result.take_back(), kShortestSide))
    return false;
  bool needsPadding = steps.back() % plan::countChunkElements(weights) != 0;
  if (needsPadding && !surelyReaches(steps, kShortestPaddedK))
    return false;
  return packsForFree(weights) || surelyReaches(rows, kManyRows) ||
         (isa<core::DotOp>(product) && plan::isTransposedMatrix(weights));
}

static Expr padToChunks(CoreBuilder &b, Expr x, int64_t axis, int64_t extent) {
  int64_t chunk = plan::countChunkElements(x.getValue());
  if (extent % chunk == 0)
    return x;
  Dims lows(x.rank(), 0), highs = lows;
  highs[x.resolveAxis(axis)] = chunk - extent % chunk;
  return b.pad(x, x.like(0), lows, highs);
}

static void packOperands(Operation *product, CoreBuilder &b) {
  int64_t depth =
      cast<core::ReductionOpInterface>(product).getReducedShape().back();
  Expr lhs = padToChunks(b, b.wrap(product->getOperand(0)), -1, depth),
       weights = padToChunks(b, b.wrap(product->getOperand(1)), -2, depth);
  int64_t rank = weights.rank(),
          axis = isa<core::ConvOp>(product) ? 0 : rank - 2;
  Axes order = llvm::to_vector(llvm::seq(rank));
  std::rotate(order.begin() + axis, order.end() - 1, order.end());
  auto undone = weights.getValue().getDefiningOp<core::TransposeOp>();
  Expr columns = undone && axis == rank - 2 && core::swapsMatrixAxes(undone)
                     ? b.wrap(undone.getInput())
                     : b.transpose(weights, order);
  Dims shape = columns.dims();
  shape.push_back(1);
  product->setOperand(0, lhs.getValue());
  product->setOperand(
      1, b.emit<core::UnpanelOp>(weights.getElementType(), weights.dims(),
                                 b.reshape(columns, shape), axis)
             .getValue());
}

namespace {

struct PackForTensorCores
    : dv::impl::PackForTensorCoresPassBase<PackForTensorCores> {
  void runOnOperation() override {
    DenseSet<Operation *> products = findLoneProducts(getOperation());
    auto isChosen = [&](Operation *op) {
      return products.contains(op) && isWorthPacking(op);
    };
    if (failed(rewriteOps(getOperation(), isChosen, packOperands)))
      signalPassFailure();
  }
};

} // namespace
