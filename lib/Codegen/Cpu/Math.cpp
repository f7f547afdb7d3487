// --dv-expand-math: transcendental functions on the CPU.

#include "Cpu/Halves.h"
#include "Scalars.h"
#include "dv/Codegen/Passes.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

#include "mlir/Conversion/MathToLibm/MathToLibm.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/Transforms/DialectConversion.h"
#include "llvm/ADT/TypeSwitch.h"

#include <numbers>

namespace dv {
#define GEN_PASS_DEF_EXPANDMATHPASS
#include "dv/Codegen/Passes.h.inc"
} // namespace dv

using namespace mlir;
using namespace dv;
using namespace dv::codegen;
using enum core::ScalarFn;

namespace {

/// Formulas with no branch, so that they vectorise. Their coefficients are
/// fitted for the least largest relative error.
struct Formulas : Emitter {
  Formulas(OpBuilder &builder, Location loc, Value x)
      : Emitter(builder, loc), x(x) {}

  /// x P(x²) / Q(x²), within 4e-7.
  Value erf() {
    Value near = clamp(x, 3.92), square = apply(Mul, near, near);
    Value above =
        evaluate(square, {2.05008379e-06, 0.000284869187, 0.00376523488,
                          0.0527475152, 0.190398267, 1.12837915});
    Value below = evaluate(square, {3.80909745e-05, 0.0011624339, 0.0149684506,
                                    0.114105612, 0.502068814, 1});
    return clamp(apply(Div, apply(Mul, near, above), below), 1);
  }

  /// exp(-x²) t P(t) for t = 2 / (2 + |x|), within 1e-6 up to 3. In the far
  /// tail the rounding of x² counts for more. Exact GELU spends its time here.
  Value erfc() {
    Value t = apply(Div, number(2), apply(Add, number(2), apply(Abs, x)));
    Value scaled = apply(Mul, t,
                         evaluate(t, {-0.0591722327, 0.285079813, -0.488247417,
                                      0.279268209, -0.0274549746, 0.203038615,
                                      0.243014639, 0.282387591, 0.282085716}));
    Value tail = apply(Mul, scaled, apply(Exp, apply(Mul, x, apply(Neg, x))));
    return select(apply(Lt, x, number(0)), apply(Sub, number(2), tail), tail);
  }

  /// Kahan's forms, in which the rounding of 1 + x, or of exp(x), cancels.
  Value log1p() {
    Value sum = apply(Add, x, number(1)), kept = apply(Sub, sum, number(1));
    Value scaled = apply(Mul, apply(Log, sum), apply(Div, x, kept));
    Value isSelf = create<arith::OrIOp>(apply(Eq, kept, number(0)),
                                        apply(Eq, x, number(INFINITY)));
    return select(isSelf, x, scaled);
  }
  Value expm1() {
    Value power = apply(Exp, x), less = apply(Sub, power, number(1));
    Value scaled = apply(Mul, less, apply(Div, x, apply(Log, power)));
    return select(apply(Lt, apply(Abs, x), number(1)),
                  select(apply(Eq, less, number(0)), x, scaled), less);
  }

  /// These two take a float32 that has been widened, and any size of it.
  Value sin() {
    // Summing the turns loses the sign of a zero.
    return select(apply(Eq, x, number(0)), x, sinOfHalfTurns(getHalfTurns()));
  }
  Value cos() {
    return sinOfHalfTurns(apply(Add, getHalfTurns(), number(0.5)));
  }

  /// x / pi, less a multiple of 2. Each piece of 1 / (2 pi) has 29 bits, so its
  /// product with a float32 is exact, and its whole turns can be dropped.
  Value getHalfTurns() {
    Value turns = number(0);
    for (double piece :
         {0x1.45f306dp-3, 0x1.9391054p-32, 0x1.4fe13abp-61, 0x1.d1f534dp-90,
          0x1.b81b6c5p-119, 0x1.5993c4p-150, 0x1.c820ff2p-177})
      turns = apply(Add, turns, dropWhole(apply(Mul, x, number(piece))));
    return apply(Add, turns, turns);
  }
  Value dropWhole(Value y) { return apply(Sub, y, apply(Round, y)); }

  /// Taylor's series, within 1e-9 for a quarter of a turn.
  Value sinOfHalfTurns(Value y) {
    Value angle = apply(Mul, dropWhole(y), number(std::numbers::pi));
    Value near =
        apply(Mul, angle,
              evaluate(apply(Mul, angle, angle),
                       {1.0 / 6227020800, -1.0 / 39916800, 1.0 / 362880,
                        -1.0 / 5040, 1.0 / 120, -1.0 / 6, 1}));
    Value parity = dropWhole(apply(Mul, apply(Round, y), number(0.5)));
    return select(apply(Eq, parity, number(0)), near, apply(Neg, near));
  }

  Value number(double value) {
    return arith::ConstantOp::create(builder, loc,
                                     builder.getFloatAttr(x.getType(), value));
  }
  Value apply(core::ScalarFn fn, Value a, Value b = nullptr) {
    return emitScalarFn(*this, fn, {a, b ? b : a}, x.getType(), x.getType());
  }
  Value clamp(Value y, double limit) {
    return apply(Max, apply(Min, y, number(limit)), number(-limit));
  }
  /// The coefficients run from the highest power down.
  Value evaluate(Value y, ArrayRef<double> coefficients) {
    Value sum = number(coefficients[0]);
    for (double coefficient : coefficients.drop_front())
      sum = create<LLVM::FMulAddOp>(sum, y, number(coefficient));
    return sum;
  }

  Value x;
};

} // namespace

/// LLVM would take the elements of a saturating cast one by one. Null for any
/// other op, and for results that no instruction gives in vectors.
static Value emitSaturation(Operation *op) {
  auto call = dyn_cast<LLVM::CallIntrinsicOp>(op);
  if (!call || !call.getIntrin().ends_with("i.sat"))
    return nullptr;
  Type type = op->getResult(0).getType();
  bool isSigned = call.getIntrin().contains("fptosi");
  unsigned bits = type.getIntOrFloatBitWidth() - (isSigned ? 1 : 0);
  if (bits > 31)
    return nullptr;
  OpBuilder builder(op);
  Formulas f(builder, op->getLoc(), op->getOperand(0));
  double limit = std::ldexp(1, static_cast<int>(bits));
  Value above = f.apply(Max, f.x, f.number(isSigned ? -limit : 0));
  Value fits = f.apply(Lt, above, f.number(limit));
  Value whole = f.create<arith::FPToSIOp>(builder.getI32Type(),
                                          f.select(fits, above, f.number(0)));
  Value largest = arith::ConstantIntOp::create(
      builder, f.loc, static_cast<int64_t>(limit) - 1, 32);
  whole = f.select(f.apply(Le, f.number(limit), above), largest, whole);
  return type == whole.getType() ? whole
                                 : f.create<arith::TruncIOp>(type, whole);
}

/// Null for an op that has no formula.
static Value emitFormula(Operation *op) {
  if (Value saturated = emitSaturation(op))
    return saturated;
  if (op->getNumOperands() != 1 || !op->getOperand(0).getType().isF32())
    return nullptr;
  OpBuilder builder(op);
  Formulas single(builder, op->getLoc(), op->getOperand(0));
  if (isa<math::SinOp, math::CosOp, math::TanOp>(op)) {
    Formulas wide(builder, op->getLoc(),
                  single.create<arith::ExtFOp>(builder.getF64Type(), single.x));
    Value result = isa<math::CosOp>(op) ? wide.cos() : wide.sin();
    if (isa<math::TanOp>(op))
      result = wide.apply(Div, result, wide.cos());
    return wide.create<arith::TruncFOp>(builder.getF32Type(), result);
  }
  return TypeSwitch<Operation *, Value>(op)
      .Case([&](math::ErfOp) { return single.erf(); })
      .Case([&](math::ErfcOp) { return single.erfc(); })
      .Case([&](math::Log1pOp) { return single.log1p(); })
      .Case([&](math::ExpM1Op) { return single.expm1(); })
      .Default([](Operation *) { return Value(); });
}

static LogicalResult expandMath(ModuleOp module, bool convertsHalves) {
  MLIRContext *context = module.getContext();
  module.walk([&](Operation *op) {
    Value formula = emitFormula(op);
    if (!formula && !convertsHalves)
      formula = emitHalfConversion(op);
    if (!formula)
      return;
    op->getResult(0).replaceAllUsesWith(formula);
    op->erase();
  });
  RewritePatternSet patterns(context);
  populateMathPolynomialApproximationPatterns(
      patterns,
      [](StringRef name) {
        return llvm::is_contained({"math.exp", "math.log", "math.tanh"}, name);
      },
      /*benefit=*/2);
  populateMathToLibmConversionPatterns(patterns);
  ConversionTarget target(*context);
  target.markUnknownOpDynamicallyLegal([](Operation *op) {
    if (isa<math::ExpOp, math::LogOp>(op))
      return !op->getResult(0).getType().isF32();
    return !isa<math::TanhOp, math::ErfOp, math::ErfcOp, math::ExpM1Op,
                math::Log1pOp, math::AsinhOp, math::AcoshOp, math::AtanhOp>(op);
  });
  return applyPartialConversion(module, target, std::move(patterns));
}

namespace {

struct ExpandMath : dv::impl::ExpandMathPassBase<ExpandMath> {
  using Base::Base;

  void runOnOperation() override {
    if (failed(expandMath(getOperation(), convertsHalves)))
      signalPassFailure();
  }
};

} // namespace
