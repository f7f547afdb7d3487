// Special functions, which are too rare to deserve generated code. The rules
// broadcast their inputs.

#include "BuiltinTable.h"
#include "Numeric.h"
#include "Strided.h"

#include <bit>
#include <numbers>
#include <unsupported/Eigen/SpecialFunctions>

using namespace dv::rt;
namespace math = Eigen::numext;

template <typename... Arguments>
static void mapReals(Call &call, double (*function)(Arguments...)) {
  [&]<size_t... I>(std::index_sequence<I...>) {
    std::array inputs = {widen<double>(call.input(I))...};
    for (size_t i = 0; i < inputs[0].size(); ++i)
      inputs[0][i] = function(inputs[I].at(i)...);
    call.addReals(inputs[0], call.input(0).getShape());
  }(std::index_sequence_for<Arguments...>());
}

static double invertNormal(double p) {
  return p >= 0 && p <= 1 ? math::ndtri(p) : NAN;
}

static void countBits(Call &call) {
  const Tensor &input = call.input(0);
  Shape counts = input.toIntegers();
  size_t unused = 64 - 8 * getWidth(input.getDType());
  for (int64_t &value : counts)
    value = std::popcount(static_cast<uint64_t>(value) << unused);
  call.addIntegers(counts, input.getShape());
}

static void findNextAfter(Call &call) {
  if (call.input(0).getDType() == DType::F64)
    return mapReals(
        call, +[](double from, double to) { return std::nextafter(from, to); });
  // Widening would flush the subnormal neighbours of zero.
  Tensor result = call.addZeros(call.input(0).getShape());
  for (const Tensor &input : call.inputs)
    if (input.getDType() != DType::F32 || input.size() != result.size())
      fail("the inputs must be float32 or float64, and of one shape");
  std::ranges::transform(call.input(0).values<float>(),
                         call.input(1).values<float>(),
                         result.values<float>().begin(), std::nextafterf);
}

/// Clears the last `bits` bits of each float that is not a NaN.
template <typename Real, typename Word>
static void clearLowBits(const Tensor &tensor, int64_t bits) {
  checkIndex(bits, std::numeric_limits<Real>::digits, "count of bits");
  auto *parts = reinterpret_cast<Real *>(tensor.getBytes());
  for (Real &part : std::span(parts, tensor.getByteSize() / sizeof(Real)))
    if (!std::isnan(part))
      part = std::bit_cast<Real>(std::bit_cast<Word>(part) >> bits << bits);
}

/// Truncates the mantissas, for a Cast with Truncate=True.
static void truncateFractions(Call &call) {
  Tensor result = call.reuseInput();
  auto bits = call.get<int64_t>("bits");
  if (result.getDType() == DType::F32 || result.getDType() == DType::C64)
    clearLowBits<float, uint32_t>(result, bits);
  else
    clearLowBits<double, uint64_t>(result, bits);
}

/// Gives each scale in fixed point, for requantization: a multiplier of 31
/// bits, and the right shift that follows the multiplication.
static void quantizeMultipliers(Call &call) {
  constexpr int kBits = 31;
  Shape multipliers, shifts;
  for (double factor : widen<double>(call.input(0))) {
    if (!std::isfinite(factor) || factor <= 0)
      fail("the ratio of the scales must be positive and finite");
    int exponent = 0;
    int64_t multiplier =
        std::llround(std::ldexp(std::frexp(factor, &exponent), kBits));
    if (multiplier > INT32_MAX) {
      multiplier /= 2;
      ++exponent;
    }
    if (exponent < -kBits)
      multiplier = 0;
    if (exponent >= kBits)
      multiplier = INT32_MAX;
    multipliers.push_back(multiplier);
    shifts.push_back(kBits - std::clamp(exponent, -kBits, kBits - 1));
  }
  call.addIntegers(multipliers, call.input(0).getShape());
  call.addIntegers(shifts, call.input(0).getShape());
}

void dv::rt::addSpecialBuiltins(BuiltinTable &table) {
  // NOLINTBEGIN(bugprone-macro-parentheses): PARAMETERS has its own.
#define DV_SPECIAL(NAME, PARAMETERS, VALUE)                                    \
  table[NAME].isElementwise = true;                                            \
  table[NAME] = [](Call &call) {                                               \
    mapReals(call, +[] PARAMETERS { return VALUE; });                          \
  }
  // NOLINTEND(bugprone-macro-parentheses)
  DV_SPECIAL("BesselI0", (double x), math::bessel_i0(x));
  DV_SPECIAL("BesselI0e", (double x), math::bessel_i0e(x));
  DV_SPECIAL("BesselI1", (double x), math::bessel_i1(x));
  DV_SPECIAL("BesselI1e", (double x), math::bessel_i1e(x));
  DV_SPECIAL("BesselJ0", (double x), math::bessel_j0(x));
  DV_SPECIAL("BesselJ1", (double x), math::bessel_j1(x));
  DV_SPECIAL("BesselK0", (double x), math::bessel_k0(x));
  DV_SPECIAL("BesselK0e", (double x), math::bessel_k0e(x));
  DV_SPECIAL("BesselK1", (double x), math::bessel_k1(x));
  DV_SPECIAL("BesselK1e", (double x), math::bessel_k1e(x));
  DV_SPECIAL("BesselY0", (double x), math::bessel_y0(x));
  DV_SPECIAL("BesselY1", (double x), math::bessel_y1(x));
  DV_SPECIAL("Betainc", (double a, double b, double x), math::betainc(a, b, x));
  DV_SPECIAL("Digamma", (double x), math::digamma(x));
  DV_SPECIAL("Erfinv", (double x),
             invertNormal(x / 2 + 0.5) / std::numbers::sqrt2);
  DV_SPECIAL("Igamma", (double a, double x), math::igamma(a, x));
  DV_SPECIAL("Igammac", (double a, double x), math::igammac(a, x));
  DV_SPECIAL("Lgamma", (double x), math::lgamma(x));
  DV_SPECIAL("Ndtri", (double x), invertNormal(x));
  DV_SPECIAL("Polygamma", (double n, double x), math::polygamma(n, x));
  DV_SPECIAL("Zeta", (double x, double q),
             x == INFINITY && q > 1 ? 0 : math::zeta(x, q));
#undef DV_SPECIAL
  table["NextAfter"] = findNextAfter;
  table["PopulationCount"] = countBits;
  table["float.to_fixed"] = quantizeMultipliers;
  table["float.truncate"] = truncateFractions;
  table.mark(&BuiltinInfo::isElementwise,
             {"PopulationCount", "float.truncate"});
}
