// Builds StableHLO's elementwise ops.

#include "dv/StableHlo/Builder.h"

using namespace mlir;
using namespace dv;
using namespace dv::hlo;

Value hlo::Builder::fit(Value x, Value other) {
  return getRank(x) < getRank(other) ? broadcast(x, getShape(other)) : x;
}

Value hlo::Builder::binary(StringRef name, Value a, Value b) {
  a = fit(a, b);
  return emit(name, a.getType(), {a, fit(b, a)});
}

Value hlo::Builder::compare(StringRef direction, Value a, Value b) {
  a = fit(a, b);
  // Without the optional `compare_type`, TensorFlow folds integers as unsigned.
  Type element = getElement(a);
  StringRef kind = "FLOAT";
  if (element.isUnsignedInteger() || element.isInteger(1))
    kind = "UNSIGNED";
  else if (element.isInteger())
    kind = "SIGNED";
  return emit(
      "compare", hlo::getType(a).clone(getI1Type()), {a, fit(b, a)},
      {spelled("comparison_direction", "comparison_direction " + direction),
       spelled("compare_type", "comparison_type " + kind)});
}

Value hlo::Builder::select(Value condition, Value a, Value b) {
  a = fit(fit(a, b), condition);
  return emit("select", a.getType(), {condition, a, fit(b, a)});
}

Value hlo::Builder::convert(Value x, Type element) {
  auto complex = dyn_cast<ComplexType>(getElement(x));
  if (complex && !isa<ComplexType>(element))
    x = emit("real", hlo::getType(x).clone(complex.getElementType()), x);
  if (element.isInteger(1) && getElement(x) != element)
    return compare("NE", x, scalar(getElement(x), 0));
  return conform(x, hlo::getType(x).clone(element));
}

Value hlo::Builder::conform(Value x, Type type) {
  return x.getType() == type ? x : emit("convert", type, x);
}

/// The op for a function that needs no more than a name.
static std::string getOpName(core::ScalarFn fn, Type type) {
  using enum core::ScalarFn;
  switch (fn) {
  case Neg: return "negate";
  case Exp: return "exponential";
  case Expm1: return "exponential_minus_one";
  case Log1p: return "log_plus_one";
  case Sin: return "sine";
  case Cos: return "cosine";
  case Round: return "round_nearest_even";
  case Sub: return "subtract";
  case Mul: return "multiply";
  case Div: return "divide";
  case Rem: return "remainder";
  case Pow: return "power";
  case Min: return "minimum";
  case Max: return "maximum";
  case Shl: return "shift_left";
  case Shr:
    return type.isUnsignedInteger() ? "shift_right_logical"
                                    : "shift_right_arithmetic";
  default:
    // Every consumer of StableHLO expands its companion dialect, CHLO.
    bool isComposite = llvm::is_contained(
        {Erf, Erfc, Tan, Asin, Acos, Atan, Sinh, Cosh, Asinh, Acosh, Atanh},
        fn);
    return (isComposite ? "chlo." : "") + stringifyEnum(fn).str();
  }
}

Value hlo::Builder::map(core::ScalarFn fn, ValueRange operands, Type element) {
  using enum core::ScalarFn;
  Value a = operands.front(), b = operands.back();
  auto complex = dyn_cast<ComplexType>(getElement(a));
  Type part = complex ? complex.getElementType() : getElement(a);
  if (core::isComparison(fn))
    return compare(stringifyEnum(fn).upper(), a, b);
  if (fn == Select)
    return select(a, operands[1], b);
  // XLA would turn a multiplication by such a mask into a select, and so lose
  // the NaN of 0 * NaN. The floor hides that it is a mask.
  if (fn == Cast && guardsNaN && part.isInteger(1) && isa<FloatType>(element))
    return map(Floor, convert(a, element), element);
  if (fn == Cast || (fn == Abs && element.isUnsignedInteger()))
    return convert(a, element);
  if (fn == Abs || fn == Imag)
    return convert(emit(stringifyEnum(fn), hlo::getType(a).clone(part), a),
                   element);
  if ((fn == Min || fn == Max) && guardsNaN && isa<FloatType>(element))
    return select(binary("or", compare(fn == Min ? "LT" : "GT", a, b),
                         compare("NE", a, a)),
                  a, b);
  if (fn == Complex)
    return emit("complex", a.getType(), {convert(a, part), convert(b, part)});
  return emit(getOpName(fn, element), a.getType(), operands);
}

void hlo::Builder::fillWith(Region &region, std::optional<core::ScalarFn> fn,
                            Type element) {
  using enum core::ScalarFn;
  Type type = makeType({}, element);
  fill(region, {type, type},
       [&](ValueRange x) { return Values{fn ? map(*fn, x, element) : x[1]}; });
}
