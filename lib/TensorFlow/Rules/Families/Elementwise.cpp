// Rules for the ops that compute each element on its own.

#include "Families/Boxes.h"

using namespace mlir;
using namespace dv;
using enum core::ScalarFn;

static constexpr std::pair<StringLiteral, core::ScalarFn> kDirect[] = {
    {"Abs", Abs},        {"Acos", Acos},       {"Acosh", Acosh},
    {"Asin", Asin},      {"Asinh", Asinh},     {"Atan", Atan},
    {"Atan2", Atan2},    {"Atanh", Atanh},     {"AddV2", Add},
    {"BitwiseAnd", And}, {"BitwiseOr", Or},    {"BitwiseXor", Xor},
    {"Ceil", Ceil},      {"Cos", Cos},         {"Cosh", Cosh},
    {"Div", Div},        {"Erf", Erf},         {"Erfc", Erfc},
    {"Exp", Exp},        {"Expm1", Expm1},     {"Floor", Floor},
    {"Less", Lt},        {"LessEqual", Le},    {"Log", Log},
    {"Log1p", Log1p},    {"LogicalAnd", And},  {"LogicalOr", Or},
    {"Maximum", Max},    {"Minimum", Min},     {"Mod", Rem},
    {"Mul", Mul},        {"Neg", Neg},         {"RealDiv", Div},
    {"Rint", Round},     {"SelectV2", Select}, {"Sin", Sin},
    {"Sinh", Sinh},      {"Sqrt", Sqrt},       {"Sub", Sub},
    {"Tan", Tan},        {"Tanh", Tanh},       {"TruncateMod", Rem}};

static bool isInteger(Expr x) { return x.getElementType().isInteger(); }

static Expr imaginaryPart(Expr x) {
  return isComplex(x) ? realPart(apply(Imag, x)) : keepIf(x.like(0) > 0, x);
}

static Expr sign(Expr x) {
  if (isComplex(x))
    return keepIf(differ(x, 0), x / abs(x));
  return select(x > 0, x.like(1), select(x < 0, x.like(-1), x));
}

/// TensorFlow clamps the count, which hardware would wrap.
static Expr shift(core::ScalarFn fn, Expr x, Expr count) {
  if (!isInteger(x))
    rt::fail("only integers can be shifted");
  return apply(
      fn, {x, clamp(count, 0, x.getElementType().getIntOrFloatBitWidth() - 1)});
}

/// Whether a truncating division lands on the other side of the floor.
static Expr roundsUp(Expr remainder, Expr divisor) {
  return differ(remainder, 0) & differ(remainder < 0, divisor < 0);
}

static Expr floorDivide(Expr x, Expr y) {
  if (!isInteger(x))
    return apply(Floor, x / y);
  return x / y - convert(roundsUp(apply(Rem, {x, y}), y), x.getElementType());
}

static Expr floorModulo(Expr x, Expr y) {
  Expr remainder = apply(Rem, {x, y});
  return select(roundsUp(remainder, y), remainder + y, remainder);
}

static Expr truncateDivide(Expr x, Expr y) {
  Expr quotient = x / y;
  if (isInteger(x))
    return quotient;
  return select(quotient < 0, apply(Ceil, quotient), apply(Floor, quotient));
}

static constexpr double kSeluScale = 1.0507009873554804934193349852946;
static constexpr double kSeluScaleAlpha = 1.7580993408473768599402175208123;

static constexpr std::pair<StringLiteral, Expr (*)(Expr)> kUnary[] = {
    {"Angle",
     [](Expr x) { return apply(Atan2, {imaginaryPart(x), realPart(x)}); }},
    {"ComplexAbs", abs},
    {"Conj", conjugate},
    {"Elu", [](Expr x) { return select(x < 0, apply(Expm1, x), x); }},
    {"Imag", imaginaryPart},
    {"Inv", [](Expr x) { return 1 / x; }},
    {"Invert",
     [](Expr x) {
       return apply(Xor, {x, toScalar(x.getBuilder(), -1, x.getElementType())});
     }},
    {"IsFinite", isFinite},
    {"IsInf", [](Expr x) { return equal(abs(x), INFINITY); }},
    {"IsNan", [](Expr x) { return differ(x, x); }},
    {"LogicalNot", [](Expr x) { return equal(x, 0); }},
    {"OnesLike",
     [](Expr x) { return x.getBuilder().broadcast(x.like(1), x.dims()); }},
    {"Real", realPart},
    {"Reciprocal", [](Expr x) { return 1 / x; }},
    {"Relu", [](Expr x) { return max(x, 0); }},
    {"Relu6", [](Expr x) { return min(max(x, 0), 6); }},
    {"Round", [](Expr x) { return isInteger(x) ? x : apply(Round, x); }},
    {"Rsqrt", [](Expr x) { return 1 / sqrt(x); }},
    {"Selu",
     [](Expr x) {
       return select(x < 0, kSeluScaleAlpha * apply(Expm1, x), kSeluScale * x);
     }},
    {"Sigmoid", sigmoid},
    {"Sign", sign},
    {"Softplus", [](Expr x) { return max(x, 0) + apply(Log1p, exp(-abs(x))); }},
    {"Softsign", [](Expr x) { return x / (1 + abs(x)); }},
    {"Square", [](Expr x) { return x * x; }},
};

static constexpr std::pair<StringLiteral, Expr (*)(Expr, Expr)> kBinary[] = {
    {"DivNoNan",
     [](Expr x, Expr y) { return select(equal(y, 0), x.like(0), x / y); }},
    {"FloorDiv", floorDivide},
    {"FloorMod", floorModulo},
    {"Greater", [](Expr x, Expr y) { return x > y; }},
    {"GreaterEqual", [](Expr x, Expr y) { return x >= y; }},
    {"LeftShift", [](Expr x, Expr y) { return shift(Shl, x, y); }},
    {"MulNoNan",
     [](Expr x, Expr y) { return select(equal(y, 0), x.like(0), x * y); }},
    {"RightShift", [](Expr x, Expr y) { return shift(Shr, x, y); }},
    {"SquaredDifference",
     [](Expr x, Expr y) {
       Expr difference = x - y;
       return difference * conjugate(difference);
     }},
    {"TruncateDiv", truncateDivide},
    {"Xdivy", [](Expr x, Expr y) { return keepIf(differ(x, 0), x / y); }},
    {"Xlog1py",
     [](Expr x, Expr y) { return keepIf(differ(x, 0), x * apply(Log1p, y)); }},
    {"Xlogy", [](Expr x, Expr y) { return keepIf(differ(x, 0), x * log(y)); }},

    // Activations' gradients take the incoming gradient g first.
    {"EluGrad", [](Expr g, Expr y) { return select(y < 0, g * (y + 1), g); }},
    {"Relu6Grad",
     [](Expr g, Expr x) {
       return g * convert((x > 0) & (x < 6), g.getElementType());
     }},
    {"ReluGrad",
     [](Expr g, Expr x) { return g * convert(x > 0, g.getElementType()); }},
    {"SeluGrad",
     [](Expr g, Expr y) {
       return select(y < 0, g * (y + kSeluScaleAlpha), g * kSeluScale);
     }},
    {"SoftplusGrad", [](Expr g, Expr x) { return g * sigmoid(x); }},
    {"SoftsignGrad",
     [](Expr g, Expr x) { return g / ((1 + abs(x)) * (1 + abs(x))); }},
    // These take the function's value y first.
    {"SigmoidGrad", [](Expr y, Expr g) { return g * y * (1 - y); }},
    {"TanhGrad", [](Expr y, Expr g) { return g * (1 - y * y); }},
};

/// Gradients that see the conjugate of the function's value y.
static constexpr std::pair<StringLiteral, Expr (*)(Expr, Expr)> kGradients[] = {
    {"InvGrad", [](Expr y, Expr g) { return -g * y * y; }},
    {"ReciprocalGrad", [](Expr y, Expr g) { return -g * y * y; }},
    {"RsqrtGrad", [](Expr y, Expr g) { return -0.5 * (g * y) * (y * y); }},
    {"SqrtGrad", [](Expr y, Expr g) { return 0.5 * g / y; }},
};

static Results applyOnHost(const Node &n) {
  Dims shape;
  for (Expr x : n.inputs)
    shape = n.b.broadcastShapes(shape, x.dims());
  return callHost(n, {shape}, llvm::map_to_vector(n.inputs, [&](Expr x) {
                    return filled(x, shape);
                  }));
}

static Results checkNumerics(const Node &n) {
  if (isUnderXla(n))
    return n[0];
  requireAll(isFinite(n[0]),
             n.getString("message") + ": the tensor has a NaN or an infinity");
  return n[0];
}

/// Shapes that clash are always an error. TensorFlow can be asked to give a
/// scalar instead, which a result of fixed rank cannot be.
static Results compare(const Node &n) {
  return n.kind == "Equal" ? equal(n[0], n[1]) : differ(n[0], n[1]);
}

/// How many bits `Truncate` clears before a cast. TensorFlow rounds in any
/// other case, such as from float64 to bfloat16.
static int64_t countTruncatedBits(Type from, Type to) {
  auto getPart = [](Type type) {
    auto complex = dyn_cast<ComplexType>(type);
    return dyn_cast<FloatType>(complex ? complex.getElementType() : type);
  };
  FloatType wide = getPart(from), narrow = getPart(to);
  if (!wide || !narrow || narrow.getWidth() >= wide.getWidth() ||
      (to.isBF16() && !from.isF32()))
    return 0;
  return wide.getFPMantissaWidth() - narrow.getFPMantissaWidth();
}

static Results castElements(const Node &n) {
  Expr x = n[0];
  int64_t bits = countTruncatedBits(x.getElementType(), n.getResultElement());
  if (bits > 0 && n.getBool("Truncate") && !isUnderXla(n)) {
    Builder &builder = n.b.getOpBuilder();
    NamedAttribute option("bits", builder.getI64IntegerAttr(bits));
    x = n.b.call("float.truncate", x, builder.getDictionaryAttr(option),
                 {{x.getElementType(), x.dims()}})[0];
  }
  return convert(x, n.getResultElement());
}

static Results add(const Node &n) {
  if (!isa<StringType>(n[0].getElementType()))
    return n[0] + n[1];
  Dims shape = n.b.broadcastShapes(n[0].dims(), n[1].dims());
  return {n.b.call("StringJoin",
                   stack({filled(n[0], shape), filled(n[1], shape)}, -1), {},
                   {{n[0].getElementType(), shape}})};
}

/// Squares and cubes are common, and a general power does not vectorise.
static Expr raiseTo(Expr x, Expr exponent) {
  DenseFPElementsAttr constant;
  if (exponent.rank() == 0 &&
      matchPattern(exponent.getValue(), m_Constant(&constant)) &&
      isa<Float32Type, Float64Type>(x.getElementType())) {
    APFloat value = constant.getSplatValue<APFloat>();
    if (value.isExactlyValue(2) || value.isExactlyValue(3))
      return value.isExactlyValue(2) ? x * x : x * x * x;
  }
  return apply(Pow, {x, exponent});
}

static Results addN(const Node &n) {
  if (isa<BoxType>(n[0].getElementType()))
    return computeOnBoxes(n);
  Expr total = n[0];
  for (Expr x : n.inputs.drop_front()) {
    Dims shape = n.b.unify(total.dims(), x.dims(), "the summands");
    total = n.b.reshape(total, shape) + n.b.reshape(x, shape);
  }
  return total;
}

/// Unlike SelectV2, a vector condition picks whole rows.
static Results selectRows(const Node &n) {
  Dims shape = n.b.unify(n[1].dims(), n[2].dims(), "the alternatives");
  Expr condition = n[0];
  if (condition.rank() == 1 && shape.size() > 1) {
    n.b.unify(condition.dim(0), shape[0], "the numbers of conditions and rows");
    condition = alongAxis(condition, 0, n[1].rank());
  } else if (condition.rank() != 0) {
    n.b.unify(condition.dims(), shape, "the condition and the alternatives");
  }
  return select(condition, n[1], n[2]);
}

void dv::addElementwiseRules(RuleTable &rules) {
  for (auto [kind, fn] : kDirect)
    rules[kind].emit = [fn](const Node &n) {
      SmallVector<Expr> operands;
      for (unsigned i = 0; i < getArity(fn); ++i)
        operands.push_back(n[i]);
      return apply(fn, operands);
    };
  // Several steps in half precision would round more than TensorFlow's one.
  for (auto [kind, fn] : kUnary)
    rules[kind].emit = [fn](const Node &n) {
      return convert(fn(widenHalf(n[0])), n.getResultElement());
    };
  for (auto [kind, fn] : kBinary)
    rules[kind].emit = [fn](const Node &n) { return fn(n[0], n[1]); };

  for (auto [kind, fn] : kGradients)
    rules[kind].emit = [fn](const Node &n) {
      return fn(conjugate(n[0]), n[1]);
    };
  for (StringRef kind :
       {"BesselI0",  "BesselI0e",       "BesselI1",  "BesselI1e", "BesselJ0",
        "BesselJ1",  "BesselK0",        "BesselK0e", "BesselK1",  "BesselK1e",
        "BesselY0",  "BesselY1",        "Betainc",   "Digamma",   "Erfinv",
        "Igamma",    "Igammac",         "Lgamma",    "Ndtri",     "NextAfter",
        "Polygamma", "PopulationCount", "Zeta"})
    rules[kind] = onHost(applyOnHost);

  rules["AccumulateNV2"].emit = rules["AddN"].emit = addN;
  rules["Add"].emit = add;
  rules["ApproximateEqual"].emit = [](const Node &n) {
    n.b.unify(n[0].dims(), n[1].dims(), "the operands");
    return realPart(abs(n[0] - n[1])) <= n.getFloat("tolerance", 1e-5);
  };
  rules["CheckNumerics"].emit = rules["CheckNumericsV2"].emit = checkNumerics;
  rules["Complex"].emit = [](const Node &n) {
    return apply(Complex, {convert(n[0], n.getResultElement()),
                           convert(n[1], n.getResultElement())});
  };
  rules["Cast"].emit = castElements;
  rules["ClipByValue"].emit = [](const Node &n) {
    return max(min(n[0], n[2]), n[1]);
  };
  rules["Equal"].emit = rules["NotEqual"].emit = compare;
  rules["LeakyRelu"].emit = [](const Node &n) {
    return select(n[0] > 0, n[0], n[0] * n.getFloat("alpha", 0.2));
  };
  rules["LeakyReluGrad"].emit = [](const Node &n) {
    return select(n[1] > 0, n[0], n[0] * n.getFloat("alpha", 0.2));
  };
  rules["Pow"].emit = [](const Node &n) { return raiseTo(n[0], n[1]); };
  rules["Select"].emit = selectRows;
  rules["ZerosLike"].emit = [](const Node &n) {
    return isa<BoxType>(n[0].getElementType())
               ? computeOnBoxes(n)
               : filled(n[0].like(0), n[0].dims());
  };
}
