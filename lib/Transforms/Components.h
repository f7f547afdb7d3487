// The variables of an expanded program, and what each access does to them.

#ifndef DV_LIB_TRANSFORMS_COMPONENTS_H
#define DV_LIB_TRANSFORMS_COMPONENTS_H

#include "Support.h"

namespace dv {

/// One list of operands for each replica.
using OperandLists = llvm::SmallVector<Values>;

/// Turns a variable into one of its `count` components, which is a plain
/// variable. The components of an on_read sum add up to what it held.
mlir::LogicalResult makeComponent(VariableOp variable, unsigned count);

class Components {
public:
  /// Gives each variable that some context uses `count` components.
  static mlir::FailureOr<Components> create(mlir::ModuleOp module,
                                            unsigned count);

  /// Whether a write in a replica has to wait for the other replicas.
  bool aggregates(AccessOpInterface access) const;

  /// Points an access in a replica or an update at that replica's component.
  void localize(AccessOpInterface access, unsigned replica) const;

  /// Emits what an access means at the builder's place: one outside the
  /// replicas, or a write that `aggregates`. `operands` has each replica's.
  mlir::LogicalResult expand(mlir::OpBuilder &builder, AccessOpInterface access,
                             Context context, OperandLists operands) const;

private:
  struct Distributed {
    bool onRead;
    Aggregation aggregation;
    llvm::SmallVector<VariableOp> parts;
  };

  const Distributed &find(AccessOpInterface access) const {
    return variables.at(getResourceName(access));
  }
  static mlir::FailureOr<mlir::Value> readValue(mlir::OpBuilder &builder,
                                                mlir::Location loc,
                                                const Distributed &variable);
  static void assignValue(mlir::OpBuilder &builder, mlir::Location loc,
                          const Distributed &variable, mlir::Value value);

  llvm::DenseMap<mlir::StringAttr, Distributed> variables;
};

} // namespace dv

#endif // DV_LIB_TRANSFORMS_COMPONENTS_H
