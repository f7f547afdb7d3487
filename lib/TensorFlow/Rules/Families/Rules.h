// The families of rules, and the helpers that several of them use.

#ifndef DV_LIB_TENSORFLOW_RULES_FAMILIES_RULES_H
#define DV_LIB_TENSORFLOW_RULES_FAMILIES_RULES_H

#include "dv/TensorFlow/Rules/Rule.h"

namespace dv {

using RuleTable = llvm::StringMap<Rule>;

#define DV_FAMILY(NAME) void add##NAME##Rules(RuleTable &rules);
#include "Families/Families.def"
void addCollectiveRules(RuleTable &rules);

/// The one result of another kind's rule on `inputs`, whose first gives the
/// result's element type. It sees the node's options, and `changed` over them.
Expr applyAs(const Node &n, llvm::StringRef kind, llvm::ArrayRef<Expr> inputs,
             llvm::ArrayRef<mlir::NamedAttribute> changed = {});

// Arithmetic.

inline Expr sqrt(Expr x) { return apply(core::ScalarFn::Sqrt, x); }
inline Expr exp(Expr x) { return apply(core::ScalarFn::Exp, x); }
inline Expr log(Expr x) { return apply(core::ScalarFn::Log, x); }
inline Expr abs(Expr x) { return apply(core::ScalarFn::Abs, x); }
inline Expr floor(Expr x) { return apply(core::ScalarFn::Floor, x); }
inline Expr ceil(Expr x) { return apply(core::ScalarFn::Ceil, x); }
inline Expr operator-(Expr x) { return apply(core::ScalarFn::Neg, x); }
inline Expr operator!(Expr x) { return equal(x, 0); }
inline Expr operator%(Expr a, Dim b) {
  return apply(core::ScalarFn::Rem, {a, a.like(b)});
}
inline Expr sigmoid(Expr x) { return 1 / (1 + exp(-x)); }
inline Expr isFinite(Expr x) { return abs(x) < INFINITY; }
template <typename Low, typename High>
Expr clamp(Expr x, Low low, High high) {
  return min(max(x, low), high);
}
/// Takes ties away from zero.
inline Expr roundAway(Expr x) {
  return select(x < 0, ceil(x - 0.5), floor(x + 0.5));
}
/// `x` where `condition` holds, and zero elsewhere.
inline Expr keepIf(Expr condition, Expr x) {
  return select(condition, x, x.like(0));
}
/// Whether 0 <= x < limit.
inline Expr isBelow(Expr x, Dim limit) { return (x >= 0) & (x < limit); }

inline bool isComplex(Expr x) {
  return llvm::isa<mlir::ComplexType>(x.getElementType());
}
/// These leave real numbers alone.
Expr realPart(Expr x);
Expr conjugate(Expr x);

/// Half-precision floats as float32, in which TensorFlow sums them.
Expr widenHalf(Expr x);
inline Expr toI64(Expr x) { return convert(x, x.getBuilder().getI64()); }
/// An extent as a scalar of any numeric type.
Expr toScalar(CoreBuilder &b, Dim value, mlir::Type elementType);
/// The one element of an integer or boolean tensor.
Dim toDim(Expr x);

Expr mean(Expr x, const Axes &axes, bool keepDims = false);
Expr reduceAll(core::ScalarFn fn, Expr x);
/// Fails the request unless every element is true.
void requireAll(Expr condition, const llvm::Twine &message);

// Shapes.

/// Concatenates lists of extents into one shape.
Dims chain(std::initializer_list<llvm::ArrayRef<Dim>> parts);
/// The extents of the axes from `first` up to `last`, which by default is all.
Dims dimsOf(Expr x, int64_t first, std::optional<int64_t> last = {});
/// An operand that holds extents, none of them negative.
Dims readShape(Expr operand);
/// Whether the node's data_format puts channels first.
bool isChannelsFirst(const Node &node);

inline Expr reshape(Expr x, llvm::ArrayRef<Dim> shape) {
  return x.getBuilder().reshape(x, shape);
}
/// `x` with a new axis of extent 1.
Expr expand(Expr x, int64_t axis);
/// Merges the axes from `first` up to `last` into one.
Expr flatten(Expr x, int64_t first, int64_t last);
/// A vector, shaped to broadcast along `axis` of a tensor of `rank`.
Expr alongAxis(Expr vector, int64_t axis, int64_t rank);
/// 0 to `extent` - 1 as int64, shaped as by `alongAxis`.
inline Expr countAlong(CoreBuilder &b, Dim extent, int64_t axis = 0,
                       int64_t rank = 1) {
  return alongAxis(b.iota(b.getI64(), extent), axis, rank);
}
Expr moveAxis(Expr x, int64_t from, int64_t to);
/// Swaps the last two axes if `flag` is set, conjugating for an adjoint.
Expr transposeIf(bool flag, Expr x, bool adjoint = false);
/// Slices one axis. Neither this nor `pick` checks its bounds.
Expr narrow(Expr x, int64_t axis, Dim start, Dim extent, Dim step = 1);
/// Takes one position of an axis, and drops the axis.
Expr pick(Expr x, int64_t axis, Dim index);
/// Cuts or pads with zeros at the end of the axis.
Expr resizeAxis(Expr x, int64_t axis, Dim extent);
Expr stack(llvm::ArrayRef<Expr> parts, int64_t axis);
Expr filled(Expr value, llvm::ArrayRef<Dim> shape);

// Indexing.

/// An option that the lowering adds to the nodes of a `jit_compile` function.
/// XLA clamps the index of a read, skips a scatter's bad indices, and checks
/// nothing.
constexpr llvm::StringLiteral kUnderXlaOption = "_under_xla";
inline bool isUnderXla(const Node &n) { return n.getBool(kUnderXlaOption); }
/// A scatter that skips the indices which are out of range.
Expr scatterWithin(Expr x, Expr indices, Expr updates,
                   std::optional<core::ScalarFn> fn);

/// The row-major offsets in `shape` of the coordinates along the last axis of
/// `indices`. Coordinates outside give -1, which a gather or a scatter refuses.
Expr linearize(Expr indices, llvm::ArrayRef<Dim> shape);
Expr gatherNd(Expr x, Expr indices);
Expr scatterNd(Expr x, Expr indices, Expr updates,
               std::optional<core::ScalarFn> fn);
/// Combines the rows of `data` that have the same id, dropping negative ids.
Expr combineSegments(core::ScalarFn fn, Expr initial, Expr data, Expr ids,
                     Dim count);
inline Expr sumSegments(Expr data, Expr ids, Dim count) {
  return combineSegments(core::ScalarFn::Add, data.like(0), data, ids, count);
}
/// The transpose of a gather: sums into an axis of `extent`, which replaces the
/// axes that `indices` has.
Expr sumAlong(Expr x, Expr indices, int64_t axis, Dim extent);

// Host ops.

using Shapes = llvm::SmallVector<Dims>;
using ShapeRule = Shapes (*)(const Node &);

inline Dim unknown() { return CoreBuilder::unknown(); }
inline Shapes likeInput(const Node &n) { return {n[0].dims()}; }
inline Shapes noResults(const Node &) { return {}; }

/// Calls the builtin that has the node's name, by default on the node's inputs.
Results callHost(const Node &n, const Shapes &shapes,
                 std::optional<llvm::ArrayRef<Expr>> inputs = {});
/// A rule that calls the runtime.
Rule onHost(std::function<Results(const Node &)> emit);
/// Adds ops that the runtime does whole, so that a rule only gives the shapes.
void addHostOps(
    RuleTable &rules,
    std::initializer_list<std::pair<llvm::StringRef, ShapeRule>> ops);

} // namespace dv

#endif // DV_LIB_TENSORFLOW_RULES_FAMILIES_RULES_H
