// Rules for the ops of TensorFlow's newer quantiser, in which a level stands
// for (level - zero) * scale. A hybrid op takes floats and quantises each item
// of the batch itself.

#include "Families/Quantized.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

#include <protozero/pbf_reader.hpp>

using namespace mlir;
using namespace dv;
using enum core::ScalarFn;

namespace {

/// Scalars, or vectors that are shaped to broadcast along one axis.
struct Affine {
  Expr scale, zero;
};

/// Where a convolution's tensors keep their axes. Each list is a permutation to
/// the layout of `core.conv`.
struct ConvolutionLayout {
  Axes input, filter, output;
};

} // namespace

/// From the inputs at `first`, for the tensor `x`. The names of the attributes
/// start with `prefix`.
static Affine readAffine(const Node &n, size_t first, const Twine &prefix,
                         Expr x) {
  Affine affine{n[first], n[first + 1]};
  requireAll(affine.scale > 0, "the scales must be positive");
  int64_t axis = n.getInt((prefix + "quantization_axis").str(), -1);
  Dims shape = axis == -1 ? Dims() : Dims{x.dim(axis)};
  for (Expr *part : {&affine.scale, &affine.zero}) {
    *part = reshape(*part, n.b.unify(part->dims(), shape,
                                     "the scales and the quantised axis"));
    if (axis != -1)
      *part = alongAxis(*part, x.resolveAxis(axis), x.rank());
  }
  return affine;
}

/// The same for weights, as scalars or as vectors along their axis `channels`.
static Affine readWeightAffine(const Node &n, size_t first, int64_t channels) {
  int64_t axis = n.getInt("rhs_quantization_axis", -1);
  if (axis != -1 && axis != channels)
    rt::fail("weights can be quantised only along the result's channels");
  auto [scale, zero] = readAffine(n, first, "rhs_", n[1]);
  return {reshape(scale, scale.size()), reshape(zero, zero.size())};
}

static Expr clampToResult(const Node &n, const Twine &prefix, Expr levels) {
  Dim lowest = n.getInt((prefix + "quantization_min_val").str()),
      highest = n.getInt((prefix + "quantization_max_val").str());
  return convert(max(min(levels, highest), lowest), n.getResultElement());
}

/// levels * factor + zero as int64, where the float64 `factor` has 31 bits.
static Expr rescaleLevels(Expr levels, Expr factor, Expr zero) {
  CoreBuilder &b = levels.getBuilder();
  auto parts =
      b.call("float.to_fixed", factor, {},
             {{b.getI64(), factor.dims()}, {b.getI64(), factor.dims()}});
  Expr half = apply(Shl, {parts[1].like(1), parts[1] - 1});
  return apply(Shr, {toI64(levels) * parts[0] + half, parts[1]}) + toI64(zero);
}

static Expr roundToLevels(Expr x, Expr inverseScale, Expr zero) {
  return toI64(floor(x * inverseScale + 0.5)) + toI64(zero);
}

static Results quantizeUniformly(const Node &n) {
  auto [scale, zero] = readAffine(n, 1, "", n[0]);
  return clampToResult(n, "", roundToLevels(n[0], 1 / scale, zero));
}

static Results dequantizeUniformly(const Node &n) {
  auto [scale, zero] = readAffine(n, 1, "", n[0]);
  return toF32(toI32(n[0]) - zero) * scale;
}

static Expr changeAffine(Expr x, const Affine &from, const Affine &to) {
  return rescaleLevels(toI32(x) - from.zero,
                       toF64(from.scale) / toF64(to.scale), to.zero);
}

static Results requantizeUniformly(const Node &n) {
  Affine from = readAffine(n, 1, "input_", n[0]),
         to = readAffine(n, 3, "output_", n[0]);
  return clampToResult(n, "output_", changeAffine(n[0], from, to));
}

static Results addUniformly(const Node &n) {
  Affine left = readAffine(n, 2, "lhs_", n[0]),
         right = readAffine(n, 4, "rhs_", n[1]),
         to = readAffine(n, 6, "output_", n[0]);
  auto change = [&](Expr x, const Affine &from) {
    return clampToResult(n, "output_", changeAffine(x, from, to));
  };
  Expr first = change(n[0], left);
  return clampToResult(n, "output_", first + change(n[1], right) - to.zero);
}

static Results clipUniformly(const Node &n) {
  int64_t axis = n.getInt("quantization_axis", -1);
  auto spread = [&](size_t position) {
    return axis == -1
               ? n.getScalar(position)
               : alongAxis(n[position], n[0].resolveAxis(axis), n[0].rank());
  };
  return min(max(n[0], spread(1)), spread(2));
}

/// Gives `x` as int8, with a scale and a zero for each position of its first
/// axis.
static std::pair<Expr, Affine> quantizeBatch(Expr x) {
  CoreBuilder &b = x.getBuilder();
  Axes others = llvm::to_vector(llvm::seq<int64_t>(1, x.rank()));
  Expr low = toF64(min(b.reduce(Min, x, others, /*keepDims=*/true), 0)),
       high = toF64(max(b.reduce(Max, x, others, /*keepDims=*/true), 0));
  Expr scale = toF32((high - low) / 255), inverse = toF32(255 / (high - low));
  Expr isUsable = differ(scale, 0) & isFinite(inverse);
  // The end that is nearer to zero gives the smaller rounding error.
  Expr below = low / toF64(scale), above = high / toF64(scale);
  Expr zero =
      select(128 + abs(below) < 127 + abs(above), -128 - below, 127 - above);
  zero = toI32(keepIf(isUsable, roundExactly(clamp(zero, -128, 127))));
  Expr levels = roundToLevels(x, keepIf(isUsable, inverse), zero);
  // Without a usable range the levels are zero, and a NaN shows in the scale.
  return {convert(clamp(levels, -128, 127), b.getOpBuilder().getI8Type()),
          {scale, zero}};
}

/// A dot or a convolution, with the result's channels last. `channels` is where
/// the node's own weights have them.
static Expr contractUniformly(const Node &n, Expr x, Expr weights,
                              int64_t channels,
                              function_ref<Expr(Expr, Expr)> contract,
                              bool isGrouped = false) {
  if (n.kind.ends_with("Hybrid")) {
    Affine right = readWeightAffine(n, 2, channels);
    auto [levels, left] = quantizeBatch(x);
    return toF32(contractLevels(levels, left.zero, weights, right.zero,
                                contract, isGrouped)) *
           left.scale * right.scale;
  }
  Affine left{n.getScalar(2), n.getScalar(3)},
      right = readWeightAffine(n, 4, channels), to{n[6], n[7]};
  Expr sums =
      contractLevels(x, left.zero, weights, right.zero, contract, isGrouped);
  if (to.scale.rank() > 1 || to.zero.rank() > 1)
    rt::fail("the result can be quantised only along its channels");
  Expr factor = toF64(left.scale) * toF64(right.scale) / toF64(to.scale);
  return clampToResult(n, "output_", rescaleLevels(sums, factor, to.zero));
}

static Results multiplyUniformly(const Node &n) {
  return contractUniformly(n, n[0].expectRank(2, "a matrix"), n[1], 1,
                           multiplyLevels);
}

/// The attribute is a serialized message. Its fields are the input's batch,
/// feature and spatial axes, and then the like for the filter and the result.
static ConvolutionLayout readConvolutionLayout(const Node &n,
                                               int64_t rank) try {
  using enum protozero::pbf_wire_type;
  StringRef message = n.getString("dimension_numbers");
  // A message leaves out an axis that is 0.
  std::array<Axes, 10> fields = {
      {{}, {0}, {0}, {}, {0}, {0}, {}, {0}, {0}, {}}};
  if (message.empty()) {
    fields[2] = fields[4] = fields[8] = {1};
    fields[3] = fields[6] = fields[9] =
        llvm::to_vector(llvm::seq<int64_t>(2, rank));
  }
  for (protozero::pbf_reader reader(message.data(), message.size());
       reader.next();) {
    bool isKnown = reader.tag() < fields.size(), isList = reader.tag() % 3 == 0;
    if (isKnown && isList && reader.has_wire_type(length_delimited))
      llvm::append_range(fields[reader.tag()], reader.get_packed_int64());
    else if (isKnown && !isList && reader.has_wire_type(varint))
      fields[reader.tag()] = {reader.get_int64()};
    else
      rt::fail("the dimension numbers are damaged");
  }
  auto gather = [&](std::initializer_list<int> numbers) {
    Axes order;
    for (int number : numbers)
      llvm::append_range(order, fields[number]);
    if (!std::ranges::is_permutation(order, llvm::to_vector(llvm::seq(rank))))
      rt::fail("the dimension numbers must name each axis once");
    return order;
  };
  return {gather({1, 3, 2}), gather({6, 4, 5}), gather({7, 9, 8})};
} catch (const protozero::exception &) {
  rt::fail("the dimension numbers are damaged");
}

/// A convolution into int32, of operands in the layout of `core.conv`.
static Expr slideUniformly(const Node &n, Expr x, Expr filter, int64_t groups) {
  int64_t count = x.rank() - 2;
  auto readSteps = [&](StringRef name) {
    Axes steps = n.getInts(name);
    if (steps.empty())
      steps.assign(count, 1);
    if (std::ssize(steps) != count || *llvm::min_element(steps) < 1)
      rt::fail(name.str(), " needs a positive entry for each spatial axis");
    return steps;
  };
  Axes strides = readSteps("window_strides"), gaps = readSteps("lhs_dilation"),
       dilations = readSteps("rhs_dilation"),
       given = n.getInts("explicit_padding");
  StringRef padding = n.getString("padding");
  if (padding != "EXPLICIT")
    given.assign(2 * count, 0);
  if (std::ssize(given) != 2 * count || *llvm::min_element(given) < 0)
    rt::fail("the padding needs two entries for each spatial axis");
  Dims lows, extents;
  for (int64_t i = 0; i < count; ++i) {
    Dim extent = max((x.dim(i + 1) - 1) * gaps[i] + 1, 0),
        reach = (filter.dim(i) - 1) * dilations[i] + 1;
    if (gaps[i] > 1)
      x = flatten(resizeAxis(expand(x, i + 2), i + 2, gaps[i]), i + 1, i + 3);
    Dim total = given[2 * i] + given[2 * i + 1];
    if (padding == "SAME")
      total = max(
          (ceilDiv(extent, strides[i]) - 1) * strides[i] + reach - extent, 0);
    lows.push_back(padding == "SAME" ? floorDiv(total, 2) : given[2 * i]);
    extents.push_back(ceilDiv(max(extent + total - reach + 1, 0), strides[i]));
  }
  return n.b.emit<core::ConvOp>(n.b.getOpBuilder().getI32Type(),
                                chain({x.dim(0), extents, filter.dim(-1)}), x,
                                filter, lows, strides, dilations, groups);
}

static Results convolveUniformly(const Node &n) {
  int64_t rank = n[0].rank(), groups = n.getInt("feature_group_count", 1);
  if (rank < 3 || rank > 5 || groups < 1 ||
      n.getInt("batch_group_count", 1) != 1)
    rt::fail("it needs 1 to 3 spatial axes, and cannot group the batch");
  ConvolutionLayout layout = readConvolutionLayout(n, rank);
  Expr x = n.b.transpose(n[0], layout.input),
       filter =
           n.b.transpose(n[1].expectRank(rank, "the filter"), layout.filter);
  n.b.unify(x.dim(-1), filter.dim(-2) * groups,
            "the depths of the input and the filter");
  n.b.require(
      (0 < filter.size()) &
          equal(floorDiv(filter.dim(-1), groups) * groups, filter.dim(-1)),
      "the filters are empty, or do not divide into the groups");
  auto contract = [&](Expr input, Expr weights) {
    return slideUniformly(n, input, weights, groups);
  };
  Expr result = contractUniformly(n, x, filter, layout.filter.back(), contract,
                                  groups > 1);
  return n.b.transpose(result, invertPermutationVector(layout.output));
}

void dv::addUniformQuantizedRules(RuleTable &rules) {
  rules["UniformDequantize"].emit = dequantizeUniformly;
  rules["UniformQuantize"].emit = quantizeUniformly;
  rules["UniformQuantizedClipByValue"].emit = clipUniformly;
  rules["UniformQuantizedConvolutionHybrid"].emit = convolveUniformly;
  rules["UniformQuantizedDotHybrid"].emit = multiplyUniformly;
  // The host turns the scales into fixed point, if they are not constant.
  rules["UniformQuantizedAdd"] = onHost(addUniformly);
  rules["UniformQuantizedConvolution"] = onHost(convolveUniformly);
  rules["UniformQuantizedDot"] = onHost(multiplyUniformly);
  rules["UniformRequantize"] = onHost(requantizeUniformly);
}
