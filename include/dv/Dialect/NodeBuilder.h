// Writes arithmetic as TensorFlow nodes whose shapes are left to inference.

#ifndef DV_DIALECT_NODEBUILDER_H
#define DV_DIALECT_NODEBUILDER_H

#include "dv/Dialect/Graph.h"

namespace dv::graph {

class NodeBuilder {
public:
  NodeBuilder(mlir::OpBuilder &builder, mlir::Location loc)
      : builder(builder), loc(loc) {}

  /// The result has the first operand's element type, unless one is given.
  mlir::Value apply(llvm::StringRef kind, mlir::ValueRange operands,
                    mlir::Type elementType = {}) const;
  mlir::Value scalar(mlir::Type elementType, int64_t value) const;
  /// `elementType` is an integer type.
  mlir::Value vector(mlir::Type elementType,
                     llvm::ArrayRef<int64_t> values) const;
  mlir::Value int32(int64_t value) const {
    return scalar(builder.getI32Type(), value);
  }

  /// Integers truncate toward zero.
  mlir::Value divide(mlir::Value value, int64_t count) const;
  mlir::Value concat(mlir::ValueRange values, int64_t axis) const;

private:
  mlir::OpBuilder &builder;
  mlir::Location loc;
};

/// The value of a constant with one integer element.
std::optional<int64_t> matchInteger(mlir::Value value);

} // namespace dv::graph

#endif // DV_DIALECT_NODEBUILDER_H
