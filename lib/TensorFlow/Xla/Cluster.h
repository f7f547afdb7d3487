// Turns a sequence of graph ops into one XlaCallModule node.

#ifndef DV_LIB_TENSORFLOW_XLA_CLUSTER_H
#define DV_LIB_TENSORFLOW_XLA_CLUSTER_H

#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinTypes.h"

namespace dv::hlo {

/// What lowering a whole function has shown about one of its values.
struct Fact {
  /// Null unless it is numbers of known rank.
  mlir::RankedTensorType type;
  /// Whether it is a few integers that follow from shapes alone.
  bool isShape = false;
};

using Facts = llvm::DenseMap<mlir::Value, Fact>;

class Cluster {
public:
  /// Nothing if XLA cannot run the ops, which are in order and in one block.
  static std::optional<Cluster> convert(llvm::ArrayRef<mlir::Operation *> ops,
                                        const Facts &facts);

  /// Adds the node after the last op, and has the ops' users use it instead.
  void replace(Facts &facts) const;

private:
  Cluster(llvm::ArrayRef<mlir::Operation *> ops, const Facts &facts);
  mlir::OwningOpRef<mlir::ModuleOp> outline(const Facts &facts) const;
  /// Passes as shapes the inputs that `culprit` is made of; false if it cannot.
  bool carryInputsOf(mlir::Value culprit, const Facts &facts);

  llvm::SmallVector<mlir::Operation *> ops;
  /// Constants and conditions from outside, of which the module gets copies.
  llvm::SetVector<mlir::Operation *> copied;
  llvm::SetVector<mlir::Value> inputs, outputs;
  /// XLA needs these inputs when it compiles, so each travels as the shape of
  /// an empty tensor.
  llvm::DenseSet<mlir::Value> carried;

  std::string artifact;
  llvm::SmallVector<mlir::Type> resultTypes;
  std::vector<std::string> checks;
};

} // namespace dv::hlo

#endif // DV_LIB_TENSORFLOW_XLA_CLUSTER_H
