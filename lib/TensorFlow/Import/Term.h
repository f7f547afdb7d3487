// Operators over graph::NodeBuilder, so that the formulas which the importer
// spells out read as mathematics.

#ifndef DV_LIB_TENSORFLOW_IMPORT_TERM_H
#define DV_LIB_TENSORFLOW_IMPORT_TERM_H

#include "dv/Dialect/NodeBuilder.h"

#include "mlir/IR/TypeUtilities.h"

namespace dv::importer {

struct Term {
  /// By default the result has this value's element type.
  Term apply(llvm::StringRef kind, llvm::ArrayRef<Term> others = {},
             mlir::Type element = {}) const {
    llvm::SmallVector<mlir::Value> operands = {value};
    for (Term other : others)
      operands.push_back(other.value);
    return {builder, getNodeBuilder().apply(kind, operands, element)};
  }

  /// A scalar constant of the same element type.
  Term like(int64_t number) const {
    return {builder,
            getNodeBuilder().scalar(getElementTypeOrSelf(value), number)};
  }

  Term cast(mlir::Type element) const { return apply("Cast", {}, element); }
  Term complement() const { return apply("OnesLike") - *this; }
  Term sqrt() const { return apply("Sqrt"); }
  Term operator+(Term other) const { return apply("AddV2", other); }
  Term operator-(Term other) const { return apply("Sub", other); }
  Term operator*(Term other) const { return apply("Mul", other); }
  Term operator/(Term other) const { return apply("RealDiv", other); }

  graph::NodeBuilder getNodeBuilder() const {
    return {*builder, value.getLoc()};
  }

  mlir::OpBuilder *builder;
  mlir::Value value;
};

} // namespace dv::importer

#endif // DV_LIB_TENSORFLOW_IMPORT_TERM_H
