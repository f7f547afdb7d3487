// A product or a convolution as a batch of matrix products. A convolution's
// left operand is its windows, which are never stored.

#ifndef DV_LIB_CODEGEN_CUDA_GEMMOPERAND_H
#define DV_LIB_CODEGEN_CUDA_GEMMOPERAND_H

#include "Cuda/GpuEmitter.h"

namespace dv::codegen {

/// [batches, rows, K] by [batches, K, columns].
struct GemmExtents {
  explicit GemmExtents(GpuEmitter &e);

  /// A convolution's pixels, or a product's batch axes.
  Ints outer;
  /// The axes that make up K.
  Ints steps;
  Int batches, rows, columns, k;
};

enum class Side : uint8_t { Lhs, Rhs };

/// Reads one operand, through whatever ops are fused into it. A place is a row
/// of the left operand, or a column of the right.
class GemmOperand {
public:
  GemmOperand(GpuEmitter &e, const GemmExtents &extents, Side side);

  /// `count` elements that are neighbours in memory, as `type`. Zeros stand in
  /// for what is outside the operand.
  Values load(Int batch, Int place, Int step, mlir::Type type,
              int64_t count = 1) const;

  const bool isLhs, isConv;
  const mlir::Value tensor;
  const Int places;
  /// Whether those neighbours lie along K, or else along the places.
  bool isContiguousAlongK;

private:
  GpuEmitter &e;
  const GemmExtents &extents;
  size_t contiguousAxis;
};

} // namespace dv::codegen

#endif // DV_LIB_CODEGEN_CUDA_GEMMOPERAND_H
