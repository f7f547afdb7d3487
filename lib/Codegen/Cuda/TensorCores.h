// A warp's matrix instructions, and float32 products made of TF32 ones.
//
// One instruction adds A [16, K] by B [K, 8] to sums [16, 8], where K is eight
// 32-bit words. With g = lane / 4 and t = lane % 4, a lane holds
//
//   a[i]     of row g + 8 (i % 2),  the word t + 4 (i / 2)
//   b[i]     of column g,           the word t + 4 i
//   sums[i]  of row g + 8 (i / 2),  the column 2 t + i % 2
//
// TF32 keeps ten bits of a float's fraction. For float32's accuracy each
// operand is split into a high part and the low part that is left, and
// low * high + high * low + high * high is three instructions.

#ifndef DV_LIB_CODEGEN_CUDA_TENSORCORES_H
#define DV_LIB_CODEGEN_CUDA_TENSORCORES_H

#include "Cuda/GpuEmitter.h"

namespace dv::codegen {

/// The rows and columns of one instruction's sums, and how many a lane holds.
constexpr int64_t kMmaRows = 16, kMmaColumns = 8, kMmaSums = 4;

/// A lane's words of A or B, as the instruction takes them.
struct Fragment {
  Fragment slice(size_t first, size_t count) const;

  Values high;
  /// For three products: the low parts, and the high parts that meet the other
  /// operand's low parts.
  Values low, highForLow;
};

/// What three products do with an infinite operand.
enum class Infinities : uint8_t {
  BecomeNaN, ///< The caller must compute such a sum again.
  Kept,      ///< That takes three more instructions for each word.
};

class TensorCores {
public:
  /// `type` is the operands': float32, float16 or bfloat16. On a chip that has
  /// no such instructions, float32 is still done, by shuffles.
  TensorCores(GpuEmitter &e, mlir::Type type, Infinities infinities)
      : e(e), type(type), infinities(infinities) {}

  bool takesThreeProducts() const;

  /// Loads four matrices of 8 rows of 16 bytes from shared memory. Each lane
  /// gives the address of one row, and gets a word of each matrix.
  Fragment loadMatrices(mlir::Value row);
  /// `words` are 32-bit integers or floats.
  Fragment prepare(mlir::ValueRange words);
  Values multiplyAdd(const Fragment &a, const Fragment &b,
                     mlir::ValueRange sums);

private:
  void split(mlir::Value number, Fragment &fragment);
  Values emitMma(mlir::ValueRange a, mlir::ValueRange b, mlir::ValueRange sums);
  Values emitShuffled(mlir::ValueRange a, mlir::ValueRange b,
                      mlir::ValueRange sums);

  GpuEmitter &e;
  mlir::Type type;
  Infinities infinities;
};

} // namespace dv::codegen

#endif // DV_LIB_CODEGEN_CUDA_TENSORCORES_H
