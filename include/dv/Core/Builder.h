// The folding builder through which rules emit `core` ops.
//
// One run of a rule serves three purposes. The types of what it emits are the
// inferred shapes, the builder evaluates what is constant, and lowering keeps
// the ops.

#ifndef DV_CORE_BUILDER_H
#define DV_CORE_BUILDER_H

#include "dv/Dialect/Core.h"
#include "dv/Runtime/Tensor.h"

namespace dv {

class CoreBuilder;

/// An extent or any other integer in a shape: a constant or an `index` value.
/// Comparisons give a Dim that is 0 or 1.
class Dim {
public:
  Dim(int64_t constant = 0) : constant(constant) {}
  Dim(CoreBuilder &builder, mlir::Value value);

  std::optional<int64_t> getConstant() const {
    return value ? std::nullopt : std::optional(constant);
  }
  /// Whether the two are known to be equal.
  bool is(const Dim &other) const {
    return value == other.value && constant == other.constant;
  }
  static Dim apply(core::ExtentFn fn, Dim a, Dim b);

private:
  friend class CoreBuilder;
  CoreBuilder *builder = nullptr;
  mlir::Value value;
  int64_t constant = 0;
};

using Dims = llvm::SmallVector<Dim, 4>;
using Axes = llvm::SmallVector<int64_t, 4>;

inline Dim operator+(Dim a, Dim b) {
  return Dim::apply(core::ExtentFn::Add, a, b);
}
inline Dim operator-(Dim a, Dim b) {
  return Dim::apply(core::ExtentFn::Sub, a, b);
}
inline Dim operator*(Dim a, Dim b) {
  return Dim::apply(core::ExtentFn::Mul, a, b);
}
inline Dim operator<(Dim a, Dim b) {
  return Dim::apply(core::ExtentFn::Lt, a, b);
}
inline Dim equal(Dim a, Dim b) { return Dim::apply(core::ExtentFn::Eq, a, b); }
inline Dim min(Dim a, Dim b) { return Dim::apply(core::ExtentFn::Min, a, b); }
inline Dim max(Dim a, Dim b) { return Dim::apply(core::ExtentFn::Max, a, b); }
inline Dim operator!(Dim a) { return 1 - a; }
inline Dim operator<=(Dim a, Dim b) { return !(b < a); }
inline Dim operator&(Dim a, Dim b) { return a * b; }
inline Dim operator|(Dim a, Dim b) { return !((!a) & (!b)); }
inline Dim floorDiv(Dim a, Dim b) {
  return Dim::apply(core::ExtentFn::FloorDiv, a, b);
}
inline Dim ceilDiv(Dim a, Dim b) {
  return b.is(1) ? a : 0 - floorDiv(0 - a, b);
}
Dim choose(Dim condition, Dim a, Dim b);
Dim product(llvm::ArrayRef<Dim> dims);

/// A ranked tensor under construction. Its operators broadcast as NumPy's do.
class Expr {
public:
  Expr() = default;
  Expr(CoreBuilder &builder, mlir::Value value)
      : builder(&builder), value(value) {}

  CoreBuilder &getBuilder() const { return *builder; }
  mlir::Value getValue() const { return value; }
  mlir::RankedTensorType getType() const {
    return llvm::cast<mlir::RankedTensorType>(value.getType());
  }
  mlir::Type getElementType() const { return getType().getElementType(); }
  int64_t rank() const { return getType().getRank(); }

  /// A negative axis counts from the end. Refuses one that is out of range.
  int64_t resolveAxis(int64_t axis) const;
  Dim dim(int64_t axis) const;
  Dims dims() const;
  Dim size() const { return product(dims()); }
  /// Refuses any other rank.
  const Expr &expectRank(int64_t expected, llvm::StringRef what) const;
  /// A scalar of the same element type.
  Expr like(double scalar) const;
  Expr like(Dim scalar) const;

private:
  CoreBuilder *builder = nullptr;
  mlir::Value value;
};

Expr apply(core::ScalarFn fn, llvm::ArrayRef<Expr> operands);
Expr convert(Expr x, mlir::Type elementType);
inline Expr select(Expr condition, Expr a, Expr b) {
  return apply(core::ScalarFn::Select, {condition, a, b});
}

#define DV_BINARY(NAME, FN, FIRST, SECOND)                                     \
  inline Expr NAME(Expr a, Expr b) {                                           \
    return apply(core::ScalarFn::FN, {FIRST, SECOND});                         \
  }                                                                            \
  inline Expr NAME(Expr a, double b) { return NAME(a, a.like(b)); }            \
  inline Expr NAME(Expr a, Dim b) { return NAME(a, a.like(b)); }               \
  inline Expr NAME(double a, Expr b) { return NAME(b.like(a), b); }            \
  inline Expr NAME(Dim a, Expr b) { return NAME(b.like(a), b); }
DV_BINARY(operator+, Add, a, b)
DV_BINARY(operator-, Sub, a, b)
DV_BINARY(operator*, Mul, a, b)
DV_BINARY(operator/, Div, a, b)
DV_BINARY(operator&, And, a, b)
DV_BINARY(operator|, Or, a, b)
DV_BINARY(operator<, Lt, a, b)
DV_BINARY(operator<=, Le, a, b)
DV_BINARY(operator>, Lt, b, a)
DV_BINARY(operator>=, Le, b, a)
DV_BINARY(equal, Eq, a, b)
DV_BINARY(differ, Ne, a, b)
DV_BINARY(min, Min, a, b)
DV_BINARY(max, Max, a, b)
#undef DV_BINARY

/// A strided box within a tensor.
struct Box {
  /// All of `x`.
  explicit Box(Expr x)
      : starts(x.rank(), 0), steps(x.rank(), 1), extents(x.dims()) {}
  Dims starts, steps, extents;
};

/// Refusals are thrown as rt::Error, so that a rule reads as its mathematics
/// and cannot run on past a bad operand. A pass that uses the builder runs
/// it under `guard`.
class CoreBuilder {
public:
  explicit CoreBuilder(mlir::OpBuilder &builder)
      : loc(builder.getUnknownLoc()), builder(builder) {}

  /// Given to each op that is emitted.
  mlir::Location loc;
  bool onHost = false;
  /// How many run-time checks have been emitted.
  int64_t checkCount = 0;

  mlir::OpBuilder &getOpBuilder() { return builder; }
  Expr wrap(mlir::Value value);
  /// The element type of positions and counts.
  mlir::Type getI64() { return builder.getI64Type(); }

  // Extents.

  Dim getDim(mlir::Value tensor, int64_t axis);
  /// For a tensor that no `core` op makes. The caller answers for it.
  void assumeDim(mlir::Value tensor, int64_t axis, Dim dim);
  mlir::Value materialize(Dim dim);
  /// Checks a condition now if it is constant, or else in each request.
  void require(Dim condition, const llvm::Twine &message,
               llvm::ArrayRef<Dim> values = {});
  /// Requires equality, and returns the one that is better known.
  Dim unify(Dim a, Dim b, const llvm::Twine &what);
  Dims unify(llvm::ArrayRef<Dim> a, llvm::ArrayRef<Dim> b,
             const llvm::Twine &what);
  Dims broadcastShapes(llvm::ArrayRef<Dim> a, llvm::ArrayRef<Dim> b);
  /// product(a) / product(b), with the factors that they share cancelled.
  Dim divideProducts(llvm::ArrayRef<Dim> a, llvm::ArrayRef<Dim> b);

  // What is known of a tensor's elements.

  /// No tensor if it is not constant, or too large to fold.
  rt::Tensor getConstant(mlir::Value value);
  /// The elements of a small integer tensor of static shape.
  Dims getElements(Expr x);
  /// Refuses a tensor that is not constant.
  Axes getIntegers(Expr x, llvm::StringRef what);

  // Tensors.

  Expr constant(mlir::TypedAttr value);
  Expr scalar(mlir::Type elementType, double value);
  /// The identity element of `fn`.
  Expr identity(core::ScalarFn fn, mlir::Type elementType);
  Expr pack(mlir::Type elementType, llvm::ArrayRef<int64_t> shape,
            llvm::ArrayRef<Dim> elements);
  Expr iota(mlir::Type elementType, Dim count);
  Expr map(core::ScalarFn fn, llvm::ArrayRef<Expr> operands,
           mlir::Type elementType);
  Expr broadcast(Expr x, llvm::ArrayRef<Dim> shape);
  /// The caller answers for the number of elements.
  Expr reshape(Expr x, llvm::ArrayRef<Dim> shape);
  /// `x` with exactly this type, checking the extents that it makes static.
  Expr conform(Expr x, mlir::RankedTensorType type);
  Expr transpose(Expr x, llvm::ArrayRef<int64_t> permutation);
  Expr slice(Expr x, const Box &box);
  Expr updateSlice(Expr x, const Box &box, Expr update);
  Expr pad(Expr x, Expr value, llvm::ArrayRef<Dim> lows,
           llvm::ArrayRef<Dim> highs);
  Expr concat(llvm::ArrayRef<Expr> parts, int64_t axis);
  Expr gather(Expr x, Expr indices, int64_t axis, int64_t batchRank = 0);
  Expr scatter(Expr x, Expr indices, Expr updates,
               std::optional<core::ScalarFn> fn);
  Expr reduce(core::ScalarFn fn, Expr x, Axes axes, bool keepDims = false);
  Expr dot(Expr a, Expr b);

  /// Emits any tensor op, given the arguments that come before its extents.
  template <typename Op, typename... Arguments>
  Expr emit(mlir::Type elementType, llvm::ArrayRef<Dim> shape,
            Arguments &&...arguments) {
    llvm::SmallVector<mlir::Value> extents;
    mlir::Type type = makeType(elementType, shape, extents);
    return finish(Op::create(builder, loc, type, lower(arguments)..., extents));
  }

  /// Calls a host op. Result extents that are not constant are found when it
  /// runs. One that is not stateful is folded if its inputs are small
  /// constants.
  llvm::SmallVector<Expr>
  call(llvm::StringRef builtin, llvm::ArrayRef<Expr> inputs,
       mlir::DictionaryAttr options,
       llvm::ArrayRef<std::pair<mlir::Type, Dims>> results,
       bool stateful = false);
  /// For `call`: an extent that only the host op knows.
  static Dim unknown() { return mlir::ShapedType::kDynamic; }

private:
  friend class Dim;

  template <typename T>
  auto lower(const T &argument) {
    if constexpr (std::is_same_v<T, Expr>)
      return argument.getValue();
    else if constexpr (std::is_convertible_v<T, llvm::ArrayRef<Dim>>)
      return llvm::map_to_vector(argument,
                                 [&](Dim dim) { return materialize(dim); });
    else if constexpr (std::is_convertible_v<T, llvm::ArrayRef<Expr>>)
      return llvm::map_to_vector(argument, [](Expr x) { return x.getValue(); });
    else
      return argument;
  }

  mlir::RankedTensorType makeType(mlir::Type elementType,
                                  llvm::ArrayRef<Dim> shape,
                                  llvm::SmallVectorImpl<mlir::Value> &extents);
  /// Folds a new op as far as its operands are known.
  Expr finish(mlir::Operation *op);
  std::optional<Dims> foldElements(mlir::Operation *op);
  std::optional<Dim> foldElement(core::MapOp op, llvm::ArrayRef<Dim> operands);
  /// No results if the call must wait for a request.
  llvm::SmallVector<Expr> foldCall(mlir::Operation *op);
  Dim extent(core::ExtentFn fn, Dim a, Dim b);
  Dim broadcastExtents(Dim a, Dim b);
  /// As far as `depth` levels of its expression show.
  bool isNonNegative(mlir::Value value, int depth = 4) const;

  /// One SSA value for each extent expression, so that equal ones look equal.
  using Key = std::tuple<int64_t, mlir::Value, mlir::Value, int64_t>;
  static Key getDimKey(mlir::Value tensor, int64_t axis);
  mlir::Value reuse(const Key &key, llvm::function_ref<mlir::Value()> create);

  mlir::OpBuilder &builder;
  llvm::DenseMap<Key, mlir::Value> expressions;
  llvm::DenseMap<mlir::Value, rt::Tensor> constants;
  /// The extents that each broadcast extent is already compatible with.
  llvm::DenseMap<mlir::Value, Dims> broadcastFrom;
  /// Those whose expression would be too deep to show it.
  llvm::DenseSet<mlir::Value> nonNegative;
};

} // namespace dv

#endif // DV_CORE_BUILDER_H
