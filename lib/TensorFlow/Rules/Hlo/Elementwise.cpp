// Rules for XLA's elementwise ops. None of them can fail: a division by zero or
// a long shift has a value.

#include "Hlo/Hlo.h"

using namespace mlir;
using namespace dv;
using enum core::ScalarFn;

static bool isFlag(Expr x) { return x.getElementType().isInteger(1); }

static int64_t countBits(Expr x) {
  if (!x.getElementType().isIntOrFloat())
    rt::fail("this op needs real numbers");
  return x.getElementType().getIntOrFloatBitWidth();
}

static Type getIntegersLike(Expr x, bool isSigned) {
  return IntegerType::get(x.getType().getContext(), countBits(x),
                          isSigned ? IntegerType::Signless
                                   : IntegerType::Unsigned);
}

static Expr reinterpret(const HloOp &op, Expr x, Type element) {
  if (x.getElementType().isInteger() && element.isInteger(countBits(x)))
    return convert(x, element);
  return op.callRule("Bitcast", x, {}, element)[0];
}

/// x / 0 has all bits set, and x % 0 is x.
static Expr divideOrRemain(core::ScalarFn fn, Expr a, Expr b) {
  if (!a.getElementType().isInteger())
    return apply(fn, {a, b});
  Expr isZero = equal(b, 0);
  return select(isZero, fn == Div ? allOnes(a) : a,
                apply(fn, {a, select(isZero, b.like(1), b)}));
}

/// A negative power of an integer is 0, unless that is 1.
static Expr raiseToPower(Expr base, Expr exponent) {
  if (!base.getElementType().isSignlessInteger())
    return apply(Pow, {base, exponent});
  Expr isNegative = exponent < 0;
  return keepIf(!isNegative | equal(base, 1),
                apply(Pow, {base, max(exponent, 0)}));
}

static Results shiftBits(const HloOp &op) {
  Results operands = alignShapes(op.getInputs(0, 2));
  bool keepsSign = op.name == "shift_right_arithmetic";
  Expr x = convert(operands[0], getIntegersLike(operands[0], keepsSign)),
       count = convert(operands[1], getIntegersLike(x, /*isSigned=*/false));
  Dim width = countBits(x);
  Expr moved = apply(op.name == "shift_left" ? Shl : Shr,
                     {x, convert(min(count, width - 1), x.getElementType())});
  return convert(keepsSign ? moved : keepIf(count < width, moved),
                 op[0].getElementType());
}

/// Integers in the order -NaN, -infinity, ..., -0, +0, ..., infinity, NaN.
static Expr toTotalOrder(const HloOp &op, Expr x) {
  Expr bits = reinterpret(op, x, getIntegersLike(x, /*isSigned=*/true));
  return select(bits < 0,
                apply(Xor, {bits, op.b.identity(Min, bits.getElementType())}),
                bits);
}

static Results compareElements(const HloOp &op) {
  Results x = alignShapes(op.getInputs(0, 2));
  for (Expr &operand : x) {
    if (operand.getElementType().isFloat() &&
        op.getString("compare_type") == "TOTALORDER")
      operand = toTotalOrder(op, operand);
    if (isFlag(operand))
      operand = convert(operand, op.b.getOpBuilder().getI8Type());
  }
  StringRef direction = op.getString("comparison_direction");
  if (direction.starts_with("G"))
    std::swap(x[0], x[1]);
  auto fn = llvm::StringSwitch<std::optional<core::ScalarFn>>(direction)
                .Case("EQ", Eq)
                .Case("NE", Ne)
                .Cases({"LT", "GT"}, Lt)
                .Cases({"LE", "GE"}, Le)
                .Default(std::nullopt);
  if (!fn)
    rt::fail("there is no comparison '", direction.str(), "'");
  return apply(*fn, x);
}

/// Rounds to the nearest float of fewer bits, with ties to even.
static Results reducePrecision(const HloOp &op) {
  auto type = dyn_cast<FloatType>(op[0].getElementType());
  int64_t exponent = op.getInt("exponent_bits"),
          mantissa = op.getInt("mantissa_bits");
  if (!type || exponent < 1 || mantissa < 0)
    rt::fail("it needs floats, and a bit of exponent");
  int64_t ownMantissa = type.getFPMantissaWidth() - 1,
          ownExponent = type.getWidth() - ownMantissa - 1;
  Expr x = op[0];
  if (mantissa < ownMantissa) {
    Expr bits = reinterpret(op, x, getIntegersLike(x, /*isSigned=*/true));
    int64_t dropped = ownMantissa - mantissa, unit = int64_t{1} << dropped;
    Expr isOdd = apply(Shr, {bits, bits.like(Dim(dropped))}) & 1;
    x = reinterpret(op, (bits + isOdd + Dim(unit / 2 - 1)) & Dim(-unit), type);
  }
  if (exponent < ownExponent) {
    int bias = (1 << (exponent - 1)) - 1;
    x = select(abs(x) >= std::ldexp(1, bias + 1), x * INFINITY, x);
    x = select(abs(x) < std::ldexp(1, 1 - bias), x * 0, x);
  }
  return select(differ(op[0], op[0]), op[0], x);
}

static Results countLeadingZeros(const HloOp &op) {
  Expr x = convert(op[0], getIntegersLike(op[0], /*isSigned=*/false));
  for (int64_t distance = 1; distance < countBits(x); distance *= 2)
    x = x | apply(Shr, {x, x.like(Dim(distance))});
  Expr ones =
      op.callRule("PopulationCount", x, {}, getIntegersLike(x, false))[0];
  return Dim(countBits(x)) - convert(ones, op[0].getElementType());
}

static Results takeSign(const HloOp &op) {
  Expr x = op[0];
  if (isComplex(x))
    return select(equal(x, 0), x, x / abs(x));
  return select(x > 0, x.like(1), select(x < 0, x.like(-1), x));
}

static void addArithmetic(HloRuleTable &rules) {
  const std::pair<StringRef, core::ScalarFn> plain[] = {
      {"and", And},     {"atan2", Atan2},     {"ceil", Ceil},
      {"cosine", Cos},  {"exponential", Exp}, {"exponential_minus_one", Expm1},
      {"floor", Floor}, {"log", Log},         {"log_plus_one", Log1p},
      {"negate", Neg},  {"or", Or},           {"round_nearest_even", Round},
      {"sine", Sin},    {"sqrt", Sqrt},       {"subtract", Sub},
      {"tan", Tan},     {"tanh", Tanh},       {"xor", Xor}};
  for (auto [name, fn] : plain)
    rules[name] = [fn](const HloOp &op) {
      return apply(fn, alignShapes(op.getInputs(0, core::getArity(fn))));
    };
  // Each has another meaning for booleans.
  const std::tuple<StringRef, core::ScalarFn, core::ScalarFn> logical[] = {
      {"add", Add, Or},
      {"maximum", Max, Or},
      {"minimum", Min, And},
      {"multiply", Mul, And}};
  for (auto [name, fn, forFlags] : logical)
    rules[name] = [fn, forFlags](const HloOp &op) {
      Results x = alignShapes(op.getInputs(0, 2));
      // JAX's softmax has this, which would hide it from the fused kernels.
      if (fn == Max && x[0].getElementType().isFloat() &&
          x[0].getType() == x[1].getType() &&
          isSplatOf(x[0], x[0].like(-INFINITY)))
        return x[1];
      return apply(isFlag(x[0]) ? forFlags : fn, x);
    };
  for (auto [name, fn] : {std::pair{"divide", Div}, {"remainder", Rem}})
    rules[name] = [fn](const HloOp &op) {
      Results x = alignShapes(op.getInputs(0, 2));
      return divideOrRemain(fn, x[0], x[1]);
    };
  rules["power"] = [](const HloOp &op) {
    Results x = alignShapes(op.getInputs(0, 2));
    return raiseToPower(x[0], x[1]);
  };
  rules["abs"] = [](const HloOp &op) { return realPart(abs(op[0])); };
  rules["cbrt"] = [](const HloOp &op) {
    Expr x = widenHalf(op[0]), root = apply(Pow, {abs(x), x.like(1.0 / 3)});
    return convert(select(x < 0, -root, root), op[0].getElementType());
  };
  rules["logistic"] = [](const HloOp &op) {
    return convert(sigmoid(widenHalf(op[0])), op[0].getElementType());
  };
  rules["round_nearest_afz"] = [](const HloOp &op) {
    Expr x = op[0], even = apply(Round, x);
    return select(equal(abs(x - even), 0.5), roundAway(x), even);
  };
  rules["rsqrt"] = [](const HloOp &op) { return 1 / sqrt(op[0]); };
  rules["sign"] = takeSign;
}

/// What CHLO has, which JAX exports as custom calls or composites.
static void addSpecialFunctions(HloRuleTable &rules) {
  const std::pair<std::string, StringRef> functions[] = {
      {"acos", "Acos"},
      {"acosh", "Acosh"},
      {"asin", "Asin"},
      {"asinh", "Asinh"},
      {"atan", "Atan"},
      {"atanh", "Atanh"},
      {"bessel_i1e", "BesselI1e"},
      {"cosh", "Cosh"},
      {"digamma", "Digamma"},
      {"erf", "Erf"},
      {"erf_inv", "Erfinv"},
      {"erfc", "Erfc"},
      {"lgamma", "Lgamma"},
      {"polygamma", "Polygamma"},
      {"sinh", "Sinh"},
      {"square", "Square"},
      {"tan", "Tan"},
      {"zeta", "Zeta"}};
  for (const auto &[name, kind] : functions)
    rules["chlo." + name] = rules["@mhlo." + name] = [kind](const HloOp &op) {
      return op.callRule(kind, alignShapes(op.inputs));
    };
}

void dv::addHloElementwiseRules(HloRuleTable &rules) {
  addArithmetic(rules);
  addSpecialFunctions(rules);
  rules["bitcast_convert"] = [](const HloOp &op) {
    return op.getResultElement() == op[0].getElementType() || isComplex(op[0])
               ? op.callRule("Bitcast", op[0])[0]
               : reinterpret(op, op[0], op.getResultElement());
  };
  rules["clamp"] = [](const HloOp &op) {
    Results x = alignShapes(op.getInputs(0, 3));
    return clamp(x[1], x[0], x[2]);
  };
  rules["compare"] = compareElements;
  rules["complex"] = [](const HloOp &op) {
    return op.callRule("Complex", alignShapes(op.getInputs(0, 2)));
  };
  rules["convert"] = [](const HloOp &op) {
    return convert(op[0], op.getResultElement());
  };
  rules["count_leading_zeros"] = countLeadingZeros;
  rules["imag"] = [](const HloOp &op) {
    return isComplex(op[0]) ? realPart(apply(Imag, op[0]))
                            : filled(op[0].like(0), op[0].dims());
  };
  rules["is_finite"] = [](const HloOp &op) { return isFinite(op[0]); };
  rules["not"] = [](const HloOp &op) {
    return apply(Xor, {op[0], allOnes(op[0])});
  };
  rules["popcnt"] = [](const HloOp &op) {
    return op.callRule("PopulationCount", op[0]);
  };
  rules["real"] = [](const HloOp &op) { return realPart(op[0]); };
  rules["reduce_precision"] = reducePrecision;
  rules["select"] = [](const HloOp &op) {
    return apply(Select, alignShapes(op.getInputs(0, 3)));
  };
  for (StringRef name :
       {"shift_left", "shift_right_arithmetic", "shift_right_logical"})
    rules[name] = shiftBits;
  // These only tell XLA where or when to compute.
  for (StringRef name :
       {"optimization_barrier", "@Sharding", "@LayoutConstraint",
        "@annotate_device_placement", "@xla.sdy.FuncResultSharding",
        "sdy.reshard", "sdy.sharding_constraint",
        "builtin.unrealized_conversion_cast"})
    rules[name] = [](const HloOp &op) { return op.inputs; };
}
