// Writes arithmetic as TensorFlow nodes whose shapes are left to inference.

#include "dv/Dialect/NodeBuilder.h"

#include "dv/Dialect/Spelling.h"

#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace dv;
using graph::NodeBuilder;

Value NodeBuilder::apply(StringRef kind, ValueRange operands,
                         Type elementType) const {
  if (!elementType)
    elementType = getElementTypeOrSelf(operands[0]);
  return createNode(builder, loc, kind, UnrankedTensorType::get(elementType),
                    operands);
}

Value NodeBuilder::scalar(Type elementType, int64_t value) const {
  if (!elementType.isIntOrFloat())
    return apply("Cast", int32(value), elementType);
  return ConstantOp::create(
      builder, loc, getSplat(RankedTensorType::get({}, elementType), value));
}

Value NodeBuilder::vector(Type elementType, ArrayRef<int64_t> values) const {
  auto elements = llvm::map_to_vector(values, [&](int64_t value) -> Attribute {
    return IntegerAttr::get(elementType, value);
  });
  auto type = RankedTensorType::get({std::ssize(values)}, elementType);
  return ConstantOp::create(builder, loc,
                            DenseElementsAttr::get(type, elements));
}

Value NodeBuilder::divide(Value value, int64_t count) const {
  Type type = getElementTypeOrSelf(value);
  return apply(type.isInteger() ? "TruncateDiv" : "RealDiv",
               {value, scalar(type, count)});
}

Value NodeBuilder::concat(ValueRange values, int64_t axis) const {
  if (values.size() == 1)
    return values[0];
  SmallVector<Value> operands(values);
  operands.push_back(int32(axis));
  return apply("ConcatV2", operands);
}

std::optional<int64_t> graph::matchInteger(Value value) {
  DenseIntElementsAttr constant;
  if (!matchPattern(skipIdentities(value), m_Constant(&constant)) ||
      constant.size() != 1)
    return std::nullopt;
  return constant.getSplatValue<APInt>().getSExtValue();
}
