// What the passes share.

#ifndef DV_LIB_TRANSFORMS_SUPPORT_H
#define DV_LIB_TRANSFORMS_SUPPORT_H

#include "dv/Dialect/Graph.h"
#include "dv/Transforms/Passes.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace dv {

using Values = llvm::SmallVector<mlir::Value>;

/// Erases what Liveness finds dead.
void eraseDeadCode(mlir::ModuleOp module,
                   llvm::function_ref<bool(VariableOp)> isSeen);

/// Erases what is dead, keeping every write of an entry.
inline void eraseDeadCode(mlir::ModuleOp module) {
  eraseDeadCode(module, [](VariableOp) { return true; });
}

inline bool hasContexts(mlir::ModuleOp module) {
  return module.walk([](ScopeOp) { return mlir::WalkResult::interrupt(); })
      .wasInterrupted();
}

/// The value of a constant with one integer element.
std::optional<int64_t> matchInteger(mlir::Value value);

/// Whether `value` is the float scalar `expected`.
bool isScalar(mlir::Value value, size_t expected);

/// Emits the arithmetic that aggregation needs, as `graph` ops of unknown
/// shape.
class Arithmetic {
public:
  Arithmetic(mlir::OpBuilder &builder, mlir::Location loc)
      : builder(builder), loc(loc) {}

  /// The result has the first operand's element type, unless one is given.
  mlir::Value apply(llvm::StringRef kind, mlir::ValueRange operands,
                    mlir::Type elementType = {}) const;
  mlir::Value scalar(mlir::Type elementType, int64_t value) const;
  mlir::Value vector(mlir::Type elementType,
                     llvm::ArrayRef<int64_t> values) const;
  mlir::Value int32(int64_t value) const {
    return scalar(builder.getI32Type(), value);
  }

  mlir::Value sum(mlir::ValueRange values) const;
  /// Integers truncate toward zero.
  mlir::Value divide(mlir::Value value, size_t count) const;
  mlir::Value reduce(Reduction reduction, mlir::ValueRange values) const;
  mlir::Value concat(mlir::ValueRange values, int64_t axis) const;

  /// Makes the users of `old` use `value`, cast to the type they expect.
  void replace(mlir::Value old, mlir::Value value) const;

private:
  mlir::OpBuilder &builder;
  mlir::Location loc;
};

/// Replaces a CudnnRNN node by a loop.
mlir::LogicalResult expandCudnnRnn(graph::NodeOp node);

/// Replaces the members of each saved collective by plain arithmetic.
mlir::LogicalResult pairCollectives(mlir::func::FuncOp function);

} // namespace dv

#endif // DV_LIB_TRANSFORMS_SUPPORT_H
