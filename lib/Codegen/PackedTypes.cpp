// Emits arithmetic on half precision and complex numbers, which kernels hold
// packed in integers. A half is an i16 that is widened to f32 for each function
// and rounded again. A complex number is one integer, its real part lowest.

#include "PackedTypes.h"

#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace dv;
using namespace dv::codegen;
using enum core::ScalarFn;

static Value makeInteger(Emitter &e, Type type, int64_t value) {
  return arith::ConstantIntOp::create(e.builder, e.loc, type, value);
}

static Value widenHalf(Emitter &e, Value bits, Type half) {
  Type f32 = e.builder.getF32Type(), i32 = e.builder.getI32Type();
  if (half.isF16())
    return e.create<arith::ExtFOp>(f32, e.create<arith::BitcastOp>(half, bits));
  return e.create<arith::BitcastOp>(
      f32, e.create<arith::ShLIOp>(e.create<arith::ExtUIOp>(i32, bits),
                                   makeInteger(e, i32, 16)));
}

static Value roundToHalf(Emitter &e, Value x, Type half) {
  Type i16 = e.builder.getI16Type(), i32 = e.builder.getI32Type();
  if (half.isF16())
    return e.create<arith::BitcastOp>(i16, e.create<arith::TruncFOp>(half, x));
  // Ties go to the even neighbour. The oldest chips have no instruction for it.
  auto top = [&](Value word) {
    return e.create<arith::ShRUIOp>(word, makeInteger(e, i32, 16));
  };
  Value bits = e.create<arith::BitcastOp>(i32, x);
  Value bias = e.create<arith::AddIOp>(
      makeInteger(e, i32, 0x7fff),
      e.create<arith::AndIOp>(top(bits), makeInteger(e, i32, 1)));
  return e.select(
      e.create<arith::CmpFOp>(arith::CmpFPredicate::UNO, x, x),
      makeInteger(e, i16, 0x7fc0),
      e.create<arith::TruncIOp>(i16, top(e.create<arith::AddIOp>(bits, bias))));
}

namespace {

struct Parts {
  Value real, imag;
};

class ComplexMath {
public:
  ComplexMath(Emitter &e, Type complex)
      : e(e), part(cast<ComplexType>(complex).getElementType()),
        partBits(e.builder.getIntegerType(part.getIntOrFloatBitWidth())),
        bits(getScalarType(complex)) {}

  Type getPartType() const { return part; }

  Parts unpack(Value packed) const {
    auto low = [&](Value x) {
      return e.create<arith::BitcastOp>(part,
                                        e.create<arith::TruncIOp>(partBits, x));
    };
    return {low(packed), low(e.create<arith::ShRUIOp>(packed, getShift()))};
  }

  Value pack(Parts z) const {
    auto widen = [&](Value x) {
      return e.create<arith::ExtUIOp>(bits,
                                      e.create<arith::BitcastOp>(partBits, x));
    };
    return e.create<arith::OrIOp>(
        widen(z.real), e.create<arith::ShLIOp>(widen(z.imag), getShift()));
  }

  Parts apply(core::ScalarFn fn, Parts a, Parts b = {}) const {
    switch (fn) {
    case Neg: return {on(Neg, a.real), on(Neg, a.imag)};
    case Add:
    case Sub: return {on(fn, a.real, b.real), on(fn, a.imag, b.imag)};
    case Mul:
      return {on(Sub, on(Mul, a.real, b.real), on(Mul, a.imag, b.imag)),
              on(Add, on(Mul, a.real, b.imag), on(Mul, a.imag, b.real))};
    case Imag: return {a.imag, number(0)};
    case Complex: return {a.real, b.real};
    case Abs: return {e.create<complex::AbsOp>(part, join(a)), number(0)};
    case Div: return through<complex::DivOp>(a, b);
    case Pow: return through<complex::PowOp>(a, b);
    case Exp: return through<complex::ExpOp>(a);
    case Expm1: return through<complex::Expm1Op>(a);
    case Log: return through<complex::LogOp>(a);
    case Log1p: return through<complex::Log1pOp>(a);
    case Sqrt: return through<complex::SqrtOp>(a);
    case Tanh: return through<complex::TanhOp>(a);
    case Sinh:
      return {on(Mul, on(Sinh, a.real), on(Cos, a.imag)),
              on(Mul, on(Cosh, a.real), on(Sin, a.imag))};
    case Cosh:
      return {on(Mul, on(Cosh, a.real), on(Cos, a.imag)),
              on(Mul, on(Sinh, a.real), on(Sin, a.imag))};
    case Sin: return overI(apply(Sinh, timesI(a)));
    case Cos: return apply(Cosh, timesI(a));
    case Tan: return overI(apply(Tanh, timesI(a)));
    case Atan: return overI(apply(Atanh, timesI(a)));
    case Asinh: return timesI(apply(Asin, overI(a)));
    default: return invert(fn, a);
    }
  }

private:
  /// Kahan's forms, which put the branch cuts where C does.
  Parts invert(core::ScalarFn fn, Parts z) const {
    if (fn == Atanh) {
      Parts twice = apply(Sub, apply(Log1p, z), apply(Log1p, apply(Neg, z)));
      return {on(Mul, twice.real, number(0.5)),
              on(Mul, twice.imag, number(0.5))};
    }
    Parts above = apply(Sqrt, {on(Add, z.real, number(1)), z.imag});
    Parts below = apply(
        Sqrt, fn == Acosh ? Parts{on(Sub, z.real, number(1)), z.imag}
                          : Parts{on(Sub, number(1), z.real), on(Neg, z.imag)});
    Parts mixed = apply(Mul, {below.real, on(Neg, below.imag)}, above);
    auto twiceAngle = [&](Value y) {
      return on(Mul, on(Atan2, y, above.real), number(2));
    };
    if (fn == Acosh)
      return {on(Asinh, mixed.real), twiceAngle(below.imag)};
    if (fn == Acos)
      return {twiceAngle(below.real), on(Neg, on(Asinh, mixed.imag))};
    return {on(Atan2, z.real, apply(Mul, below, above).real),
            on(Asinh, mixed.imag)};
  }

  Value on(core::ScalarFn fn, Value a, Value b = nullptr) const {
    return emitScalarFn(e, fn, {a, b ? b : a}, part, part);
  }
  Value number(double value) const {
    return arith::ConstantOp::create(e.builder, e.loc,
                                     FloatAttr::get(part, value));
  }
  Value getShift() const {
    return makeInteger(e, bits, part.getIntOrFloatBitWidth());
  }
  Parts timesI(Parts z) const { return {on(Neg, z.imag), z.real}; }
  Parts overI(Parts z) const { return {z.imag, on(Neg, z.real)}; }
  Value join(Parts z) const {
    return e.create<complex::CreateOp>(ComplexType::get(part), z.real, z.imag);
  }

  template <typename Op, typename... Operands>
  Parts through(Operands... operands) const {
    Value z = Op::create(e.builder, e.loc, join(operands)...);
    return {e.create<complex::ReOp>(part, z), e.create<complex::ImOp>(part, z)};
  }

  Emitter &e;
  Type part, partBits, bits;
};

} // namespace

/// `z` has parts of type `part`. A real type takes the real one.
static Value convertParts(Emitter &e, Parts z, Type part, Type to) {
  if (!isa<ComplexType>(to))
    return emitCast(e, z.real, part, to);
  ComplexMath math(e, to);
  Type own = math.getPartType();
  return math.pack({emitCast(e, z.real, part, own),
                    z.imag ? emitCast(e, z.imag, part, own) : e.zero(own)});
}

static Value emitOnComplex(Emitter &e, core::ScalarFn fn, ValueRange operands,
                           Type from, Type to) {
  ComplexMath math(e, from);
  Type part = math.getPartType();
  Parts a = math.unpack(operands.front()), b = math.unpack(operands.back());
  if (fn != Eq && fn != Ne)
    return convertParts(e, fn == Cast ? a : math.apply(fn, a, b), part, to);
  return emitScalarFn(e, fn == Eq ? And : Or,
                      {emitScalarFn(e, fn, {a.real, b.real}, part, to),
                       emitScalarFn(e, fn, {a.imag, b.imag}, part, to)},
                      to, to);
}

Value codegen::emitOnPacked(Emitter &e, core::ScalarFn fn, ValueRange operands,
                            Type from, Type to) {
  Type f32 = e.builder.getF32Type();
  if (isa<ComplexType>(from))
    return emitOnComplex(e, fn, operands, from, to);
  if (isHalf(from))
    return emitScalarFn(
        e, fn,
        llvm::map_to_vector(operands,
                            [&](Value x) { return widenHalf(e, x, from); }),
        f32, to);
  if (isHalf(to))
    return roundToHalf(e, emitScalarFn(e, fn, operands, from, f32), to);
  return convertParts(e, {operands[0]}, from, to);
}
