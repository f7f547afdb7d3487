// What the passes share.

#include "Support.h"

#include "dv/Analysis/Liveness.h"
#include "dv/Ops/Data.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace dv;

void dv::eraseDeadCode(ModuleOp module, function_ref<bool(VariableOp)> isSeen) {
  Liveness liveness(module, isSeen);
  SmallVector<Operation *> dead;
  module.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (op == module || liveness.isLive(op))
      return WalkResult::advance();
    dead.push_back(op);
    return WalkResult::skip();
  });
  for (Operation *op : dead)
    op->dropAllReferences();
  for (Operation *op : dead)
    op->erase();
}

std::optional<int64_t> dv::matchInteger(Value value) {
  DenseIntElementsAttr constant;
  if (!matchPattern(graph::skipIdentities(value), m_Constant(&constant)) ||
      constant.size() != 1)
    return std::nullopt;
  return constant.getSplatValue<APInt>().getSExtValue();
}

bool dv::isScalar(Value value, size_t expected) {
  DenseFPElementsAttr constant;
  return matchPattern(value, m_Constant(&constant)) &&
         constant.getType().getRank() == 0 &&
         constant.getSplatValue<APFloat>().isExactlyValue(
             static_cast<double>(expected));
}

Value Arithmetic::apply(StringRef kind, ValueRange operands,
                        Type elementType) const {
  return graph::createNode(
      builder, loc, kind,
      UnrankedTensorType::get(elementType ? elementType
                                          : getElementTypeOrSelf(operands[0])),
      operands);
}

Value Arithmetic::scalar(Type elementType, int64_t value) const {
  auto dtype = static_cast<rt::DType>(getTypeNumber(elementType));
  if (rt::getWidth(dtype) == 0)
    return apply("Cast", int32(value), elementType);
  return ConstantOp::create(
      builder, loc,
      toAttribute(builder.getContext(),
                  rt::Tensor::fromIntegers(dtype, {}, {&value, 1})));
}

Value Arithmetic::vector(Type elementType, ArrayRef<int64_t> values) const {
  auto dtype = static_cast<rt::DType>(getTypeNumber(elementType));
  return ConstantOp::create(
      builder, loc,
      toAttribute(
          builder.getContext(),
          rt::Tensor::fromIntegers(dtype, {std::ssize(values)}, values)));
}

Value Arithmetic::sum(ValueRange values) const {
  return values.size() == 1 ? values[0] : apply("AddN", values);
}

Value Arithmetic::divide(Value value, size_t count) const {
  Type type = getElementTypeOrSelf(value);
  if (count == 1)
    return value;
  return apply(type.isInteger() ? "TruncateDiv" : "RealDiv",
               {value, scalar(type, static_cast<int64_t>(count))});
}

Value Arithmetic::reduce(Reduction reduction, ValueRange values) const {
  return divide(sum(values), reduction == Reduction::Mean ? values.size() : 1);
}

Value Arithmetic::concat(ValueRange values, int64_t axis) const {
  if (values.size() == 1)
    return values[0];
  Values operands(values);
  operands.push_back(int32(axis));
  return apply("ConcatV2", operands);
}

void Arithmetic::replace(Value old, Value value) const {
  old.replaceAllUsesWith(graph::castTo(builder, value, old.getType()));
}
