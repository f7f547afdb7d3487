// Rules for convolutions and their gradients, which are convolutions too.

#include "Families/Window.h"

using namespace mlir;
using namespace dv;

namespace {

/// The shapes of a convolution, with a depthwise filter seen as a grouped one.
struct Convolution {
  Convolution(const Node &n, const Dims &inputShape, const Dims &filterShape)
      : n(n), window(n), input(window.arrange(inputShape)),
        filter(filterShape) {
    n.b.unify(std::ssize(filter), window.rank(),
              "the ranks of the filter and the input");
    Dim &depth = filter[filter.size() - 2];
    if (n.kind.starts_with("Depthwise")) {
      input.back() = n.b.unify(input.back(), depth,
                               "the depths of the input and the filter");
      filter.back() = filter.back() * depth;
      depth = 1;
      if (!input.back().getConstant())
        rt::fail("the depth must be known when compiling; fix it with "
                 "--input-shape");
    }
    // With a dynamic depth there is one group, or else an error.
    groups = std::max<int64_t>(
        floorDiv(input.back(), depth).getConstant().value_or(1), 1);
    input.back() = n.b.unify(input.back(), depth * groups,
                             "the depths of the input and the filter");
    n.b.require(equal(floorDiv(filter.back(), groups) * groups, filter.back()),
                "{} filters do not divide into {} groups",
                {filter.back(), groups});
    n.b.require(0 < product(ArrayRef(filter).drop_back()),
                "the filter is empty");
    window.slide(input, ArrayRef(filter).drop_back(2));
    output = window.getResultShape(input.front(), filter.back());
  }

  Expr emit(Expr x, Expr weights, const Dims &shape, const Dims &lows,
            const Axes &strides, const Axes &dilations) const {
    if (x.getElementType() != weights.getElementType())
      rt::fail("the operands differ in type");
    return n.b.emit<core::ConvOp>(x.getElementType(), shape, x, weights, lows,
                                  strides, dilations, groups);
  }

  Expr getInput(Expr x) const { return reshape(window.arrange(x), input); }
  Expr getGradient(Expr x) const {
    x = window.arrange(x);
    n.b.unify(x.dims(), output, "the gradient and the convolution's result");
    return reshape(x, output);
  }

  const Node &n;
  Window window;
  Dims input, filter, output;
  int64_t groups;
};

} // namespace

static Results convolve(const Node &n) {
  Convolution conv(n, n[0].dims(), n[1].dims());
  const Window &window = conv.window;
  Expr input = conv.getInput(n[0]);
  return window.restore(conv.emit(input, reshape(n[1], conv.filter),
                                  conv.output, window.lows, window.strides,
                                  window.dilations));
}

/// Conv2D or Conv3D, with any number of batch axes.
static Results convolveAnyRank(const Node &n) {
  int64_t batchRank = n.getInt("batch_dims", 1), rank = n[1].rank();
  n[0].expectRank(batchRank + rank - 1, "the input");
  Builder &builder = n.b.getOpBuilder();
  bool hasChannelsFirst = n.getString("data_format") == "CHANNELS_FIRST";
  SmallVector<NamedAttribute> options = {
      {"data_format",
       builder.getStringAttr(hasChannelsFirst ? "NCHW" : "NHWC")}};
  if (n.getInts("dilations").empty())
    options.emplace_back("dilations", builder.getI64ArrayAttr(Axes(rank, 1)));
  Expr y = applyAs(n, rank == 5 ? "Conv3D" : "Conv2D",
                   {flatten(n[0], 0, batchRank), n[1]}, options);
  return reshape(y, chain({dimsOf(n[0], 0, batchRank), dimsOf(y, 1)}));
}

/// The last two inputs are the paddings and the filter.
static Expr mirrorAndConvolve(const Node &n, Expr x) {
  size_t last = n.inputs.size() - 1;
  Expr padded = applyAs(n, "MirrorPad", {x, n[last - 1]});
  return applyAs(n, "Conv2D", {padded, n[last]});
}

static Results resizeAndConvolve(const Node &n) {
  NamedAttribute corners(
      "align_corners",
      n.b.getOpBuilder().getBoolAttr(n.getBool("resize_align_corners")));
  Expr x = convert(n[0], n.b.getOpBuilder().getF32Type());
  x = applyAs(n, "ResizeBilinear", {x, n[1]}, corners);
  return mirrorAndConvolve(n, convert(x, n.getResultElement()));
}

/// Some versions take a shape, and others a tensor of that shape.
static Dims getShapeOperand(Expr x) {
  return x.getElementType().isInteger() && x.rank() == 1 ? readShape(x)
                                                         : x.dims();
}

/// Whether the strides share the taps out among the input's phases: its
/// positions modulo the stride. If they do so unevenly, there must be few.
static bool splitsIntoPhases(const Convolution &conv) {
  const Window &window = conv.window;
  auto isOne = [](int64_t value) { return value == 1; };
  if (conv.groups != 1 || llvm::all_of(window.strides, isOne) ||
      !llvm::all_of(window.dilations, isOne))
    return false;
  constexpr int64_t kMostUneven = 8;
  bool isEven = true;
  for (auto [size, stride] : llvm::zip(window.sizes, window.strides)) {
    if (size.getConstant().value_or(0) < stride)
      return false;
    isEven &= *size.getConstant() % stride == 0;
  }
  return isEven || llvm::product_of(window.strides) <= kMostUneven;
}

/// A phase with fewer taps than the others has zeros in the first place of the
/// mirrored filter. Those must not meet an infinity, so from `axis` on each
/// such phase has its own convolution. The filter's last axis has the phases.
static Expr convolvePhases(const Convolution &conv, Expr gradient, Expr filter,
                           Dims shape, Dims lows, int64_t axis = 0) {
  const Window &window = conv.window;
  auto isEven = [&](int64_t i) {
    return *window.sizes[i].getConstant() % window.strides[i] == 0;
  };
  Axes ones(lows.size(), 1);
  if (llvm::all_of(llvm::seq(axis, std::ssize(lows)), isEven))
    return conv.emit(gradient, filter, chain({shape, filter.dim(-1)}), lows,
                     ones, ones);
  int64_t stride = window.strides[axis];
  Dim width = floorDiv(filter.dim(-1), stride);
  SmallVector<Expr> parts;
  for (int64_t phase = 0; phase < stride; ++phase) {
    Dim taps = ceilDiv(window.sizes[axis] - phase, stride);
    Expr own = narrow(narrow(filter, -1, width * phase, width), axis,
                      filter.dim(axis) - taps, taps);
    lows[axis] = taps - 1;
    parts.push_back(convolvePhases(conv, gradient, own, shape, lows, axis + 1));
  }
  return gradient.getBuilder().concat(parts, gradient.rank() - 1);
}

/// A transposed convolution that multiplies no inserted zeros. The phases
/// become channels, and are then moved back into space. Along one axis,
///
///   result[stride * q + phase - low] = sum of gradient[q - j] * filter[stride
///   * j + phase]
static Expr differentiateByPhases(const Convolution &conv, Expr filter,
                                  Expr gradient) {
  const Window &window = conv.window;
  CoreBuilder &b = gradient.getBuilder();
  int64_t count = window.rank() - 2;
  Dim batch = conv.input.front(), depth = conv.input.back();
  Dims phases(window.strides.begin(), window.strides.end()), taps, lows, steps;
  for (int64_t axis = 0; axis < count; ++axis) {
    taps.push_back(ceilDiv(window.sizes[axis], phases[axis]));
    filter = resizeAxis(filter, axis, taps[axis] * phases[axis]);
    lows.push_back(taps[axis] - 1);
    steps.push_back(
        ceilDiv(conv.input[axis + 1] + window.lows[axis], phases[axis]));
  }
  // From [tap, phase]... to [tap..., output, phase..., input], with the taps
  // mirrored.
  Dims pairs;
  for (int64_t axis = 0; axis < count; ++axis)
    pairs.append({taps[axis], phases[axis]});
  filter = reshape(filter, chain({pairs, ArrayRef(conv.filter).take_back(2)}));
  filter = moveAxis(filter, -1, -2);
  for (int64_t axis = 0; axis < count; ++axis)
    filter = narrow(moveAxis(filter, axis + 1, -2), axis, lows[axis],
                    taps[axis], -1);
  Dim channels = product(phases) * depth;
  filter = reshape(filter, chain({taps, conv.filter.back(), channels}));

  Expr x = convolvePhases(conv, gradient, filter, chain({batch, steps}), lows);
  x = reshape(x, chain({batch, steps, phases, depth}));
  Axes order = {0};
  Dims whole = {batch};
  for (int64_t axis = 0; axis < count; ++axis) {
    order.append({1 + axis, 1 + count + axis});
    whole.push_back(steps[axis] * phases[axis]);
  }
  order.push_back(1 + 2 * count);
  x = reshape(b.transpose(x, order), chain({whole, depth}));
  for (int64_t axis = 0; axis < count; ++axis)
    x = narrow(x, axis + 1, window.lows[axis], conv.input[axis + 1]);
  return x;
}

static Results differentiateByInput(const Node &n) {
  Dims shape = getShapeOperand(n[0]);
  if (shape.size() == 2)
    shape = isChannelsFirst(n) ? chain({n[2].dim(0), n[1].dim(-2), shape})
                               : chain({n[2].dim(0), shape, n[1].dim(-2)});
  Convolution conv(n, shape, n[1].dims());
  const Window &window = conv.window;
  if (splitsIntoPhases(conv))
    return window.restore(differentiateByPhases(
        conv, reshape(n[1], conv.filter), conv.getGradient(n[2])));
  int64_t count = window.rank() - 2;
  // Mirrored, and with each group's inputs and outputs exchanged.
  Dim width = floorDiv(conv.filter.back(), conv.groups);
  Expr filter = reshape(
      n[1], chain({ArrayRef(conv.filter).drop_back(), {conv.groups, width}}));
  filter = flatten(moveAxis(moveAxis(filter, -1, count), -1, count + 1),
                   count + 1, count + 3);
  for (int64_t axis = 0; axis < count; ++axis)
    filter = narrow(filter, axis, filter.dim(axis) - 1, filter.dim(axis), -1);
  Expr gradient = window.undoStrides(conv.getGradient(n[2]));
  return window.restore(conv.emit(gradient, filter, conv.input,
                                  window.getReverseLows(), Axes(count, 1),
                                  window.dilations));
}

/// With one input to a group, each tap is a sum over pixels whose loop runs
/// along the channels.
static Expr differentiateDepthwise(const Convolution &conv, Expr x,
                                   Expr gradient) {
  CoreBuilder &b = x.getBuilder();
  const Window &window = conv.window;
  Expr patches = expand(window.getPatches(x, x.like(0)), -1);
  Dims pixels = dimsOf(gradient, 0, window.rank() - 1);
  gradient = reshape(
      gradient,
      chain({pixels,
             {1, conv.groups, floorDiv(conv.filter.back(), conv.groups)}}));
  if (gradient.dim(-1).is(1)) {
    patches = pick(patches, patches.rank() - 1, 0);
    gradient = pick(gradient, gradient.rank() - 1, 0);
  }
  return b.reduce(core::ScalarFn::Add, patches * gradient,
                  llvm::to_vector(llvm::seq(window.rank() - 1)));
}

/// The batch is summed over as channels are, and the gradient is the filter.
static Results differentiateByFilter(const Node &n) {
  Dims shape = getShapeOperand(n[1]);
  Convolution conv(n, n[0].dims(), shape);
  const Window &window = conv.window;
  int64_t count = window.rank() - 2;
  Dim depth = conv.filter[count];
  if (depth.is(1) && conv.groups > 1)
    return reshape(differentiateDepthwise(conv, conv.getInput(n[0]),
                                          conv.getGradient(n[2])),
                   shape);
  Expr x =
      reshape(conv.getInput(n[0]),
              chain({ArrayRef(conv.input).drop_back(), {conv.groups, depth}}));
  x = flatten(moveAxis(moveAxis(x, -1, 0), 1, -1), count + 1, count + 3);
  Expr gradient = moveAxis(conv.getGradient(n[2]), 0, count);
  Expr sums =
      conv.emit(x, gradient, chain({depth, window.sizes, conv.filter.back()}),
                window.lows, window.dilations, window.strides);
  return reshape(moveAxis(sums, 0, count), shape);
}

void dv::addConvolutionRules(RuleTable &rules) {
  rules["Conv"].emit = convolveAnyRank;
  rules["FusedPadConv2D"].emit = [](const Node &n) {
    return mirrorAndConvolve(n, n[0]);
  };
  rules["FusedResizeAndPadConv2D"].emit = resizeAndConvolve;
  for (std::string kind : {"Conv2D", "Conv3D", "DepthwiseConv2dNative"}) {
    rules[kind].emit = convolve;
    const char *version = kind == "Conv3D" ? "V2" : "";
    rules[kind + "BackpropFilter" + version].emit = differentiateByFilter;
    rules[kind + "BackpropInput" + version].emit = differentiateByInput;
  }
}
