// --dv-pack-weights

#include "Support.h"
#include "dv/Ops/Builder.h"
#include "dv/Ops/Data.h"

namespace dv {
#define GEN_PASS_DEF_PACKWEIGHTSPASS
#include "dv/Conversion/Passes.h.inc"
} // namespace dv

using namespace mlir;
using namespace dv;
using core::ScalarFn;

static bool isFinite(const rt::Tensor &tensor) {
  auto finite = [](auto value) { return std::isfinite(value); };
  rt::Tensor aligned = tensor.clone();
  return tensor.getDType() == rt::DType::F32
             ? llvm::all_of(aligned.values<float>(), finite)
             : llvm::all_of(aligned.values<double>(), finite);
}

/// The finite constant behind `value` if that varies only along the last axis.
static TypedAttr matchColumnConstant(Value value) {
  auto broadcast = value.getDefiningOp<core::BroadcastOp>();
  Value source = broadcast ? broadcast.getInput() : value;
  auto type = cast<RankedTensorType>(source.getType());
  if (auto reshape = source.getDefiningOp<core::ReshapeOp>())
    source = reshape.getInput();
  auto constant = source.getDefiningOp<ConstantOp>();
  if (!constant ||
      (type.getRank() > 0 &&
       type.getShape().back() != constant.getType().getNumElements()))
    return nullptr;
  return isFinite(toTensor(constant.getValue())) ? constant.getValue()
                                                 : nullptr;
}

static bool isConstant(Value value) {
  if (auto reshape = value.getDefiningOp<core::ReshapeOp>())
    value = reshape.getInput();
  return value.getDefiningOp<ConstantOp>();
}

/// Rewrites (x·w + a) * s + b as x·(w * s) + (a * s + b).
static void foldScale(Operation *product, CoreBuilder &b) {
  SmallVector<std::pair<ScalarFn, TypedAttr>> steps;
  Value last = product->getResult(0);
  while (last.hasOneUse()) {
    auto map = dyn_cast<core::MapOp>(*last.user_begin());
    if (!map || !llvm::is_contained(
                    {ScalarFn::Add, ScalarFn::Sub, ScalarFn::Mul}, map.getFn()))
      break;
    bool first = map.getInputs()[0] == last;
    TypedAttr constant = matchColumnConstant(map.getInputs()[first ? 1 : 0]);
    if (!constant || (!first && map.getFn() == ScalarFn::Sub) ||
        map.getType() != last.getType())
      break;
    steps.emplace_back(map.getFn(), constant);
    last = map;
  }
  if (!isConstant(product->getOperand(1)) ||
      !llvm::is_contained(llvm::make_first_range(steps), ScalarFn::Mul))
    return;

  Expr weights = b.wrap(product->getOperand(1)), scale = weights.like(1),
       bias = weights.like(0);
  for (auto [fn, constant] : steps) {
    Expr column = b.constant(constant);
    column = b.reshape(column, column.size());
    bias = apply(fn, {bias, column});
    if (fn == ScalarFn::Mul)
      scale = scale * column;
  }
  product->setOperand(1, (weights * scale).getValue());
  OpBuilder::InsertionGuard guard(b.getOpBuilder());
  b.getOpBuilder().setInsertionPointAfter(product);
  // A builder of its own, since the caller's is about to emit further up.
  CoreBuilder after(b.getOpBuilder());
  after.loc = b.loc;
  Expr result = after.wrap(product->getResult(0)) + after.wrap(bias.getValue());
  last.replaceAllUsesWith(
      after.conform(result, cast<RankedTensorType>(last.getType())).getValue());
}

/// The widest panel that wastes little more than the narrowest would.
static int64_t choosePanelWidth(Dim columns, int64_t lanes,
                                int64_t tileVectors) {
  std::optional<int64_t> known = columns.getConstant();
  if (!known)
    return lanes * tileVectors;
  auto least = static_cast<int64_t>(llvm::alignTo(*known, lanes));
  int64_t vectors = tileVectors;
  while (vectors > 1 && std::cmp_greater(llvm::alignTo(*known, lanes * vectors),
                                         least + least / 8))
    --vectors;
  return lanes * vectors;
}

namespace {

struct PackWeights : dv::impl::PackWeightsPassBase<PackWeights> {
  using Base::Base;

  void runOnOperation() override {
    SmallVector<Operation *> products;
    getOperation().walk([&](Operation *op) {
      if (isa<core::DotOp, core::ConvOp>(op))
        products.push_back(op);
    });
    for (Operation *product : products) {
      Type type =
          cast<ShapedType>(product->getResult(0).getType()).getElementType();
      if (!type.isF32() && !type.isF64())
        continue;
      OpBuilder builder(product);
      CoreBuilder b(builder);
      b.loc = product->getLoc();
      try {
        foldScale(product, b);
        pack(product, b,
             std::max(vectorBytes * 8 / type.getIntOrFloatBitWidth(), 1U));
      } catch (const rt::Error &error) {
        emitError(product->getLoc(), error.what());
        return signalPassFailure();
      }
    }
    eraseUnused(getOperation());
  }

  void pack(Operation *product, CoreBuilder &b, int64_t lanes) {
    auto conv = dyn_cast<core::ConvOp>(product);
    Expr weights = b.wrap(product->getOperand(1));
    // A convolution reads its padding from a row of zeros of a fixed length.
    if ((conv &&
         (conv.getGroups() != 1 || !weights.getType().hasStaticShape())) ||
        core::readsPanels(product))
      return;
    int64_t rank = weights.rank(), axis = conv ? 0 : rank - 2;
    Dim columns = weights.dim(-1);
    int64_t width =
        choosePanelWidth(columns, lanes, std::max(tileVectors.getValue(), 1U));
    Dim panels = ceilDiv(columns, width);

    Dims lows(rank, 0), highs(rank, 0), shape = weights.dims();
    highs.back() = max(panels * width - columns, 0);
    shape.back() = panels;
    shape.push_back(width);
    Axes order = llvm::to_vector(llvm::seq(rank + 1));
    std::rotate(order.begin() + axis, order.begin() + rank - 1,
                order.begin() + rank);
    Expr packed = b.transpose(
        b.reshape(b.pad(weights, weights.like(0), lows, highs), shape), order);
    product->setOperand(1, b.emit<core::UnpanelOp>(weights.getElementType(),
                                                   weights.dims(), packed, axis)
                               .getValue());
  }
};

} // namespace
