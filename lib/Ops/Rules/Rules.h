// The families of rules, and what they share.

#ifndef DV_LIB_OPS_RULES_RULES_H
#define DV_LIB_OPS_RULES_RULES_H

#include "dv/Ops/Rule.h"

namespace dv {

using RuleTable = llvm::StringMap<Rule>;

void addElementwiseRules(RuleTable &rules);
void addReductionRules(RuleTable &rules);
void addShapeRules(RuleTable &rules);
void addSlicingRules(RuleTable &rules);
void addProductRules(RuleTable &rules);
void addNeuralRules(RuleTable &rules);
void addHostRules(RuleTable &rules);

/// Half-precision floats as float32, in which TensorFlow sums them.
Expr widenHalf(Expr x);

Expr mean(Expr x, const Axes &axes, bool keepDims = false);

inline Expr sqrt(Expr x) { return apply(core::ScalarFn::Sqrt, x); }
inline Expr exp(Expr x) { return apply(core::ScalarFn::Exp, x); }
inline Expr log(Expr x) { return apply(core::ScalarFn::Log, x); }
inline Expr abs(Expr x) { return apply(core::ScalarFn::Abs, x); }
inline Expr operator-(Expr x) { return apply(core::ScalarFn::Neg, x); }

/// An extent as a scalar of any numeric type.
Expr toScalar(CoreBuilder &b, Dim value, mlir::Type elementType);

/// A vector, shaped to broadcast along `axis` of a tensor of `rank`.
Expr alongAxis(Expr vector, int64_t axis, int64_t rank);

/// Whether the node's data_format puts channels first.
bool isChannelsFirst(const Node &node);

} // namespace dv

#endif // DV_LIB_OPS_RULES_RULES_H
