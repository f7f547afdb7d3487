// Spells out the functions that StableHLO leaves to CHLO, which a portable
// artifact cannot hold.

#include "dv/Core/Rewrite.h"
#include "dv/StableHlo/StableHlo.h"

#include <numbers>

using namespace mlir;
using namespace dv;

/// Below it erf comes from its series, and above it erfc from a fraction.
static constexpr double kErfSwitch = 1.25;

/// 2 / sqrt(pi) * sum of (-x^2)^n x / (n! (2n + 1)).
static Expr sumErfSeries(Expr x) {
  int terms = x.getElementType().isF64() ? 22 : 12;
  Expr square = x * x, sum = x.like(0);
  for (int n = terms; n-- > 0;)
    sum = sum * square + (n % 2 == 0 ? 2 : -2) * std::numbers::inv_sqrtpi /
                             (std::tgamma(n + 1) * (2 * n + 1));
  return sum * x;
}

/// The even part of Laplace's continued fraction, for a large positive x.
static Expr sumErfcFraction(Expr x) {
  int terms = x.getElementType().isF64() ? 60 : 14;
  Expr square = x * x, tail = x.like(0);
  for (int n = terms; n > 0; --n)
    tail = n * (n - 0.5) / (square + (2 * n + 0.5) - tail);
  return apply(core::ScalarFn::Exp, 0 - square) * x * std::numbers::inv_sqrtpi /
         (square + 0.5 - tail);
}

static Expr spellErf(core::ScalarFn fn, Expr x) {
  // Beyond this, erfc is 0 in every type.
  constexpr double kFar = 30;
  Expr size = apply(core::ScalarFn::Abs, x), near = sumErfSeries(x),
       far = sumErfcFraction(min(size, kFar));
  if (fn == core::ScalarFn::Erf)
    return select(size < kErfSwitch, near, select(x < 0, far - 1, 1 - far));
  return select(size < kErfSwitch, 1 - near, select(x < 0, 2 - far, far));
}

static Expr spellFunction(core::ScalarFn fn, Expr x) {
  using enum core::ScalarFn;
  // Above this a square may overflow, and 1 no longer counts beside it.
  constexpr double kHuge = 1e9;
  auto root = [](Expr y) { return apply(Sqrt, y); };
  auto withSign = [&](Expr y) { return select(x < 0, apply(Neg, y), y); };
  Expr size = apply(Abs, x);
  switch (fn) {
  case Tan: return apply(Sin, x) / apply(Cos, x);
  case Atan: return apply(Atan2, {x, x.like(1)});
  case Asin: return apply(Atan2, {x, root((1 - x) * (1 + x))});
  case Acos: return apply(Atan2, {root((1 - x) * (1 + x)), x});
  case Sinh:
  case Cosh: {
    // In two halves, so that it overflows no sooner than the result.
    Expr half = apply(Exp, size * 0.5), large = half * 0.5 * half,
         small = 0.25 / large;
    Expr less = apply(Expm1, size);
    return fn == Cosh
               ? large + small
               : withSign(select(size < 1, 0.5 * (less + less / (less + 1)),
                                 large - small));
  }
  case Asinh:
    return withSign(
        select(size > kHuge, apply(Log, size) + std::numbers::ln2,
               apply(Log1p, size + size * size / (1 + root(1 + size * size)))));
  case Acosh:
    return select(x > kHuge, apply(Log, x) + std::numbers::ln2,
                  apply(Log1p, (x - 1) + root(x - 1) * root(x + 1)));
  case Atanh: return 0.5 * (apply(Log1p, x) - apply(Log1p, 0 - x));
  default: return spellErf(fn, x);
  }
}

LogicalResult dv::spellSpecialFunctions(ModuleOp module) {
  using enum core::ScalarFn;
  auto isSpecial = [](Operation *op) {
    auto map = dyn_cast<core::MapOp>(op);
    return map && map.getType().getElementType().isFloat() &&
           llvm::is_contained({Erf, Erfc, Tan, Asin, Acos, Atan, Sinh, Cosh,
                               Asinh, Acosh, Atanh},
                              map.getFn());
  };
  return rewriteOps(module, isSpecial, [](Operation *op, CoreBuilder &b) {
    Expr x = b.wrap(op->getOperand(0));
    Type type = x.getElementType();
    x = type.isF64() ? x : convert(x, b.getOpBuilder().getF32Type());
    replace(op, convert(spellFunction(cast<core::MapOp>(op).getFn(), x), type));
  });
}
