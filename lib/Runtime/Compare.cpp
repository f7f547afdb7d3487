// How far apart two tensors are.

#include "dv/Runtime/Compare.h"

#include "Numeric.h"
#include "Serving/Json.h"

#include <algorithm>
#include <cmath>
#include <iomanip>

using namespace dv::rt;

static double getDefaultTolerance(DType dtype) {
  switch (dtype) {
  case DType::BF16: return 4e-2;
  case DType::F16: return 5e-3;
  case DType::F64:
  case DType::C128: return 1e-8;
  default: return 1e-4;
  }
}

/// "at [1, 0] ", or nothing for a scalar.
static std::string locate(int64_t position, const Shape &shape) {
  Shape index(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; position /= shape[axis])
    index[axis] = position % shape[axis];
  return shape.empty() ? "" : join("at ", toString(index), " ");
}

template <typename T>
static double measure(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    // Unsigned, so that it neither overflows nor rounds to zero.
    return static_cast<double>(static_cast<uint64_t>(std::max(a, b)) -
                               static_cast<uint64_t>(std::min(a, b)));
  } else {
    bool areBothNaN = std::isnan(std::abs(a)) && std::isnan(std::abs(b));
    if (a == b || areBothNaN)
      return 0;
    return std::isnan(std::abs(a - b)) ? INFINITY : std::abs(a - b);
  }
}

/// Zero for what is not finite, which must then match exactly.
template <typename T>
static double getMagnitude(T value) {
  double magnitude = std::abs(static_cast<Complex>(value));
  return std::isfinite(magnitude) ? magnitude : 0;
}

template <typename T>
static Difference compareNumbers(const Tensor &wanted, const Tensor &given,
                                 double tolerance) {
  constexpr double kNearZero = 0.01;
  std::vector<T> a = widen<T>(wanted), b = widen<T>(given);
  double typical = 0;
  for (T value : a)
    typical += getMagnitude(value) / static_cast<double>(a.size());

  Difference difference;
  double worstExcess = 0;
  int64_t worst = 0;
  for (int64_t i = 0; i < wanted.size(); ++i) {
    double error = measure(a[i], b[i]);
    difference.largest = std::max(difference.largest, error);
    double excess =
        error - tolerance * (getMagnitude(a[i]) + typical + kNearZero);
    if (excess > worstExcess) {
      worstExcess = excess;
      worst = i;
    }
  }
  if (worstExcess > 0)
    difference.mismatch =
        join(locate(worst, wanted.getShape()), std::setprecision(9), a[worst],
             " against ", b[worst]);
  return difference;
}

static Difference compareStrings(const Tensor &wanted, const Tensor &given) {
  constexpr size_t kMaxShown = 60;
  auto [a, b] = std::ranges::mismatch(wanted.strings(), given.strings());
  if (a == wanted.strings().end())
    return {};
  std::string text = locate(a - wanted.strings().begin(), wanted.getShape());
  appendQuoted(text, a->substr(0, kMaxShown));
  text += " against ";
  appendQuoted(text, b->substr(0, kMaxShown));
  return {INFINITY, text};
}

Difference dv::rt::compare(const Tensor &wanted, const Tensor &given,
                           std::optional<double> tolerance) {
  DType dtype = wanted.getDType();
  if (dtype != given.getDType() || wanted.getShape() != given.getShape())
    return {INFINITY,
            join(getName(dtype), toString(wanted.getShape()), " against ",
                 getName(given.getDType()), toString(given.getShape()))};
  if (dtype == DType::String)
    return compareStrings(wanted, given);
  Difference difference;
  visitWide(dtype, [&]<typename T>(T) {
    difference = compareNumbers<T>(
        wanted, given,
        std::is_integral_v<T> ? 0
                              : tolerance.value_or(getDefaultTolerance(dtype)));
  });
  return difference;
}
