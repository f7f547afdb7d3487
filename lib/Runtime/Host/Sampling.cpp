// Gamma and Poisson numbers, drawn as TensorFlow's CPU kernels draw them.
//
// Both methods reject some candidates, so each result has its own range of the
// Philox stream. The ranges are ordered by parameter and then by sample.

#include "BuiltinTable.h"
#include "Host/Philox.h"

#include <cmath>

using namespace dv::rt;

namespace {

/// Each block of the stream gives two doubles, of which the second is used
/// first. The two kinds take their blocks from the one stream as they need
/// them.
class Variates {
public:
  explicit Variates(PhiloxStream stream) : stream(stream) {}

  double uniform() {
    if (spareUniform)
      return *std::exchange(spareUniform, std::nullopt);
    spareUniform = stream.nextUniform(DType::F64);
    return stream.nextUniform(DType::F64);
  }

  double normal() {
    if (spareNormal)
      return *std::exchange(spareNormal, std::nullopt);
    auto [first, second] = stream.nextNormals(DType::F64);
    spareNormal = first;
    return second;
  }

private:
  PhiloxStream stream;
  std::optional<double> spareUniform, spareNormal;
};

} // namespace

/// A valid parameter is accepted within a few tries.
static constexpr int kMaxRejections = 1000;

/// Marsaglia and Tsang's method.
static double sampleGamma(Variates variates, double alpha, DType) {
  if (alpha == 1)
    return -std::log1p(-variates.uniform());
  double d = alpha < 1 ? alpha + 2.0 / 3 : alpha - 1.0 / 3;
  double c = 1.0 / 3 / std::sqrt(d);
  for (int attempt = 0; attempt < kMaxRejections; ++attempt) {
    double x = variates.normal(), root = 1 + c * x;
    if (root <= 0)
      continue;
    double v = root * root * root, u = variates.uniform();
    if (u < 1 - 0.0331 * (x * x) * (x * x) ||
        std::log(u) < 0.5 * x * x + d * (1 - v + std::log(v)))
      return alpha < 1 ? d * v * std::pow(variates.uniform(), 1 / alpha)
                       : d * v;
  }
  fail("cannot draw gamma numbers for the shape parameter ", alpha);
}

static double getLargestCount(DType dtype) {
  switch (dtype) {
  case DType::F16: return 65504;
  case DType::I32: return INT32_MAX;
  case DType::I64: return 0x1p63;
  case DType::F64: return std::numeric_limits<double>::max();
  default: return std::numeric_limits<float>::max();
  }
}

/// Hörmann's transformed rejection, PTRS, with the paper's names.
static double sampleLargePoisson(Variates variates, double rate, DType dtype) {
  double b = 0.931 + 2.53 * std::sqrt(rate), a = -0.059 + 0.02483 * b;
  double inverseAlpha = 1.1239 + 1.1328 / (b - 3.4);
  for (int attempt = 0; attempt < kMaxRejections; ++attempt) {
    double u = variates.uniform() - 0.5, v = variates.uniform();
    double margin = 0.5 - std::abs(u);
    double k = std::floor((2 * a / margin + b) * u + rate + 0.43);
    if (k > getLargestCount(dtype))
      continue;
    if (margin >= 0.07 && v <= 0.9277 - 3.6224 / (b - 2))
      return k;
    if (k < 0 || (margin < 0.013 && v > margin))
      continue;
    // Plain lgamma writes its sign to a global.
    int sign = 0;
    if (std::log(v * inverseAlpha / (a / (margin * margin) + b)) <=
        -rate + k * std::log(rate) - lgamma_r(k + 1, &sign))
      return k;
  }
  fail("cannot draw Poisson numbers of type ", getName(dtype), " for the rate ",
       rate);
}

static double samplePoisson(Variates variates, double rate, DType dtype) {
  if (rate == INFINITY && isFloat(dtype))
    return rate;
  if (rate >= 10 || std::isnan(rate))
    return sampleLargePoisson(variates, rate, dtype);
  // Knuth's method counts exponential waits until they pass the rate.
  double count = 0, limit = std::exp(-rate);
  for (double product = variates.uniform(); product > limit; ++count)
    product *= variates.uniform();
  return count;
}

/// The inputs are the result's shape, the key, the counter, and parameters
/// whose shape ends the result's.
static void fillSamples(Call &call, double (*sample)(Variates, double, DType)) {
  constexpr uint64_t kBlocksPerSample = 256;
  PhiloxStream stream(call, 1);
  Tensor result = call.addZeros(call.integers(0, 1));
  std::vector<double> parameters = widen<double>(call.input(3)),
                      values(result.size());
  size_t count = parameters.size();
  if (count == 0)
    return;
  size_t repeats = values.size() / count;
  for (size_t i = 0; i < count; ++i)
    for (size_t j = 0; j < repeats; ++j)
      values[j * count + i] =
          sample(Variates(stream.skip((i * repeats + j) * kBlocksPerSample)),
                 parameters[i], result.getDType());
  narrow<double>(values, result);
}

void dv::rt::addSamplingBuiltins(BuiltinTable &table) {
  table["random.gamma"] = [](Call &call) { fillSamples(call, sampleGamma); };
  table["random.poisson"] = [](Call &call) {
    fillSamples(call, samplePoisson);
  };
}
