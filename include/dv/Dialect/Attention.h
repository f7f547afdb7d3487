// Recognises an attention that one kernel can compute.

#ifndef DV_DIALECT_ATTENTION_H
#define DV_DIALECT_ATTENTION_H

#include "dv/Dialect/Core.h"

namespace dv::plan {

/// valueProduct(softmax(scores), V), where the scores come from scoreProduct.
/// No op but the last is used outside it.
struct Attention {
  explicit operator bool() const { return valueProduct != nullptr; }

  /// Whether the first product has keys for rows, and queries for columns.
  bool hasTransposedScores() const;
  /// A CPU needs queries for rows, and the keys and values in panels.
  bool suitsCpu() const;
  int64_t getKeyWidth() const;
  int64_t getValueWidth() const;
  llvm::SmallVector<mlir::Operation *> getOps() const;

  core::DotOp scoreProduct, valueProduct;
  mlir::Value scores;
  /// In order. Before the softmax are elementwise ops and views, and after it
  /// only views of the batch axes.
  llvm::SmallVector<mlir::Operation *> beforeSoftmax, softmax, afterSoftmax;
};

/// The attention that ends in `op`, which may be any op. False if there is
/// none.
Attention matchAttention(mlir::Operation *op);

/// Whether `op` may follow an attention in its kernel. Its threads hold their
/// results in a fixed order, so it must be plain where each one goes.
bool mayFollowAttention(mlir::Operation *op);

} // namespace dv::plan

#endif // DV_DIALECT_ATTENTION_H
