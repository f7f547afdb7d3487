// Builds StableHLO ops by name, so that dv need not link the dialect.
//
// Each helper takes the static form of an op where it can, and otherwise the
// dynamic one, which a consumer makes static once it knows the inputs' shapes.

#ifndef DV_STABLEHLO_BUILDER_H
#define DV_STABLEHLO_BUILDER_H

#include "dv/Dialect/Core.h"

namespace dv::hlo {

using Values = llvm::SmallVector<mlir::Value>;
using Integers = llvm::SmallVector<int64_t>;
/// A constant, or a `tensor<i64>`.
using Extent = mlir::OpFoldResult;
using Shape = llvm::SmallVector<Extent>;

inline mlir::RankedTensorType getType(mlir::Value x) {
  return llvm::cast<mlir::RankedTensorType>(x.getType());
}
inline mlir::Type getElement(mlir::Value x) {
  return getType(x).getElementType();
}
inline int64_t getRank(mlir::Value x) { return getType(x).getRank(); }
inline Integers count(int64_t first, int64_t end) {
  return llvm::to_vector(llvm::seq(first, end));
}

class Builder : public mlir::OpBuilder {
public:
  explicit Builder(mlir::MLIRContext *context) : OpBuilder(context) {}

  using Attributes = llvm::ArrayRef<mlir::NamedAttribute>;
  /// A name without a dialect is StableHLO's.
  mlir::Operation *emitMany(llvm::StringRef name, mlir::TypeRange types,
                            mlir::ValueRange operands,
                            Attributes attributes = {}, unsigned regions = 0);
  mlir::Value emit(llvm::StringRef name, mlir::Type type,
                   mlir::ValueRange operands, Attributes attributes = {}) {
    return emitMany(name, type, operands, attributes)->getResult(0);
  }
  using Body = llvm::function_ref<Values(mlir::ValueRange)>;
  void fill(mlir::Region &region, mlir::TypeRange arguments, Body body);
  /// `body` gives the next values, of the same types.
  Values loop(mlir::ValueRange initial,
              llvm::function_ref<mlir::Value(mlir::ValueRange)> goesOn,
              Body body);

  mlir::NamedAttribute named(llvm::StringRef name, int64_t value);
  mlir::NamedAttribute named(llvm::StringRef name,
                             llvm::ArrayRef<int64_t> values);
  /// An attribute of StableHLO's own, as it is written after the dialect's
  /// name.
  mlir::NamedAttribute spelled(llvm::StringRef name, const llvm::Twine &text);

  // Extents.

  Extent extent(int64_t value) { return getI64IntegerAttr(value); }
  Extent apply(core::ExtentFn fn, Extent a, Extent b);
  Shape getShape(mlir::Value x);
  mlir::Value toScalar(Extent extent);
  mlir::Value toVector(llvm::ArrayRef<Extent> extents);
  /// Nothing unless all are constant.
  static std::optional<Integers> getConstants(llvm::ArrayRef<Extent> extents);
  static mlir::RankedTensorType makeType(llvm::ArrayRef<Extent> shape,
                                         mlir::Type element);

  // Tensors. Where one operand is a scalar, it is repeated to fit the other.

  mlir::Value constant(mlir::TypedAttr value);
  mlir::Value scalar(mlir::Type element, double value);
  mlir::Value iota(llvm::ArrayRef<Extent> shape, int64_t axis);
  mlir::Value binary(llvm::StringRef name, mlir::Value a, mlir::Value b);
  mlir::Value compare(llvm::StringRef direction, mlir::Value a, mlir::Value b);
  mlir::Value select(mlir::Value condition, mlir::Value a, mlir::Value b);
  mlir::Value convert(mlir::Value x, mlir::Type element);
  /// The same tensor, with more or fewer of its extents stated.
  mlir::Value conform(mlir::Value x, mlir::Type type);
  /// The last axes of the result are those of `x`, unless `axes` says where.
  mlir::Value broadcast(mlir::Value x, llvm::ArrayRef<Extent> shape,
                        std::optional<Integers> axes = {});
  mlir::Value reshape(mlir::Value x, llvm::ArrayRef<Extent> shape);
  /// With positive steps.
  mlir::Value slice(mlir::Value x, llvm::ArrayRef<Extent> starts,
                    llvm::ArrayRef<int64_t> steps,
                    llvm::ArrayRef<Extent> shape);
  /// A negative padding crops.
  mlir::Value pad(mlir::Value x, mlir::Value value, llvm::ArrayRef<Extent> lows,
                  llvm::ArrayRef<Extent> shape);
  /// As `core.gather`, but it clamps a bad index.
  mlir::Value gather(mlir::Value x, mlir::Value indices, int64_t axis,
                     int64_t batchRank = 0);
  /// As `core.scatter`, but it skips a bad index.
  mlir::Value scatter(mlir::Value x, mlir::Value indices, mlir::Value updates,
                      std::optional<core::ScalarFn> fn);
  mlir::Value reduce(core::ScalarFn fn, mlir::Value x, mlir::Value initial,
                     llvm::ArrayRef<int64_t> axes);
  /// As `core.map`.
  mlir::Value map(core::ScalarFn fn, mlir::ValueRange operands,
                  mlir::Type element);
  /// Makes `region` combine two scalars; with no function it takes the second.
  void fillWith(mlir::Region &region, std::optional<core::ScalarFn> fn,
                mlir::Type element);

  /// Whether to avoid the forms in which TensorFlow's XLA loses a NaN, such as
  /// its `minimum` and `maximum` on a CPU.
  bool guardsNaN = false;

private:
  mlir::Value fit(mlir::Value x, mlir::Value other);
};

} // namespace dv::hlo

#endif // DV_STABLEHLO_BUILDER_H
