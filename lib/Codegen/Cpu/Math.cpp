// --dv-expand-math: transcendental functions on the CPU.

#include "Scalars.h"
#include "dv/Codegen/Passes.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

#include "mlir/Conversion/MathToLibm/MathToLibm.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/Transforms/DialectConversion.h"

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
  Formulas(OpBuilder &builder, Operation *op)
      : Emitter(builder, op->getLoc()), x(op->getOperand(0)) {}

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

static LogicalResult expandMath(ModuleOp module) {
  MLIRContext *context = module.getContext();
  module.walk([](Operation *op) {
    if (!isa<math::ErfOp, math::ErfcOp>(op) ||
        !op->getResult(0).getType().isF32())
      return;
    OpBuilder builder(op);
    Formulas formulas(builder, op);
    op->getResult(0).replaceAllUsesWith(isa<math::ErfOp>(op) ? formulas.erf()
                                                             : formulas.erfc());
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
  void runOnOperation() override {
    if (failed(expandMath(getOperation())))
      signalPassFailure();
  }
};

} // namespace
