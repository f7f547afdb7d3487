// PTX's arithmetic instructions as plain LLVM, for the simulator.

#include "Cuda/Instructions.h"

#include "llvm/ADT/StringSwitch.h"

using namespace llvm;

/// `exact`, a double, as the float that the rounding `mode` gives.
static Value *roundToFloat(IRBuilder<> &b, Value *exact, StringRef mode) {
  Value *nearest = b.CreateFPTrunc(exact, b.getFloatTy());
  auto magnitude = [&](Value *x) {
    return b.CreateUnaryIntrinsic(Intrinsic::fabs, x);
  };
  Value *back = b.CreateFPExt(nearest, b.getDoubleTy());
  Value *grew = b.CreateFCmpOGT(magnitude(back), magnitude(exact));
  // Whether rounding to nearest went against the mode's direction.
  Value *wrong = nullptr;
  if (mode == "rz")
    wrong = grew;
  else if (mode == "rm")
    wrong = b.CreateFCmpOGT(back, exact);
  else
    wrong = b.CreateFCmpOLT(back, exact);
  Value *neighbour =
      b.CreateAdd(b.CreateBitCast(nearest, b.getInt32Ty()),
                  b.CreateSelect(grew, b.getInt32(-1), b.getInt32(1)));
  return b.CreateSelect(wrong, b.CreateBitCast(neighbour, b.getFloatTy()),
                        nearest);
}

/// The PTX arithmetic instruction `name`, rounded to nearest; null if unknown.
static Value *emitArithmetic(IRBuilder<> &b, StringRef name,
                             ArrayRef<Value *> x, Type *type) {
  auto number = [&](double value) {
    return ConstantFP::get(x[0]->getType(), value);
  };
  Intrinsic::ID direct = StringSwitch<Intrinsic::ID>(name)
                             .Case("ceil", Intrinsic::ceil)
                             .Case("cos", Intrinsic::cos)
                             .Case("ex2", Intrinsic::exp2)
                             .Case("fabs", Intrinsic::fabs)
                             .Case("floor", Intrinsic::floor)
                             .Case("fma", Intrinsic::fma)
                             .Case("fmax", Intrinsic::maxnum)
                             .Case("fmin", Intrinsic::minnum)
                             .Case("lg2", Intrinsic::log2)
                             .Case("round", Intrinsic::roundeven)
                             .Case("sin", Intrinsic::sin)
                             .Case("sqrt", Intrinsic::sqrt)
                             .Case("tanh", Intrinsic::tanh)
                             .Case("trunc", Intrinsic::trunc)
                             .Default(Intrinsic::not_intrinsic);
  if (direct != Intrinsic::not_intrinsic)
    return b.CreateIntrinsic(x[0]->getType(), direct, x);
  if (name == "add")
    return b.CreateFAdd(x[0], x[1]);
  if (name == "sub")
    return b.CreateFSub(x[0], x[1]);
  if (name == "mul")
    return b.CreateFMul(x[0], x[1]);
  if (name == "div")
    return b.CreateFDiv(x[0], x[1]);
  if (name == "rcp")
    return b.CreateFDiv(number(1), x[0]);
  if (name == "rsqrt")
    return b.CreateFDiv(number(1),
                        b.CreateUnaryIntrinsic(Intrinsic::sqrt, x[0]));
  if (name == "saturate")
    return b.CreateMinNum(b.CreateMaxNum(x[0], number(0)), number(1));
  if (name == "f2i" || name == "d2i")
    return b.CreateIntrinsic(
        type, Intrinsic::fptosi_sat,
        b.CreateUnaryIntrinsic(Intrinsic::roundeven, x[0]));
  return nullptr;
}

/// The long arithmetic in the argument reduction of sin and cos, which gives a
/// low word and a high one.
static Value *emitLongArithmetic(IRBuilder<> &b, StringRef text,
                                 ArrayRef<Value *> x, Type *type) {
  Type *word = x[0]->getType();
  unsigned width = word->getIntegerBitWidth();
  auto wide = [&](size_t i) {
    return b.CreateZExt(x[i], b.getIntNTy(2 * width));
  };
  auto pair = [&](size_t i) {
    return b.CreateOr(wide(i), b.CreateShl(wide(i + 1), width));
  };
  Value *result = nullptr;
  if (x.size() == 2 && text.contains("mul.lo.u32"))
    result = b.CreateMul(wide(0), wide(1));
  else if (x.size() == 3 && text.contains("mad.lo.cc.u32"))
    result = b.CreateAdd(b.CreateMul(wide(0), wide(1)), wide(2));
  else if (x.size() == 4 && text.contains("add.cc.u32"))
    result = b.CreateAdd(pair(0), pair(2));
  else if (x.size() == 4 && text.contains("sub.cc.u32"))
    result = b.CreateSub(pair(0), pair(2));
  else
    return nullptr;
  Value *low = b.CreateInsertValue(PoisonValue::get(type),
                                   b.CreateTrunc(result, word), 0);
  return b.CreateInsertValue(
      low, b.CreateTrunc(b.CreateLShr(result, width), word), 1);
}

Value *dv::codegen::emitInstruction(IRBuilder<> &b, StringRef spelling,
                                    SmallVector<Value *> x, Type *type) {
  auto [name, suffixes] = spelling.split('.');
  StringRef mode = suffixes.take_front(2);
  if (name == "d2i" && (mode == "hi" || mode == "lo"))
    return b.CreateTrunc(b.CreateLShr(b.CreateBitCast(x[0], b.getInt64Ty()),
                                      mode == "hi" ? 32 : 0),
                         type);
  if (name == "lohi")
    return b.CreateBitCast(
        b.CreateOr(b.CreateZExt(x[0], b.getInt64Ty()),
                   b.CreateShl(b.CreateZExt(x[1], b.getInt64Ty()), 32)),
        type);
  if (type->isStructTy() && !x.empty() && x[0]->getType()->isIntegerTy())
    return emitLongArithmetic(b, spelling, x, type);
  if (spelling.contains("setp.equ.f64") && x.size() == 4)
    return b.CreateSelect(b.CreateFCmpUEQ(x[0], x[1]), x[2], x[3]);
  if (x.empty() || !x[0]->getType()->isFloatingPointTy())
    return nullptr;
  if (mode != "rz" && mode != "rm" && mode != "rp")
    return emitArithmetic(b, name, x, type);
  if (type->isIntegerTy() && mode == "rz")
    return b.CreateIntrinsic(type, Intrinsic::fptosi_sat, x[0]);
  if (!type->isFloatTy())
    return nullptr;
  for (Value *&operand : x)
    operand = b.CreateFPExt(operand, b.getDoubleTy());
  Value *exact = emitArithmetic(b, name, x, b.getDoubleTy());
  return exact ? roundToFloat(b, exact, mode) : nullptr;
}
