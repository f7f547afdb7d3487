// --dv-winograd: turns a large 3 by 3 convolution into a batch of 36 matmuls.
//
// F(4x4, 3x3): each 6 by 6 patch is transformed, the 36 transformed pixels are
// multiplied by 36 matrices of transformed weights, and a last transform gives
// 4 by 4 results. That takes 36 multiplications where 144 would be needed.
//
//   conv(x, w)   =>   scf.if no pixel of x dwarfs another {
//                       output(dot(input(x), filter(w)))   // the transforms
//                     } else { conv(x, w) }

#include "dv/Core/Rewrite.h"
#include "dv/Schedule/Passes.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

namespace dv {
#define GEN_PASS_DEF_WINOGRADPASS
#include "dv/Schedule/Passes.h.inc"
} // namespace dv

using namespace mlir;
using namespace dv;

static constexpr int64_t kTaps = 3, kTile = 4, kPatch = kTile + kTaps - 1;

using Row = SmallVector<double, kPatch>;
using Matrix = SmallVector<Row, kPatch>;

namespace {

/// Toom and Cook's construction: evaluate at some points and at infinity,
/// multiply, and interpolate.
struct Transforms {
  Transforms() : output(kTile, Row(kPatch)) {
    // These round several times less than the usual 0, ±1 and ±2.
    constexpr double kPoints[] = {0, 0.625, -0.625, 1.5, -1.5};
    for (int64_t i = 0; i < kPatch; ++i) {
      bool isInfinite = i == kPatch - 1;
      // The polynomial that is zero at every other point.
      Row &roots = input.emplace_back(kPatch);
      roots[0] = 1;
      double value = 1;
      for (int64_t j = 0; j < kPatch - 1; ++j) {
        if (j == i)
          continue;
        // Multiply it by (x - kPoints[j]).
        for (int64_t power = kPatch - 1; power >= 0; --power) {
          double lower = power > 0 ? roots[power - 1] : 0;
          roots[power] = lower - kPoints[j] * roots[power];
        }
        if (!isInfinite)
          value *= kPoints[i] - kPoints[j];
      }
      // At infinity only the highest of the `count` powers remains.
      auto raise = [&](int64_t power, int64_t count) -> double {
        if (isInfinite)
          return power == count - 1 ? 1 : 0;
        return std::pow(kPoints[i], power);
      };
      filter.push_back(llvm::map_to_vector(llvm::seq(kTaps), [&](int64_t tap) {
        return raise(tap, kTaps) / value;
      }));
      for (int64_t row = 0; row < kTile; ++row)
        output[row][i] = raise(row, kTile);
    }
  }

  Matrix input, filter, output;
};

} // namespace

/// Multiplies a small constant matrix by the vector whose element i is
/// `getTerm(i)`, and joins the results along `axis`.
static Expr combine(const Matrix &matrix, int64_t axis,
                    function_ref<Expr(int64_t)> getTerm) {
  SmallVector<Expr> rows;
  for (const Row &row : matrix) {
    std::optional<Expr> sum;
    for (auto [i, factor] : llvm::enumerate(row))
      if (factor != 0) {
        Expr term = getTerm(static_cast<int64_t>(i));
        term = factor == 1 ? term : term * factor;
        sum = sum ? *sum + term : term;
      }
    rows.push_back(*sum);
  }
  return rows[0].getBuilder().concat(rows, axis);
}

static Expr take(Expr x, int64_t axis, Dim start, Dim extent = 1,
                 Dim step = 1) {
  Box box(x);
  box.starts[axis] = start;
  box.extents[axis] = extent;
  box.steps[axis] = step;
  return x.getBuilder().slice(x, box);
}

/// The result is as large as whole tiles make it.
static Expr convolveByTiles(Expr x, Expr filter, const Dims &lows, Dim down,
                            Dim across) {
  static const Transforms transforms;
  CoreBuilder &b = x.getBuilder();
  Dim batch = x.dim(0), channels = x.dim(3), columns = filter.dim(3);

  filter = b.reshape(filter, {1, 1, kTaps, kTaps, channels, columns});
  for (int64_t axis : {0, 1})
    filter = combine(transforms.filter, axis,
                     [&](int64_t i) { return take(filter, axis + 2, i); });

  Dims highs = {down * kTile + (kTaps - 1) - lows[0] - x.dim(1),
                across * kTile + (kTaps - 1) - lows[1] - x.dim(2)};
  x = b.pad(x, x.like(0), {0, lows[0], lows[1], 0},
            {0, max(highs[0], 0), max(highs[1], 0), 0});
  x = b.reshape(x, {1, 1, batch, x.dim(1), x.dim(2), channels});
  for (int64_t axis : {0, 1})
    x = combine(transforms.input, axis, [&](int64_t i) {
      return take(x, axis + 3, i, axis == 0 ? down : across, kTile);
    });

  x = b.dot(b.reshape(x, {kPatch * kPatch, batch * down * across, channels}),
            b.reshape(filter, {kPatch * kPatch, channels, columns}));
  x = b.reshape(x, {kPatch, kPatch, batch, down, 1, across, 1, columns});
  x = combine(transforms.output, 6, [&](int64_t i) { return take(x, 1, i); });
  x = combine(transforms.output, 4, [&](int64_t i) { return take(x, 0, i); });
  return b.reshape(x, {batch, down * kTile, across * kTile, columns});
}

/// With fewer channels the transforms cost more than they save, and with fewer
/// pixels so does reading four times the weights.
static bool isWorthwhile(core::ConvOp conv, int64_t minChannels) {
  constexpr int64_t kMinExtent = 12;
  ArrayRef<int64_t> filter = conv.getFilter().getType().getShape(),
                    result = conv.getType().getShape();
  auto isOne = [](int64_t value) { return value == 1; };
  auto isKnownPadding = [](Value low) { return getConstantIntValue(low) >= 0; };
  bool is3x3 = filter.size() == 4 && filter[0] == kTaps && filter[1] == kTaps;
  if (!is3x3 || !conv.getType().getElementType().isF32())
    return false;
  bool isLarge = std::min(filter[2], filter[3]) >= minChannels &&
                 std::min(result[1], result[2]) >= kMinExtent;
  bool isDense = conv.getGroups() == 1 &&
                 llvm::all_of(conv.getStrides(), isOne) &&
                 llvm::all_of(conv.getDilations(), isOne);
  bool isStatic = ShapedType::isStaticShape(
                      conv.getInput().getType().getShape().drop_front()) &&
                  llvm::all_of(conv.getLows(), isKnownPadding);
  return isLarge && isDense && isStatic && isFiniteConstant(conv.getFilter());
}

/// The transforms spread each pixel's rounding errors over a whole tile, to
/// results that the pixel cannot reach. That does no harm if an image's pixels
/// are of like size, and none is NaN or near to overflowing.
static Expr hasEvenPixels(Expr x) {
  using enum core::ScalarFn;
  constexpr double kMostRatio = 32, kHugeSquare = 1e30;
  CoreBuilder &b = x.getBuilder();
  Expr squares = b.reduce(Add, x * x, {3});
  Expr largest = b.reduce(Max, squares, {1, 2}),
       least = b.reduce(Min, squares, {1, 2});
  return b.reduce(And,
                  (largest <= least * (kMostRatio * kMostRatio)) &
                      (largest < kHugeSquare),
                  {0});
}

static void rewrite(core::ConvOp conv, CoreBuilder &b) {
  OpBuilder &builder = b.getOpBuilder();
  Expr x = b.wrap(conv.getInput()), filter = b.wrap(conv.getFilter());
  Dims lows = llvm::map_to_vector(conv.getLows(),
                                  [&](Value low) { return Dim(b, low); }),
       shape = b.wrap(conv).dims();
  Dim down = ceilDiv(shape[1], kTile), across = ceilDiv(shape[2], kTile);
  shape[0] = x.dim(0);
  Dims whole = {shape[0], down * kTile, across * kTile, shape[3]};

  Value isTame = builder.createOrFold<arith::IndexCastOp>(
      b.loc, builder.getI1Type(),
      b.materialize(b.getElements(hasEvenPixels(x))[0]));
  auto yield = [&](Expr result) {
    scf::YieldOp::create(builder, b.loc, result.getValue());
  };
  Type type = conv.getType().clone(
      {conv.getInput().getType().getDimSize(0), *whole[1].getConstant(),
       *whole[2].getConstant(), conv.getType().getDimSize(3)});
  auto branch = scf::IfOp::create(builder, b.loc, type, isTame,
                                  /*addThenBlock=*/true, /*addElseBlock=*/true);
  builder.setInsertionPointToEnd(branch.thenBlock());
  yield(convolveByTiles(x, filter, lows, down, across));
  builder.setInsertionPointToEnd(branch.elseBlock());
  yield(b.emit<core::ConvOp>(x.getElementType(), whole, x, filter, lows,
                             conv.getStrides(), conv.getDilations(), 1));

  builder.setInsertionPointAfter(branch);
  Expr result =
      take(take(b.wrap(branch.getResult(0)), 1, 0, shape[1]), 2, 0, shape[2]);
  conv.replaceAllUsesWith(b.conform(result, conv.getType()).getValue());
}

namespace {

struct Winograd : dv::impl::WinogradPassBase<Winograd> {
  using Base::Base;

  void runOnOperation() override {
    LogicalResult result =
        rewriteContractions(getOperation(), [&](Operation *op, CoreBuilder &b) {
          if (auto conv = dyn_cast<core::ConvOp>(op);
              conv && isWorthwhile(conv, minChannels))
            rewrite(conv, b);
        });
    if (failed(result))
      signalPassFailure();
  }
};

} // namespace
