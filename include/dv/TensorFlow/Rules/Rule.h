// Rules: each TensorFlow op, defined once in terms of `core`.

#ifndef DV_TENSORFLOW_RULES_RULE_H
#define DV_TENSORFLOW_RULES_RULE_H

#include "dv/Core/Builder.h"

namespace dv {

/// What a rule sees of a node. Each accessor refuses a malformed one.
struct Node {
  Expr operator[](size_t position) const;
  /// An input of one element, as a scalar.
  Expr getScalar(size_t position) const;
  /// An input that is one constant integer.
  int64_t getAxis(size_t position) const;
  mlir::Type getResultElement(size_t position = 0) const;

  /// Without a fallback, the attribute is required.
  int64_t getInt(llvm::StringRef name,
                 std::optional<int64_t> fallback = {}) const;
  double getFloat(llvm::StringRef name, double fallback) const;
  bool getBool(llvm::StringRef name, bool fallback = false) const;
  llvm::StringRef getString(llvm::StringRef name,
                            llvm::StringRef fallback = "") const;
  Axes getInts(llvm::StringRef name, Axes fallback = {}) const;
  /// A shape or a list of them, each as a type with the elements `element`.
  llvm::SmallVector<mlir::TensorType> getShapes(llvm::StringRef name,
                                                mlir::Type element) const;
  mlir::Type getType(llvm::StringRef name) const;

  /// The table, variable or asset of which an input is the handle, or null.
  mlir::Operation *getSymbol(size_t position) const;

  CoreBuilder &b;
  llvm::StringRef kind;
  llvm::ArrayRef<Expr> inputs;
  mlir::DictionaryAttr options;
  mlir::TypeRange resultTypes;
  mlir::SymbolTable &symbols;
};

struct Results : llvm::SmallVector<Expr, 2> {
  using SmallVector::SmallVector;
  Results(Expr only) : SmallVector({only}) {}
  Results(llvm::ArrayRef<Expr> all) : SmallVector(all) {}
};

struct Rule {
  std::function<Results(const Node &)> emit;
  /// Why the op needs the host when its types do not say so.
  llvm::StringRef hostReason;
  /// Whether it takes an asset's handle, which at run time is the file's bytes.
  bool readsAssets = false;
  /// The name of the file that has it, for the manual.
  llvm::StringRef family;
};

/// Null if dv cannot compile ops of this kind.
const Rule *findRule(llvm::StringRef kind);

/// TensorFlow's kinds that have rules, sorted.
std::vector<llvm::StringRef> listRules();
/// Likewise StableHLO's ops, CHLO's with their prefix, and custom calls after
/// "@".
std::vector<llvm::StringRef> listHloRules();

} // namespace dv

#endif // DV_TENSORFLOW_RULES_RULE_H
