// Writes branches, loops, optionals and checks as scf and TensorFlow's nodes,
// for the nodes that the importer spells out as control flow.

#ifndef DV_LIB_TENSORFLOW_IMPORT_FLOW_H
#define DV_LIB_TENSORFLOW_IMPORT_FLOW_H

#include "Body.h"
#include "dv/Dialect/NodeBuilder.h"

namespace dv::importer {

/// Values, or failure after a diagnostic.
using Outcome = mlir::FailureOr<Values>;

class Flow : public graph::NodeBuilder {
public:
  Flow(mlir::OpBuilder &builder, mlir::Location loc)
      : NodeBuilder(builder, loc), builder(builder), loc(loc) {}

  /// The two sides must give values of the same element types.
  Outcome branch(mlir::Value condition, llvm::function_ref<Outcome()> whenTrue,
                 llvm::function_ref<Outcome()> whenFalse) const;
  Outcome loop(const Values &initial,
               llvm::function_ref<mlir::Value(const Values &)> goesOn,
               llvm::function_ref<Outcome(const Values &)> step) const;
  /// Fails the request with `message` unless the condition holds.
  void require(mlir::Value condition, llvm::StringRef message) const;

  mlir::Value int64(int64_t value) const {
    return scalar(builder.getI64Type(), value);
  }
  mlir::Value truth(bool value) const {
    return apply("Cast", int32(value ? 1 : 0), builder.getI1Type());
  }
  /// A node that gives a boolean.
  mlir::Value test(llvm::StringRef kind, mlir::ValueRange operands) const {
    return apply(kind, operands, builder.getI1Type());
  }
  /// The first extent, as int64.
  mlir::Value countRows(mlir::Value x) const;

  /// An optional that holds the values, or nothing if there are none.
  mlir::Value wrap(mlir::ValueRange values) const;
  Values unwrap(mlir::Value optional, mlir::TypeRange elementTypes) const;
  mlir::Value makeList(mlir::Type elementType) const;

private:
  Values forgetShapes(mlir::ValueRange values) const;

  mlir::OpBuilder &builder;
  mlir::Location loc;
};

} // namespace dv::importer

#endif // DV_LIB_TENSORFLOW_IMPORT_FLOW_H
