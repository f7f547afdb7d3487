// Code for the functions of `core.map`. It must agree with the evaluator.

#include "Scalars.h"

#include "PackedTypes.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace dv;
using namespace dv::codegen;
using enum core::ScalarFn;

Type codegen::getScalarType(Type type) {
  if (auto complex = dyn_cast<ComplexType>(type))
    return IntegerType::get(
        type.getContext(),
        2 * complex.getElementType().getIntOrFloatBitWidth());
  if (type.isInteger() || isHalf(type))
    return IntegerType::get(type.getContext(), type.getIntOrFloatBitWidth());
  return type;
}

static bool isUnsigned(Type type) {
  return type.isUnsignedInteger() || type.isInteger(1);
}

static Value convert(Emitter &e, Value x, Type from, Type to) {
  Type type = getScalarType(to);
  bool widens = to.getIntOrFloatBitWidth() > from.getIntOrFloatBitWidth();
  if (to.isInteger(1))
    return emitScalarFn(e, Ne, {x, e.zero(x.getType())}, from, to);
  if (x.getType() == type)
    return x;
  if (from.isFloat() && to.isFloat())
    return widens ? e.create<arith::ExtFOp>(type, x)
                  : e.create<arith::TruncFOp>(type, x);
  if (to.isFloat())
    return isUnsigned(from) ? e.create<arith::UIToFPOp>(type, x)
                            : e.create<arith::SIToFPOp>(type, x);
  if (from.isFloat())
    return LLVM::CallIntrinsicOp::create(
               e.builder, e.loc, type,
               e.builder.getStringAttr(isUnsigned(to) ? "llvm.fptoui.sat"
                                                      : "llvm.fptosi.sat"),
               x)
        .getResult(0);
  if (!widens)
    return e.create<arith::TruncIOp>(type, x);
  return isUnsigned(from) ? e.create<arith::ExtUIOp>(type, x)
                          : e.create<arith::ExtSIOp>(type, x);
}

static Value emitOnFloats(Emitter &e, core::ScalarFn fn, Value a, Value b) {
  using enum arith::CmpFPredicate;
  auto compare = [&](arith::CmpFPredicate predicate, Value x, Value y) {
    return e.create<arith::CmpFOp>(predicate, x, y);
  };
  switch (fn) {
  case Neg: return e.create<arith::NegFOp>(a);
  case Abs: return e.create<math::AbsFOp>(a);
  case Exp: return e.create<math::ExpOp>(a);
  case Expm1: return e.create<math::ExpM1Op>(a);
  case Log: return e.create<math::LogOp>(a);
  case Log1p: return e.create<math::Log1pOp>(a);
  // Through `math` a GPU would get libdevice's, which is not exact, and
  // the conversion to NVVM refuses LLVM::SqrtOp.
  case Sqrt:
    return LLVM::CallIntrinsicOp::create(e.builder, e.loc, a.getType(),
                                         e.builder.getStringAttr("llvm.sqrt"),
                                         a)
        .getResult(0);
  case Tanh: return e.create<math::TanhOp>(a);
  case Erf: return e.create<math::ErfOp>(a);
  case Erfc: return e.create<math::ErfcOp>(a);
  case Sin: return e.create<math::SinOp>(a);
  case Cos: return e.create<math::CosOp>(a);
  case Tan: return e.create<math::TanOp>(a);
  case Asin: return e.create<math::AsinOp>(a);
  case Acos: return e.create<math::AcosOp>(a);
  case Atan: return e.create<math::AtanOp>(a);
  case Sinh: return e.create<math::SinhOp>(a);
  case Cosh: return e.create<math::CoshOp>(a);
  case Asinh: return e.create<math::AsinhOp>(a);
  case Acosh: return e.create<math::AcoshOp>(a);
  case Atanh: return e.create<math::AtanhOp>(a);
  case Atan2: return e.create<math::Atan2Op>(a, b);
  case Floor: return e.create<math::FloorOp>(a);
  case Ceil: return e.create<math::CeilOp>(a);
  case Round: return e.create<math::RoundEvenOp>(a);
  case Add: return e.create<arith::AddFOp>(a, b);
  case Sub: return e.create<arith::SubFOp>(a, b);
  case Mul: return e.create<arith::MulFOp>(a, b);
  case Div: return e.create<arith::DivFOp>(a, b);
  case Rem: return e.create<arith::RemFOp>(a, b);
  case Pow: return e.create<math::PowFOp>(a, b);
  // With a constant b, as in Relu, each of these is one instruction.
  case Min:
    return e.select(compare(UNO, b, b), b, e.select(compare(OLT, b, a), b, a));
  case Max:
    return e.select(compare(UNO, b, b), b, e.select(compare(OLT, a, b), b, a));
  case Eq: return compare(OEQ, a, b);
  case Ne: return compare(UNE, a, b);
  case Lt: return compare(OLT, a, b);
  case Le: return compare(OLE, a, b);
  default: llvm_unreachable("the builder allows no other function on floats");
  }
}

/// The hardware traps on x / 0 and on INT_MIN / -1, so neither reaches it.
static Value divide(Emitter &e, core::ScalarFn fn, Value a, Value b,
                    bool isSigned) {
  auto constant = [&](int64_t value) -> Value {
    return arith::ConstantIntOp::create(e.builder, e.loc, a.getType(), value);
  };
  auto is = [&](int64_t value) {
    return e.create<arith::CmpIOp>(arith::CmpIPredicate::eq, b,
                                   constant(value));
  };
  Value safe = e.select(is(0), constant(1), b);
  if (!isSigned)
    return fn == Div ? e.create<arith::DivUIOp>(a, safe)
                     : e.create<arith::RemUIOp>(a, safe);
  safe = e.select(is(-1), constant(1), safe);
  if (fn == Rem)
    return e.create<arith::RemSIOp>(a, safe);
  return e.select(is(-1), e.create<arith::SubIOp>(constant(0), a),
                  e.create<arith::DivSIOp>(a, safe));
}

/// By squaring, once for each bit of the exponent.
static Value raise(Emitter &e, Value base, Value exponent) {
  Type type = base.getType();
  Value one = arith::ConstantIntOp::create(e.builder, e.loc, type, 1);
  auto takeBit = [&](Int, ValueRange state) {
    Value isOdd = e.create<arith::TruncIOp>(e.builder.getI1Type(), state[2]);
    return Values{
        e.create<arith::MulIOp>(state[0], e.select(isOdd, state[1], one)),
        e.create<arith::MulIOp>(state[1], state[1]),
        e.create<arith::ShRUIOp>(state[2], one)};
  };
  return e.loop(e.constant(0), e.constant(type.getIntOrFloatBitWidth()),
                {one, base, exponent}, takeBit)[0];
}

static Value emitOnIntegers(Emitter &e, core::ScalarFn fn, Value a, Value b,
                            bool isSigned) {
  using enum arith::CmpIPredicate;
  switch (fn) {
  case Neg: return e.create<arith::SubIOp>(e.zero(a.getType()), a);
  case Abs:
    return isSigned
               ? e.create<arith::MaxSIOp>(a, emitOnIntegers(e, Neg, a, b, true))
               : a;
  case Add: return e.create<arith::AddIOp>(a, b);
  case Sub: return e.create<arith::SubIOp>(a, b);
  case Mul: return e.create<arith::MulIOp>(a, b);
  case Div:
  case Rem: return divide(e, fn, a, b, isSigned);
  case Pow: return raise(e, a, b);
  case Min:
    return isSigned ? e.create<arith::MinSIOp>(a, b)
                    : e.create<arith::MinUIOp>(a, b);
  case Max:
    return isSigned ? e.create<arith::MaxSIOp>(a, b)
                    : e.create<arith::MaxUIOp>(a, b);
  case And: return e.create<arith::AndIOp>(a, b);
  case Or: return e.create<arith::OrIOp>(a, b);
  case Xor: return e.create<arith::XOrIOp>(a, b);
  case Shl: return e.create<arith::ShLIOp>(a, b);
  case Shr:
    return isSigned ? e.create<arith::ShRSIOp>(a, b)
                    : e.create<arith::ShRUIOp>(a, b);
  case Eq: return e.create<arith::CmpIOp>(eq, a, b);
  case Ne: return e.create<arith::CmpIOp>(ne, a, b);
  case Lt: return e.create<arith::CmpIOp>(isSigned ? slt : ult, a, b);
  case Le: return e.create<arith::CmpIOp>(isSigned ? sle : ule, a, b);
  default: llvm_unreachable("fusion allows no other function on integers");
  }
}

Value codegen::emitScalarFn(Emitter &e, core::ScalarFn fn, ValueRange operands,
                            Type from, Type to) {
  if (fn == Select)
    return e.select(operands[0], operands[1], operands[2]);
  if (fn == Cast && from == to)
    return operands[0];
  if (isPacked(from) || isPacked(to))
    return emitOnPacked(e, fn, operands, from, to);
  if (fn == Cast)
    return convert(e, operands[0], from, to);
  if (from.isFloat())
    return emitOnFloats(e, fn, operands.front(), operands.back());
  return emitOnIntegers(e, fn, operands.front(), operands.back(),
                        !isUnsigned(from));
}
