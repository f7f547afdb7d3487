// Special functions, which are too rare to deserve generated code. The rules
// broadcast their inputs.

#include "BuiltinTable.h"
#include "Numeric.h"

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
  table["PopulationCount"] = countBits;
  table["PopulationCount"].isElementwise = true;
}
