// What each function of `core.map` does to one element.

#include "Evaluator/ScalarFunctions.h"

#include <cmath>
#include <unordered_map>

using namespace dv::rt;

namespace {

template <typename T>
using Table = std::unordered_map<std::string_view, ScalarFunction<T>>;

template <typename T>
T negate(T a) {
  if constexpr (std::is_integral_v<T>)
    return multiply(a, static_cast<T>(-1));
  else
    return -a;
}

template <typename T>
void addCommon(Table<T> &table) {
  table["neg"] = [](T a, T) { return negate(a); };
  table["add"] = add<T>;
  table["sub"] = [](T a, T b) { return add(a, negate(b)); };
  table["mul"] = multiply<T>;
  table["eq"] = [](T a, T b) { return T(a == b); };
  table["ne"] = [](T a, T b) { return T(a != b); };
}

template <typename T>
void addOrdered(Table<T> &table) {
  table["lt"] = [](T a, T b) { return T(a < b); };
  table["le"] = [](T a, T b) { return T(a <= b); };
  // Both pass a NaN on, whichever side it is on.
  table["max"] = [](T a, T b) { return a < b || std::isnan(b) ? b : a; };
  table["min"] = [](T a, T b) { return b < a || std::isnan(b) ? b : a; };
}

template <typename T>
void checkDivisor(T divisor) {
  if (divisor == 0)
    fail("integer division by zero");
}

template <typename T>
T integerPower(T base, T exponent) {
  if (std::cmp_less(exponent, 0))
    fail("an integer cannot be raised to a negative power");
  T result = 1;
  for (; exponent != 0; exponent >>= 1, base = multiply(base, base))
    if (exponent & 1)
      result = multiply(result, base);
  return result;
}

template <typename T>
void addInteger(Table<T> &table) {
  table["abs"] = [](T a, T) { return std::cmp_less(a, 0) ? negate(a) : a; };
  table["div"] = [](T a, T b) {
    checkDivisor(b);
    return std::cmp_equal(b, -1) ? negate(a) : a / b;
  };
  table["rem"] = [](T a, T b) {
    checkDivisor(b);
    return std::cmp_equal(b, -1) ? 0 : a % b;
  };
  table["pow"] = integerPower<T>;
  table["and"] = [](T a, T b) { return a & b; };
  table["or"] = [](T a, T b) { return a | b; };
  table["xor"] = [](T a, T b) { return a ^ b; };
}

template <typename T>
void addAnalytic(Table<T> &table) {
  table["abs"] = [](T a, T) { return T(std::abs(a)); };
  table["div"] = [](T a, T b) { return a / b; };
  table["pow"] = [](T a, T b) { return b == T(0) ? T(1) : std::pow(a, b); };
  table["exp"] = [](T a, T) { return std::exp(a); };
  table["log"] = [](T a, T) { return std::log(a); };
  table["sqrt"] = [](T a, T) { return std::sqrt(a); };
  table["tanh"] = [](T a, T) { return std::tanh(a); };
  table["sin"] = [](T a, T) { return std::sin(a); };
  table["cos"] = [](T a, T) { return std::cos(a); };
}

void addReal(Table<double> &table) {
  table["rem"] = [](double a, double b) { return std::fmod(a, b); };
  table["expm1"] = [](double a, double) { return std::expm1(a); };
  table["log1p"] = [](double a, double) { return std::log1p(a); };
  table["erf"] = [](double a, double) { return std::erf(a); };
  table["erfc"] = [](double a, double) { return std::erfc(a); };
  table["floor"] = [](double a, double) { return std::floor(a); };
  table["ceil"] = [](double a, double) { return std::ceil(a); };
  table["round"] = [](double a, double) { return std::nearbyint(a); };
}

template <typename T>
Table<T> makeTable() {
  Table<T> table;
  addCommon(table);
  if constexpr (!std::is_same_v<T, Complex>)
    addOrdered(table);
  if constexpr (std::is_integral_v<T>)
    addInteger(table);
  else
    addAnalytic(table);
  if constexpr (std::is_same_v<T, double>)
    addReal(table);
  return table;
}

} // namespace

template <typename Wide>
ScalarFunction<Wide> dv::rt::findScalarFunction(std::string_view name) {
  static const Table<Wide> table = makeTable<Wide>();
  auto found = table.find(name);
  if (found == table.end())
    fail("'", name, "' is not defined on this element type");
  return found->second;
}

namespace dv::rt {
template ScalarFunction<double> findScalarFunction(std::string_view);
template ScalarFunction<int64_t> findScalarFunction(std::string_view);
template ScalarFunction<uint64_t> findScalarFunction(std::string_view);
template ScalarFunction<Complex> findScalarFunction(std::string_view);
} // namespace dv::rt
