// A value of a graph that arithmetic can be written on, for the nodes that the
// importer spells out.

#ifndef DV_LIB_TENSORFLOW_IMPORT_TERM_H
#define DV_LIB_TENSORFLOW_IMPORT_TERM_H

#include "dv/Core/Data.h"
#include "dv/Dialect/Graph.h"

#include "mlir/IR/TypeUtilities.h"

namespace dv::importer {

struct Term {
  /// By default the result has this value's element type.
  Term apply(llvm::StringRef kind, llvm::ArrayRef<Term> others = {},
             mlir::Type element = {}) const {
    llvm::SmallVector<mlir::Value> operands = {value};
    for (Term other : others)
      operands.push_back(other.value);
    mlir::Type type = mlir::UnrankedTensorType::get(
        element ? element : getElementTypeOrSelf(value));
    return {builder,
            graph::createNode(*builder, value.getLoc(), kind, type, operands)};
  }

  /// A constant of the same element type: a scalar, or else a vector.
  Term like(int64_t number) const { return like(number, {}); }
  Term like(llvm::ArrayRef<int64_t> numbers, rt::Shape shape) const {
    auto dtype =
        static_cast<rt::DType>(getTypeNumber(getElementTypeOrSelf(value)));
    rt::Tensor tensor =
        rt::Tensor::fromIntegers(dtype, std::move(shape), numbers);
    return {builder,
            ConstantOp::create(*builder, value.getLoc(),
                               toAttribute(value.getContext(), tensor))};
  }

  Term cast(mlir::Type element) const { return apply("Cast", {}, element); }
  Term complement() const { return apply("OnesLike") - *this; }
  Term sqrt() const { return apply("Sqrt"); }
  Term operator+(Term other) const { return apply("AddV2", other); }
  Term operator-(Term other) const { return apply("Sub", other); }
  Term operator*(Term other) const { return apply("Mul", other); }
  Term operator/(Term other) const { return apply("RealDiv", other); }

  mlir::OpBuilder *builder;
  mlir::Value value;
};

} // namespace dv::importer

#endif // DV_LIB_TENSORFLOW_IMPORT_TERM_H
