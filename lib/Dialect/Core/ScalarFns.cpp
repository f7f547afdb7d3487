// The functions of `core.map`: how many operands each takes, and of what types.

#include "dv/Dialect/Core.h"

using namespace mlir;
using namespace dv;

namespace {

enum Domain : uint8_t {
  kBooleans = 1,
  kIntegers = 2,
  kFloats = 4,
  kComplex = 8,
  kStrings = 16,
  kReal = kIntegers | kFloats,
  kInexact = kFloats | kComplex,
  kNumbers = kReal | kComplex,
};

struct ScalarFnInfo {
  unsigned arity;
  unsigned domains;
  bool isTranscendental = false;
};

} // namespace

static ScalarFnInfo getInfo(core::ScalarFn fn) {
  using enum core::ScalarFn;
  // clang-format off
  switch (fn) {
  case Cast: return {1, kBooleans | kNumbers};
  case Neg: case Abs: return {1, kNumbers};
  case Floor: case Ceil: case Round: return {1, kFloats};
  case Imag: return {1, kComplex};
  case Erf: case Erfc: return {1, kFloats, /*isTranscendental=*/true};
  case Exp: case Expm1: case Log: case Log1p: case Sqrt:
  case Sin: case Cos: case Tan: case Asin: case Acos: case Atan:
  case Sinh: case Cosh: case Tanh: case Asinh: case Acosh: case Atanh:
    return {1, kInexact, /*isTranscendental=*/true};
  case Add: case Sub: case Mul: case Div: case Pow: return {2, kNumbers};
  case Rem: case Min: case Max: case Lt: case Le: return {2, kReal};
  case Atan2: return {2, kFloats};
  case Complex: return {2, kComplex};
  case And: case Or: case Xor: case Shl: case Shr:
    return {2, kBooleans | kIntegers};
  case Eq: case Ne: return {2, kBooleans | kNumbers | kStrings};
  case Select: return {3, kBooleans | kNumbers | kStrings};
  }
  // clang-format on
  llvm_unreachable("unknown function");
}

static unsigned getDomain(Type type) {
  if (type.isInteger())
    return type.isInteger(1) ? kBooleans : kIntegers;
  if (isa<FloatType>(type))
    return kFloats;
  if (isa<ComplexType>(type))
    return kComplex;
  return isa<StringType>(type) ? kStrings : 0;
}

unsigned core::getArity(ScalarFn fn) { return getInfo(fn).arity; }

bool core::isComparison(ScalarFn fn) {
  using enum ScalarFn;
  return llvm::is_contained({Eq, Ne, Lt, Le}, fn);
}

bool core::isTranscendental(ScalarFn fn) {
  return getInfo(fn).isTranscendental;
}

bool core::isDefinedOn(ScalarFn fn, Type type) {
  return (getInfo(fn).domains & getDomain(type)) != 0;
}

bool core::widensExactly(Type from, Type to) {
  if (from == to)
    return true;
  unsigned domain = getDomain(from);
  if (domain != getDomain(to) || (domain & kReal) == 0)
    return false;
  bool losesSign = from.isSignlessInteger() && to.isUnsignedInteger();
  return !losesSign &&
         from.getIntOrFloatBitWidth() < to.getIntOrFloatBitWidth();
}
