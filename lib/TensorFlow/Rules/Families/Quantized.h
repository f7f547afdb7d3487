// The arithmetic of TensorFlow's quantised tensors. A rule sees one as the
// integers that hold it, with a range that says which reals they stand for.
//
// TensorFlow converts in float32 in some kernels and in float64 in others, and
// the two round differently. Both are here, so that each op gives its integers.

#ifndef DV_LIB_TENSORFLOW_RULES_FAMILIES_QUANTIZED_H
#define DV_LIB_TENSORFLOW_RULES_FAMILIES_QUANTIZED_H

#include "Families/Rules.h"

namespace dv {

inline Expr toI32(Expr x) {
  return convert(x, x.getBuilder().getOpBuilder().getI32Type());
}
inline Expr toF32(Expr x) {
  return convert(x, x.getBuilder().getOpBuilder().getF32Type());
}
inline Expr toF64(Expr x) {
  return convert(x, x.getBuilder().getOpBuilder().getF64Type());
}

/// Takes ties away from zero, and unlike `roundAway` is exact for every float.
Expr roundExactly(Expr x);

/// The values of an integer type of at most 32 bits.
struct Levels {
  explicit Levels(mlir::Type type);
  double countSteps() const { return highest - lowest; }

  mlir::Type type;
  double lowest, highest;
};

/// The reals of the lowest and the highest level, in float32.
struct QuantizedRange {
  /// From two scalar inputs.
  static QuantizedRange read(const Node &n, size_t first) {
    return {n.getScalar(first), n.getScalar(first + 1)};
  }

  // These compute in float32.
  Expr toReals(Expr levels) const;
  Expr toLevels(Expr reals, mlir::Type type) const;

  // These compute in float64.
  Expr toRealsPrecisely(Expr levels) const;
  Expr toLevelsPrecisely(Expr reals, mlir::Type type) const;
  /// As int64, which may lie outside the type.
  Expr toUnclampedLevels(Expr reals, mlir::Type type) const;

  Expr low, high;
};

/// The int32 contraction of `x - xZero` with `weights - weightZero`, in the
/// form that has a fast kernel: int16 by int8. `contract` is a dot or a
/// convolution whose weights have the result's channels last. Unless it is
/// grouped, it must take any number of those.
Expr contractLevels(Expr x, Expr xZero, Expr weights, Expr weightZero,
                    llvm::function_ref<Expr(Expr, Expr)> contract,
                    bool isGrouped = false);
/// A `contract` for matrices.
Expr multiplyLevels(Expr a, Expr b);

} // namespace dv

#endif // DV_LIB_TENSORFLOW_RULES_FAMILIES_QUANTIZED_H
