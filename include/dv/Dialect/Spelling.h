// Replaces the dv dialect's arithmetic, such as `dv.combine`, by a client's.

#ifndef DV_DIALECT_SPELLING_H
#define DV_DIALECT_SPELLING_H

#include "dv/Dialect/DV.h"

namespace dv {

/// A client's arithmetic. Each method emits one dv op's meaning at `builder`;
/// DVArithmeticOps.td says what that is. A result may have any type that fits.
class Speller {
public:
  explicit Speller(mlir::MLIRContext *context)
      : builder(context), loc(builder.getUnknownLoc()) {}
  virtual ~Speller() = default;

  /// Replaces every arithmetic op under `root`.
  mlir::LogicalResult spell(mlir::Operation *root);

protected:
  /// Why this arithmetic cannot express `op`; empty if it can.
  virtual llvm::StringRef findObstacle(mlir::Operation *op) = 0;

  virtual mlir::Value sum(mlir::ValueRange values) = 0;
  virtual mlir::Value divide(mlir::Value value, int64_t count) = 0;
  virtual mlir::Value zerosLike(mlir::Value value) = 0;
  virtual mlir::Value convert(ConvertOp op) = 0;
  virtual mlir::Value concat(ConcatOp op) = 0;
  virtual mlir::Value stack(StackOp op) = 0;
  virtual mlir::Value pick(PickOp op) = 0;
  virtual mlir::Value reduceAxis(ReduceAxisOp op) = 0;
  virtual mlir::Value shard(ShardOp op) = 0;
  /// One of the `dv.peer_*` ops.
  virtual mlir::Value communicate(mlir::Operation *op) = 0;

  mlir::OpBuilder builder;
  mlir::Location loc;

private:
  llvm::SmallVector<mlir::Value> emit(mlir::Operation *op);
};

/// Spells the arithmetic under `root` as TensorFlow nodes, which can express it
/// all.
void spellInGraph(mlir::Operation *root);

/// A tensor of integers, floats or complex numbers that all equal `value`.
mlir::DenseElementsAttr getSplat(mlir::ShapedType type, int64_t value);

/// Makes the users of `old` use `value`, cast to the type that they expect.
void replaceWithCast(mlir::OpBuilder &builder, mlir::Value old,
                     mlir::Value value);

} // namespace dv

#endif // DV_DIALECT_SPELLING_H
