// --dv-quantize: stores float32 weights in 8 bits, with a scale for each column
// or for each row of a table.
//
//   dot(x, w)      =>   dot(x, q) * scales
//   gather(w, i)   =>   cast(gather(q, i)) * gather(scales, i)
//
// If the range of x is known, x is rounded to 256 levels too:
//
//   dot(x, w)      =>   cast(dot(round(x / steps), q) : i32) * scales
//
// A few channels of a transformer's activations are far larger than the rest,
// and one step for all would round the rest to nothing. So each channel has a
// step of its own, which its row of the weights takes up. The two share the
// unevenness equally, as in SmoothQuant.

#include "dv/Core/Data.h"
#include "dv/Core/Rewrite.h"
#include "dv/Schedule/Passes.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/TypeUtilities.h"

namespace dv {
#define GEN_PASS_DEF_QUANTIZEPASS
#include "dv/Schedule/Passes.h.inc"
} // namespace dv

using namespace mlir;
using namespace dv;

using Floats = std::vector<float>;

static constexpr float kLargestWeight = 127, kLargestLevel = 255;

namespace {

/// A constant as a matrix whose last axis is the columns.
struct FloatMatrix {
  explicit FloatMatrix(Value constant)
      : tensor(toTensor(findConstant(constant).getValue())
                   .clone()
                   .reshape(core::getShape(constant).vec())),
        columns(tensor.getShape().back()), rows(tensor.size() / columns) {}

  MutableArrayRef<float> getRow(int64_t row) const {
    return {tensor.values<float>().data() + row * columns,
            static_cast<size_t>(columns)};
  }

  /// Divides each element by its scale, and rounds it.
  template <typename Scales>
  rt::Tensor toBytes(Scales &&getScale) const {
    rt::Tensor bytes = rt::Tensor::allocate(rt::DType::I8, tensor.getShape());
    int8_t *next = bytes.values<int8_t>().data();
    for (int64_t row = 0; row < rows; ++row)
      for (auto [column, value] : llvm::enumerate(getRow(row)))
        *next++ =
            static_cast<int8_t>(std::lrint(value / getScale(row, column)));
    return bytes;
  }

  rt::Tensor tensor;
  int64_t columns, rows;
};

/// An activation as integers: (levels - zero) * steps.
struct Levels {
  Value levels;
  int64_t zero = 0;
  /// One for each channel.
  Floats steps;
};

} // namespace

static float findLargest(ArrayRef<float> values) {
  float largest = 0;
  for (float value : values)
    largest = std::max(largest, std::abs(value));
  return largest;
}

/// It is never subnormal, since a request would flush that to zero.
static float getScale(float largest) {
  return std::max(largest / kLargestWeight, std::numeric_limits<float>::min());
}

static Expr emitTensor(CoreBuilder &b, const rt::Tensor &tensor) {
  return b.constant(toAttribute(b.loc.getContext(), tensor));
}

static Expr emitFloats(CoreBuilder &b, const Floats &values) {
  return emitTensor(b, rt::Tensor::borrow(rt::DType::F32, {std::ssize(values)},
                                          values.data()));
}

static void quantizeTable(core::GatherOp op, CoreBuilder &b) {
  FloatMatrix table(op.getInput());
  Floats scales;
  for (int64_t row = 0; row < table.rows; ++row)
    scales.push_back(getScale(findLargest(table.getRow(row))));
  rt::Tensor bytes =
      table.toBytes([&](int64_t row, size_t) { return scales[row]; });
  Expr indices = b.wrap(op.getIndices());
  Expr rows = b.gather(emitTensor(b, bytes), indices, 0),
       factors = b.gather(b.reshape(emitFloats(b, scales), {table.rows, 1}),
                          indices, 0);
  replace(op, convert(rows, factors.getElementType()) * factors);
}

/// The weights in bytes, and each column's scale.
static std::pair<rt::Tensor, Floats>
quantizeColumns(const FloatMatrix &matrix) {
  Floats scales(matrix.columns);
  for (int64_t row = 0; row < matrix.rows; ++row)
    for (auto [largest, value] : llvm::zip(scales, matrix.getRow(row)))
      largest = std::max(largest, std::abs(value));
  llvm::transform(scales, scales.begin(), getScale);
  return {
      matrix.toBytes([&](int64_t, size_t column) { return scales[column]; }),
      scales};
}

/// The range of `op`'s input, if it is known and integer sums cannot overflow.
static DenseFPElementsAttr getInputRange(Operation *op) {
  constexpr int64_t kDeepest = 1 << 16;
  ArrayRef<int64_t> steps = core::getShape(op->getOperand(1)).drop_back();
  auto range = op->getAttrOfType<DenseFPElementsAttr>(kInputRangeAttr);
  if (!range || !range.getElementType().isF32() ||
      range.getType().getShape() != ArrayRef<int64_t>{2, steps.back()} ||
      ShapedType::getNumElements(steps) > kDeepest)
    return nullptr;
  auto isFinite = [](float bound) { return std::isfinite(bound); };
  return llvm::all_of(range.getValues<float>(), isFinite) ? range : nullptr;
}

/// Chooses the steps and the zero for the input of `users`.
static Levels chooseLevels(ArrayRef<Operation *> users) {
  size_t channels = getInputRange(users[0]).size() / 2;
  Floats lows(channels), highs(channels), weights(channels);
  for (Operation *user : users) {
    auto range = getInputRange(user).getValues<float>();
    for (size_t i = 0; i < channels; ++i) {
      lows[i] = std::min(lows[i], range[i]);
      highs[i] = std::max(highs[i], range[channels + i]);
    }
    FloatMatrix matrix(user->getOperand(1));
    for (int64_t row = 0; row < matrix.rows; ++row)
      weights[row % channels] =
          std::max(weights[row % channels], findLargest(matrix.getRow(row)));
  }
  Floats sizes;
  for (auto [low, high] : llvm::zip(lows, highs))
    sizes.push_back(std::max(-low, high));
  // A channel that was nearly silent in calibration may not stay so.
  constexpr float kTiny = 1e-18, kLeastShare = 1.0F / 1024;
  Floats sorted = sizes;
  llvm::sort(sorted);
  float leastSize = std::max(
            {sorted[channels / 2], sorted.back() * kLeastShare, kTiny}),
        leastWeight = std::max(findLargest(weights) * kLeastShare, kTiny);
  Levels result;
  float least = 0, most = 0;
  for (size_t i = 0; i < channels; ++i) {
    float share = std::sqrt(std::max(sizes[i], leastSize) /
                            std::max(weights[i], leastWeight));
    result.steps.push_back(share);
    least = std::min(least, lows[i] / share);
    most = std::max(most, highs[i] / share);
  }
  float unit = std::max((most - least) / kLargestLevel, kTiny);
  for (float &step : result.steps)
    step *= unit;
  result.zero = std::lrint(-least / unit);
  return result;
}

/// Moves a convolution's padding out, where it can have another value than 0.
static Expr padExplicitly(core::ConvOp conv, Expr x, Expr value) {
  CoreBuilder &b = x.getBuilder();
  Dims lows(x.rank(), 0), highs = lows;
  Expr result = b.wrap(conv), filter = b.wrap(conv.getFilter());
  for (int64_t i = 0; i < x.rank() - 2; ++i) {
    lows[i + 1] = Dim(b, conv.getLows()[i]);
    Dim reach = (result.dim(i + 1) - 1) * conv.getStrides()[i] +
                (filter.dim(i) - 1) * conv.getDilations()[i] + 1;
    highs[i + 1] = max(reach - lows[i + 1] - x.dim(i + 1), 0);
    conv.getLowsMutable()[i].set(b.materialize(0));
  }
  return b.pad(x, value, lows, highs);
}

namespace {

struct Quantize : dv::impl::QuantizePassBase<Quantize> {
  using Base::Base;

  void runOnOperation() override {
    inputs.clear();
    auto rewrite = [&](Operation *op, CoreBuilder &b) {
      if (auto gather = dyn_cast<core::GatherOp>(op))
        quantizeTable(gather, b);
      else if (hasRange(op))
        quantizeBoth(op, b);
      else
        quantizeWeights(op, b);
    };
    if (failed(rewriteOps(
            getOperation(), [&](Operation *op) { return isChosen(op); },
            rewrite)))
      signalPassFailure();
    // Or else alike kernels would differ.
    getOperation().walk([](Operation *op) { op->removeAttr(kInputRangeAttr); });
  }

  bool isWorthIt(Value weights) const {
    auto type = cast<RankedTensorType>(weights.getType());
    return type.getElementType().isF32() && type.hasStaticShape() &&
           type.getNumElements() >= std::max<int64_t>(minElements, 1) &&
           isFiniteConstant(weights);
  }

  bool isChosen(Operation *op) const {
    // A narrower row would save little, beside its scale.
    constexpr int64_t kNarrowestRow = 4;
    if (auto gather = dyn_cast<core::GatherOp>(op)) {
      ArrayRef<int64_t> shape = core::getShape(gather.getInput());
      return gather.getAxis() == 0 && shape.size() == 2 &&
             shape[1] >= kNarrowestRow && isWorthIt(gather.getInput());
    }
    auto conv = dyn_cast<core::ConvOp>(op);
    return isUniformFloat(op) && (!conv || conv.getGroups() == 1) &&
           isWorthIt(op->getOperand(1));
  }

  static bool hasRange(Operation *op) {
    auto mayCrop = [](Value low) {
      return getConstantIntValue(low).value_or(0) < 0;
    };
    auto conv = dyn_cast<core::ConvOp>(op);
    return op->hasTrait<core::Contraction>() && getInputRange(op) &&
           !(conv && llvm::any_of(conv.getLows(), mayCrop));
  }

  static void quantizeWeights(Operation *op, CoreBuilder &b) {
    auto [bytes, scales] = quantizeColumns(FloatMatrix(op->getOperand(1)));
    Expr x = b.wrap(op->getOperand(0));
    Expr sums =
        redoContraction(op, x, emitTensor(b, bytes), x.getElementType());
    replace(op, sums * emitFloats(b, scales));
  }

  /// The contractions of a block that read one tensor share its levels.
  const Levels &getLevels(Operation *op, CoreBuilder &b) {
    Value input = op->getOperand(0);
    auto [known, isNew] = inputs.try_emplace({input, op->getBlock()});
    if (!isNew)
      return known->second;
    SmallVector<Operation *> users;
    for (Operation *user : input.getUsers())
      if (user->getBlock() == op->getBlock() && hasRange(user) &&
          isChosen(user) && user->getOperand(0) == input)
        users.push_back(user);
    Levels &levels = known->second = chooseLevels(users);

    // In 16 bits the levels fit around a zero of 0.
    int64_t lowest = -levels.zero;
    Type type = b.getOpBuilder().getI16Type();
    if (byteInputs == "ui8" || byteInputs == "i8") {
      lowest = byteInputs == "i8" ? INT8_MIN : 0;
      type = b.getOpBuilder().getIntegerType(8, /*isSigned=*/false);
      if (lowest < 0)
        type = b.getOpBuilder().getI8Type();
    }
    Floats inverses;
    for (float step : levels.steps)
      inverses.push_back(1 / step);
    auto zero = static_cast<double>(levels.zero);
    // The cast truncates, which rounds what is positive.
    Expr x = b.wrap(input) * emitFloats(b, inverses) + (zero + 0.5);
    x = convert(min(max(x, 0), kLargestLevel), b.getOpBuilder().getI32Type());
    levels.levels = convert(x + Dim(lowest), type).getValue();
    levels.zero += lowest;
    return levels;
  }

  void quantizeBoth(Operation *op, CoreBuilder &b) {
    const Levels &input = getLevels(op, b);
    FloatMatrix matrix(op->getOperand(1));
    for (int64_t row = 0; row < matrix.rows; ++row)
      for (float &weight : matrix.getRow(row))
        weight *= input.steps[row % input.steps.size()];
    auto [bytes, scales] = quantizeColumns(matrix);

    Expr x = b.wrap(input.levels), weights = emitTensor(b, bytes);
    auto conv = dyn_cast<core::ConvOp>(op);
    if (conv && input.zero != 0)
      x = padExplicitly(conv, x, x.like(Dim(input.zero)));
    Type i32 = b.getOpBuilder().getI32Type();
    Expr sums = redoContraction(op, x, weights, i32);
    if (input.zero != 0) {
      int64_t rank = weights.rank();
      Axes steps = llvm::to_vector(llvm::seq(conv ? 0 : rank - 2, rank - 1));
      sums = sums - b.reduce(core::ScalarFn::Add, convert(weights, i32), steps,
                             /*keepDims=*/true) *
                        Dim(input.zero);
    }
    Expr factors = emitFloats(b, scales);
    replace(op, convert(sums, factors.getElementType()) * factors);
  }

  DenseMap<std::pair<Value, Block *>, Levels> inputs;
};

} // namespace
