// The core dialect: the few tensor ops that every target implements.

#ifndef DV_DIALECT_CORE_H
#define DV_DIALECT_CORE_H

#include "dv/Dialect/DV.h"

#include "dv/Dialect/CoreDialect.h.inc"
#include "dv/Dialect/CoreEnums.h.inc"

namespace dv::core {

/// How often an op reads each element of an operand.
enum class Reads : uint8_t {
  InPlace,    ///< Once, for the result's element at the same position.
  Once,       ///< Once, for some other position.
  AtMostOnce, ///< Some are never read.
  Repeatedly,
};

#define DV_CORE_TRAIT(NAME)                                                    \
  template <typename ConcreteType>                                             \
  struct NAME : mlir::OpTrait::TraitBase<ConcreteType, NAME> {}
// NOLINTBEGIN(bugprone-crtp-constructor-accessibility): as MLIR needs.
/// An element costs only index arithmetic, so any kernel may repeat the op.
DV_CORE_TRAIT(View);
/// Each element of the result is a copy of an operand's.
DV_CORE_TRAIT(MovesElements);
/// It sums the products of its first two operands, which are data and weights.
DV_CORE_TRAIT(Contraction);
/// It writes its result in an order of its own, so no op can follow it in a
/// kernel.
DV_CORE_TRAIT(EndsKernel);
/// The result is the first operand with a part changed, and may take its
/// memory.
DV_CORE_TRAIT(UpdatesInput);
// NOLINTEND(bugprone-crtp-constructor-accessibility)
#undef DV_CORE_TRAIT

mlir::LogicalResult verifyExtents(mlir::Operation *op);

unsigned getArity(ScalarFn fn);
bool isComparison(ScalarFn fn);
/// Whether it takes a polynomial or a library call.
bool isTranscendental(ScalarFn fn);
/// Whether `fn` takes operands with this element type.
bool isDefinedOn(ScalarFn fn, mlir::Type type);
/// Whether every value of the element type `from` is also one of `to`.
bool widensExactly(mlir::Type from, mlir::Type to);

} // namespace dv::core

#include "dv/Dialect/CoreInterfaces.h.inc"
#define GET_OP_CLASSES
#include "dv/Dialect/CoreOps.h.inc"

namespace dv::core {

inline llvm::ArrayRef<int64_t> getShape(mlir::Value tensor) {
  return llvm::cast<mlir::RankedTensorType>(tensor.getType()).getShape();
}

/// A constant, or the value that holds the extent. Null if it is dynamic and no
/// `core` op gives the tensor.
mlir::OpFoldResult getExtent(mlir::Value tensor, size_t axis);

/// The dynamic extents of the result of a tensor op.
inline mlir::OperandRange getExtents(mlir::Operation *op) {
  return llvm::cast<TensorOpInterface>(op).getExtents();
}

/// What any op reports when its data is bad; empty if any data will do.
llvm::StringRef getFault(mlir::Operation *op);
/// Marks a scatter whose indices have been checked.
constexpr llvm::StringLiteral kInBoundsAttr = "in_bounds";

/// Whether `op` is a `core.map` of this function. It may be null.
bool isMap(mlir::Operation *op, ScalarFn fn);

/// Whether `op` is a contraction whose weights are in panels.
bool readsPanels(mlir::Operation *op);
/// The view of a contraction's weights; null unless they are in panels.
UnpanelOp getPanels(mlir::Operation *op);

/// Whether the window may leave its input along the tensor's `axis`.
bool mayPad(WindowOpInterface op, size_t axis);

bool movesLastAxis(TransposeOp op);
/// Whether it transposes each matrix of a batch, and does nothing else.
bool swapsMatrixAxes(TransposeOp op);

/// Whether a sort is known to keep at most this many positions of each row.
constexpr int64_t kMaxPartialSort = 1024;
bool keepsFew(SortOp op);

} // namespace dv::core

#endif // DV_DIALECT_CORE_H
