// Runs the rules over a whole function.

#ifndef DV_TENSORFLOW_RULES_LOWERING_H
#define DV_TENSORFLOW_RULES_LOWERING_H

#include "dv/Core/Builder.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace dv {

/// A copy of a function's body in `core` ops, with a record of what each of the
/// original's values became. The function itself is not changed.
class Lowering {
public:
  /// A strict lowering reports an op that it cannot lower, and stops. A lenient
  /// one takes the op's results as unknown, which is what inference needs.
  enum class Mode : uint8_t { Strict, Lenient };

  Lowering(mlir::func::FuncOp function, mlir::SymbolTable &symbols, Mode mode);

  /// Whether `op` is one that a strict lowering can attempt.
  static bool isSupported(mlir::Operation *op);

  bool succeeded() const { return !refusal; }
  /// The lowered body. Nothing else may be asked afterwards.
  mlir::Region &takeBody();

  /// What `original` became; null if it is in a branch that is never taken.
  mlir::Value lookup(mlir::Value original) const {
    return values.lookupOrNull(original);
  }
  /// Its value, if that is constant and small.
  rt::Tensor getConstant(mlir::Value original);
  /// Which way a condition goes, if that is known.
  std::optional<bool> getTruth(mlir::Value condition) const;
  /// Whether the op was lowered and left nothing to check at run time.
  bool isUnchecked(mlir::Operation *op) const { return unchecked.contains(op); }

private:
  using Values = llvm::SmallVector<mlir::Value>;

  struct Refusal {
    mlir::Location loc;
    std::string message;
  };

  /// What is assumed of the values that a loop carries.
  struct LoopShapes {
    bool keeps(mlir::Value initial, unsigned position, int64_t axis) const;
    void
    forKeptExtents(mlir::ValueRange initial,
                   llvm::function_ref<void(unsigned, int64_t)> visit) const;

    llvm::SmallVector<mlir::Type> types;
    /// By position and axis. Any other dynamic extent stays what it was.
    llvm::DenseSet<std::pair<unsigned, int64_t>> varyingExtents;
  };

  mlir::Block *addBlock(mlir::Region &region, mlir::TypeRange types,
                        mlir::Location loc);
  /// Lowers all but the terminator, and returns that one's operands.
  Values lowerBlock(mlir::Block &block, mlir::ValueRange arguments = {});
  Values lowerOp(mlir::Operation *op);
  Values applyRule(llvm::StringRef kind, mlir::ValueRange inputs,
                   mlir::DictionaryAttr options, mlir::TypeRange resultTypes);
  Values lowerCast(mlir::Value value, mlir::TensorType type);
  void checkAssetUses(HandleOp handle) const;
  Values lowerTruth(mlir::Operation *op);
  Values lowerWrite(AccessOpInterface write);
  Values lookupAll(mlir::ValueRange originals) const;
  mlir::Value makeUnknown(mlir::Type type);

  // ControlFlow.cpp has these.

  Values lowerIf(mlir::Operation *op);
  Values lowerWhile(mlir::Operation *op);
  /// Each returns whether it has changed `shapes`.
  bool widen(LoopShapes &shapes, mlir::ValueRange initial,
             mlir::ValueRange next);
  bool assumeOnlyDeclared(LoopShapes &shapes, mlir::ValueRange initial,
                          mlir::TypeRange declared) const;
  void passExtentsOn(const LoopShapes &shapes, mlir::ValueRange initial,
                     mlir::Block &before, mlir::ValueRange forwarded,
                     mlir::ValueRange values);
  Values conformAll(mlir::ValueRange from, mlir::TypeRange types);
  mlir::Type join(mlir::Type a, mlir::Type b) const;

  mlir::SymbolTable &symbols;
  Mode mode;
  /// The first error of a strict lowering. Nothing after it is lowered.
  std::optional<Refusal> refusal;
  mlir::Region body;
  /// Loops lowered with types that proved too narrow. They stay until the end,
  /// because the builder remembers their values by address.
  llvm::SmallVector<mlir::Operation *> trials;
  /// Where each loop's last trial ended. Starting from there keeps nested loops
  /// from taking exponential time.
  llvm::DenseMap<mlir::Operation *, LoopShapes> loopShapes;
  mlir::OpBuilder builder;
  CoreBuilder core;
  mlir::IRMapping values;
  llvm::DenseSet<mlir::Operation *> unchecked;
};

/// An old file's empty shape may mean a scalar or an unknown shape. To compile,
/// it is taken as a scalar.
void assumeDeclaredRanks(mlir::func::FuncOp function);

} // namespace dv

#endif // DV_TENSORFLOW_RULES_LOWERING_H
