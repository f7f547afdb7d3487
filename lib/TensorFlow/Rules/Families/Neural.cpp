// Rules for biases, normalisation, softmax and losses.

#include "Families/Rules.h"

using namespace mlir;
using namespace dv;
using enum core::ScalarFn;

namespace {

/// The channel axis of a node's input, and the others.
struct Channels {
  Channels(const Node &n, Expr x)
      : x(x), axis(x.resolveAxis(isChannelsFirst(n) ? 1 : -1)) {
    for (int64_t other = 0; other < x.rank(); ++other)
      if (other != axis)
        others.push_back(other);
  }

  /// A vector with one value for each channel, ready to broadcast.
  Expr spread(Expr vector) const {
    CoreBuilder &b = x.getBuilder();
    b.unify(vector.expectRank(1, "a per-channel operand").dim(0), x.dim(axis),
            "the length of a per-channel operand and the number of channels");
    return alongAxis(vector, axis, x.rank());
  }

  Expr sum(Expr y) const { return x.getBuilder().reduce(Add, y, others); }

  Expr x;
  int64_t axis;
  Axes others;
};

} // namespace

/// Pads `results` with the reserve spaces that only cuDNN would use.
static Results withReserves(const Node &n, Results results) {
  while (results.size() < n.resultTypes.size())
    results.push_back(n.b.scalar(n.getResultElement(results.size()), 0));
  return results;
}

static Results normalizeBatch(const Node &n) {
  Expr x = convert(n[0], n[1].getElementType());
  Channels channels(n, x);
  Expr center = n[3], variance = n[4], newMean = center, newVariance = variance;
  if (n.getBool("is_training", true)) {
    center = mean(x, channels.others);
    newMean = center;
    Expr deviation = x - channels.spread(center);
    variance = mean(deviation * deviation, channels.others);
    Dim count = 1;
    for (int64_t axis : channels.others)
      count = count * x.dim(axis);
    // The moving variance is the unbiased one.
    Type type = x.getElementType();
    newVariance = variance * (toScalar(n.b, count, type) /
                              toScalar(n.b, max(count - 1, 1), type));
    if (double rate = n.getFloat("exponential_avg_factor", 1); rate != 1) {
      newMean = (1 - rate) * n[3] + rate * newMean;
      newVariance = (1 - rate) * n[4] + rate * newVariance;
    }
  }
  Expr scale = n[1] / sqrt(variance + n.getFloat("epsilon", 1e-4));
  Expr y = (x - channels.spread(center)) * channels.spread(scale) +
           channels.spread(n[2]);
  return withReserves(n, {convert(y, n[0].getElementType()), newMean,
                          newVariance, center, variance});
}

static Results differentiateBatchNorm(const Node &n) {
  Expr gradient = convert(n[0], n[2].getElementType());
  Expr x = convert(n[1], n[2].getElementType());
  n.b.unify(gradient.dims(), x.dims(), "the gradient and the input");
  Channels channels(n, x);
  Expr inverse = 1 / sqrt(n[4] + n.getFloat("epsilon", 1e-4));
  Expr normal = (x - channels.spread(n[3])) * channels.spread(inverse);
  Expr direction = gradient;
  if (n.getBool("is_training", true))
    direction =
        gradient - channels.spread(mean(gradient, channels.others)) -
        normal * channels.spread(mean(gradient * normal, channels.others));
  Expr byInput = direction * channels.spread(n[2] * inverse);
  Expr nothing = n.b.broadcast(n[2].like(0), {0});
  return {convert(byInput, n[0].getElementType()),
          channels.sum(gradient * normal), channels.sum(gradient), nothing,
          nothing};
}

/// Logits less their row's maximum, so that exp cannot overflow.
static Expr shift(Expr logits) {
  Expr x = widenHalf(logits);
  return x - x.getBuilder().reduce(Max, x, {-1}, /*keepDims=*/true);
}

static Expr sumRows(Expr x) {
  return x.getBuilder().reduce(Add, x, {-1}, /*keepDims=*/true);
}

static Expr softmax(Expr logits) {
  Expr powers = exp(shift(logits));
  return convert(powers / sumRows(powers), logits.getElementType());
}

static Expr logSoftmax(Expr logits) {
  Expr shifted = shift(logits);
  return convert(shifted - log(sumRows(exp(shifted))), logits.getElementType());
}

static Results crossEntropy(const Node &n) {
  Dims shape = n.b.broadcastShapes(n[0].dims(), n[1].dims());
  Expr logits = n.b.broadcast(n[0], shape).expectRank(2, "the logits");
  return {n.b.reduce(Add, -logSoftmax(logits) * n[1], {1}),
          softmax(logits) - n[1]};
}

static Results sparseCrossEntropy(const Node &n) {
  Expr logits = n[0].expectRank(2, "the logits"),
       labels = n[1].expectRank(1, "the labels");
  Expr isValid = isBelow(labels, logits.dim(1));
  if (isUnderXla(n))
    labels = keepIf(isValid, labels);
  // The gather is what refuses a label out of range, for both results.
  Expr classes = n.b.iota(labels.getElementType(), logits.dim(1));
  Expr checked = alongAxis(n.b.gather(classes, labels, 0), 0, 2);
  Expr loss = -n.b.gather(logSoftmax(logits), labels, 1, 1);
  Expr gradient = softmax(logits) -
                  convert(equal(checked, classes), logits.getElementType());
  if (!isUnderXla(n))
    return {loss, gradient};
  return {select(isValid, loss, loss.like(NAN)),
          select(alongAxis(isValid, 0, 2), gradient, loss.like(NAN))};
}

/// Sums each channel with its neighbours.
static Expr sumNearChannels(const Node &n, Expr x) {
  int64_t radius = n.getInt("depth_radius", 5);
  if (radius < 0 || radius > INT32_MAX)
    rt::fail("the radius is out of range");
  Expr lines = expand(flatten(x.expectRank(4, "the input"), 0, 3), -1);
  return reshape(n.b.emit<core::PoolOp>(x.getElementType(), lines.dims(), Add,
                                        lines, x.like(0), Dims{radius},
                                        Axes{2 * radius + 1}, Axes{1}),
                 x.dims());
}

static Expr getLocalNorm(const Node &n, Expr x) {
  return n.getFloat("bias", 1) +
         n.getFloat("alpha", 1) * sumNearChannels(n, x * x);
}

static Results normalizeLocally(const Node &n) {
  return n[0] * apply(Pow, {getLocalNorm(n, n[0]),
                            n[0].like(-n.getFloat("beta", 0.5))});
}

static Results differentiateLocalNorm(const Node &n) {
  Expr gradient = n[0], x = n[1], norm = getLocalNorm(n, x);
  double beta = n.getFloat("beta", 0.5);
  return gradient * apply(Pow, {norm, x.like(-beta)}) -
         2 * n.getFloat("alpha", 1) * beta * x *
             sumNearChannels(n, gradient * n[2] / norm);
}

void dv::addNeuralRules(RuleTable &rules) {
  rules["LRN"].emit = normalizeLocally;
  rules["LRNGrad"].emit = differentiateLocalNorm;
  rules["BiasAdd"].emit = rules["BiasAddV1"].emit = [](const Node &n) {
    return n[0] + Channels(n, n[0]).spread(n[1]);
  };
  rules["BiasAddGrad"].emit = [](const Node &n) {
    return Channels(n, n[0]).sum(n[0]);
  };
  for (std::string version : {"", "V2", "V3"}) {
    rules["FusedBatchNorm" + version].emit = normalizeBatch;
    rules["FusedBatchNormGrad" + version].emit = differentiateBatchNorm;
  }
  rules["LogSoftmax"].emit = [](const Node &n) { return logSoftmax(n[0]); };
  rules["Softmax"].emit = [](const Node &n) { return softmax(n[0]); };
  rules["SoftmaxCrossEntropyWithLogits"].emit = crossEntropy;
  rules["SparseSoftmaxCrossEntropyWithLogits"].emit = sparseCrossEntropy;
}
