// Rules for XLA's ops. StableHLO and TensorFlow's Xla* nodes both come here,
// with attributes under StableHLO's names.

#ifndef DV_LIB_TENSORFLOW_RULES_HLO_HLO_H
#define DV_LIB_TENSORFLOW_RULES_HLO_HLO_H

#include "Families/Rules.h"

namespace dv {

/// One of an op's regions, which takes and gives scalars. It is applied to
/// whole tensors, an element at a time.
using Computation = std::function<Results(llvm::ArrayRef<Expr>)>;

/// What a rule sees of an op. Each accessor refuses a malformed one.
struct HloOp {
  Expr operator[](size_t position) const;
  /// The operand as `count` integers, which may be known only in a request.
  Dims getDims(size_t position, int64_t count) const;
  /// The inputs from `first` on, `count` of them.
  llvm::ArrayRef<Expr> getInputs(size_t first, size_t count) const;
  mlir::Type getResultElement(size_t position = 0) const;
  /// Refuses a result type that is not static.
  Dims getResultShape(size_t position = 0) const;
  const Computation &getComputation(size_t position = 0) const;

  /// Any form of integers or booleans, flattened. It is empty if it is missing.
  Axes getInts(llvm::StringRef name) const;
  /// Exactly `count` of them; a missing attribute gives `fallback`s, if any.
  Axes getInts(llvm::StringRef name, int64_t count,
               std::optional<int64_t> fallback = {}) const;
  int64_t getInt(llvm::StringRef name,
                 std::optional<int64_t> fallback = {}) const {
    return getInts(name, 1, fallback)[0];
  }
  /// Distinct axes of a tensor of this rank.
  Axes getAxes(llvm::StringRef name, int64_t rank) const;
  double getFloat(llvm::StringRef name) const;
  llvm::StringRef getString(llvm::StringRef name) const;

  /// Emits one of TensorFlow's ops. By default it has this op's result types.
  Results callRule(llvm::StringRef kind, llvm::ArrayRef<Expr> operands,
                   llvm::ArrayRef<mlir::NamedAttribute> options = {},
                   llvm::ArrayRef<mlir::Type> elements = {}) const;

  CoreBuilder &b;
  mlir::SymbolTable &symbols;
  llvm::StringRef name;
  Results inputs;
  /// They may belong to another context.
  mlir::NamedAttrList attributes;
  llvm::SmallVector<mlir::TensorType> resultTypes;
  llvm::SmallVector<Computation, 1> computations;
};

using HloRule = std::function<Results(const HloOp &)>;
/// By an op's name, or by "@" and a custom call's target.
using HloRuleTable = llvm::StringMap<HloRule>;

/// Null if there is none.
const HloRule *findHloRule(llvm::StringRef name);
/// Whether the op's rule may be applied to tensors in place of scalars.
bool isElementwiseHlo(llvm::StringRef name);

void addHloElementwiseRules(HloRuleTable &rules);
void addHloMovementRules(HloRuleTable &rules);
void addHloIndexingRules(HloRuleTable &rules);
void addHloProductRules(HloRuleTable &rules);
void addHloReductionRules(HloRuleTable &rules);
void addHloSortingRules(HloRuleTable &rules);
void addHloRandomRules(HloRuleTable &rules);
void addHloMatrixRules(HloRuleTable &rules);

// What several of them use.

/// Requires one shape of all but scalars, and gives them the same extents, so
/// that no broadcast comes between them.
Results alignShapes(llvm::ArrayRef<Expr> tensors);
/// Whether every element is known to be `value`.
bool isSplatOf(Expr x, Expr value);
/// The axes of a tensor of `rank` that are not among `axes`.
Axes findOtherAxes(int64_t rank, llvm::ArrayRef<int64_t> axes);
Dims selectDims(Expr x, llvm::ArrayRef<int64_t> axes);
/// With `interiors` values between neighbours. A negative padding crops.
Expr padAsHlo(Expr x, Expr value, llvm::ArrayRef<Dim> lows,
              llvm::ArrayRef<Dim> highs, llvm::ArrayRef<Dim> interiors);
Expr reverseAxis(Expr x, int64_t axis);
Expr allOnes(Expr like);

/// A stand-in of this type with no value, to see what a computation does to it.
Expr makeProbe(CoreBuilder &b, mlir::Type element,
               llvm::ArrayRef<Dim> shape = {});
/// The function that a computation applies to its two arguments, if it is one.
std::optional<core::ScalarFn> matchScalarFn(const Computation &computation,
                                            Expr like);
/// Requires `count` results.
Results compute(const Computation &computation, llvm::ArrayRef<Expr> first,
                llvm::ArrayRef<Expr> second, size_t count);

/// A loop whose tensors keep their shapes.
Results emitLoop(llvm::ArrayRef<Expr> initial,
                 llvm::function_ref<Expr(llvm::ArrayRef<Expr>)> goesOn,
                 llvm::function_ref<Results(llvm::ArrayRef<Expr>)> body);
/// An `i1` for `scf`.
mlir::Value toCondition(CoreBuilder &b, Dim truth);

} // namespace dv

#endif // DV_LIB_TENSORFLOW_RULES_HLO_HLO_H
