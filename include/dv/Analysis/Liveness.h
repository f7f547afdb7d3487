// Which ops and symbols can affect what a client sees.

#ifndef DV_ANALYSIS_LIVENESS_H
#define DV_ANALYSIS_LIVENESS_H

#include "dv/Dialect/DV.h"

namespace dv {

class Liveness {
public:
  /// Starts from the entries or, if there are none, from the public functions.
  /// An entry's write to a variable counts as seen if `isSeen` says so; any
  /// other write is live only if something live reads the variable.
  Liveness(mlir::ModuleOp module, llvm::function_ref<bool(VariableOp)> isSeen);

  bool isLive(mlir::Operation *op) const { return live.contains(op); }

private:
  void mark(mlir::Operation *op);
  void visit(mlir::Operation *op);
  void seed(mlir::Operation *function,
            llvm::function_ref<bool(VariableOp)> isSeen);

  mlir::SymbolTable symbols;
  llvm::DenseSet<mlir::Operation *> live, initializers;
  llvm::SmallVector<mlir::Operation *> pending;
  /// The ops that become live when a variable or a table does.
  llvm::DenseMap<mlir::Operation *, llvm::SmallVector<mlir::Operation *>>
      writers;
};

/// Erases what Liveness finds dead.
void eraseDeadCode(mlir::ModuleOp module,
                   llvm::function_ref<bool(VariableOp)> isSeen);

/// Erases what is dead, keeping every write of an entry.
inline void eraseDeadCode(mlir::ModuleOp module) {
  eraseDeadCode(module, [](VariableOp) { return true; });
}

} // namespace dv

#endif // DV_ANALYSIS_LIVENESS_H
