// Builds StableHLO's structure, its constants, and arithmetic on extents.

#include "dv/StableHlo/Builder.h"

#include "dv/Core/Data.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;
using namespace dv;
using namespace dv::hlo;
using core::ExtentFn;

Operation *hlo::Builder::emitMany(StringRef name, TypeRange types,
                                  ValueRange operands, Attributes attributes,
                                  unsigned regions) {
  OperationState state(getUnknownLoc(),
                       ((name.contains('.') ? "" : "stablehlo.") + name).str(),
                       operands, types, attributes);
  while (state.regions.size() < regions)
    state.addRegion();
  return create(state);
}

void hlo::Builder::fill(Region &region, TypeRange arguments, Body body) {
  InsertionGuard guard(*this);
  Block *block =
      createBlock(&region, {}, arguments,
                  SmallVector<Location>(arguments.size(), getUnknownLoc()));
  emitMany("return", {}, body(block->getArguments()));
}

Values hlo::Builder::loop(ValueRange initial,
                          function_ref<Value(ValueRange)> goesOn, Body body) {
  Operation *op = emitMany("while", initial.getTypes(), initial, {}, 2);
  fill(op->getRegion(0), initial.getTypes(),
       [&](ValueRange x) { return Values{goesOn(x)}; });
  fill(op->getRegion(1), initial.getTypes(), [&](ValueRange x) {
    Values next = body(x);
    for (auto [value, type] : llvm::zip_equal(next, initial.getTypes()))
      value = conform(value, type);
    return next;
  });
  return op->getResults();
}

NamedAttribute hlo::Builder::named(StringRef name, int64_t value) {
  return getNamedAttr(name, getI64IntegerAttr(value));
}

NamedAttribute hlo::Builder::named(StringRef name, ArrayRef<int64_t> values) {
  return getNamedAttr(name, getDenseI64ArrayAttr(values));
}

NamedAttribute hlo::Builder::spelled(StringRef name, const Twine &text) {
  return getNamedAttr(name, OpaqueAttr::get(getStringAttr("stablehlo"),
                                            text.str(), getNoneType()));
}

// Consumers fold only a few ops when they refine shapes, and these are among
// them.
Extent hlo::Builder::apply(ExtentFn fn, Extent a, Extent b) {
  if (std::optional<Integers> known = getConstants({a, b}))
    return extent(rt::applyExtentFn(static_cast<rt::ExtentFn>(fn), (*known)[0],
                                    (*known)[1]));
  bool adds = fn == ExtentFn::Add || fn == ExtentFn::Sub;
  if (adds && isConstantIntValue(b, 0))
    return a;
  if (fn == ExtentFn::Mul && isConstantIntValue(b, 1))
    return a;
  Value x = toScalar(a), y = toScalar(b);
  auto number = [&](int64_t value) { return toScalar(extent(value)); };
  auto flag = [&](Value holds) { return select(holds, number(1), number(0)); };
  switch (fn) {
  case ExtentFn::Add: return binary("add", x, y);
  case ExtentFn::Sub: return binary("subtract", x, y);
  case ExtentFn::Mul: return binary("multiply", x, y);
  case ExtentFn::Min: return binary("minimum", x, y);
  case ExtentFn::Max: return binary("maximum", x, y);
  case ExtentFn::Eq: return flag(compare("EQ", x, y));
  case ExtentFn::Lt: return flag(compare("LT", x, y));
  case ExtentFn::FloorDiv: break;
  }
  // StableHLO divides toward zero. A zero divisor gives zero.
  Value isZero = compare("EQ", y, number(0)),
        divisor = select(isZero, number(1), y);
  Value roundsUp = compare(
      "LT", binary("multiply", binary("remainder", x, divisor), divisor),
      number(0));
  return select(
      isZero, number(0),
      binary("subtract", binary("divide", x, divisor), flag(roundsUp)));
}

Shape hlo::Builder::getShape(Value x) {
  Shape shape;
  for (auto [axis, size] : llvm::enumerate(hlo::getType(x).getShape())) {
    if (ShapedType::isStatic(size)) {
      shape.push_back(extent(size));
      continue;
    }
    Value dynamic = emit("get_dimension_size", makeType({}, getI32Type()), x,
                         named("dimension", static_cast<int64_t>(axis)));
    shape.push_back(convert(dynamic, getI64Type()));
  }
  return shape;
}

Value hlo::Builder::toScalar(Extent extent) {
  if (auto value = dyn_cast<Value>(extent))
    return value;
  return constant(DenseElementsAttr::get(makeType({}, getI64Type()),
                                         cast<Attribute>(extent)));
}

Value hlo::Builder::toVector(ArrayRef<Extent> extents) {
  if (std::optional<Integers> known = getConstants(extents))
    return constant(getI64TensorAttr(*known));
  Values parts;
  for (Extent part : extents)
    parts.push_back(reshape(toScalar(part), extent(1)));
  return emit("concatenate", makeType(extent(std::ssize(parts)), getI64Type()),
              parts, named("dimension", 0));
}

std::optional<Integers> hlo::Builder::getConstants(ArrayRef<Extent> extents) {
  return getConstantIntValues(extents);
}

RankedTensorType hlo::Builder::makeType(ArrayRef<Extent> shape, Type element) {
  return RankedTensorType::get(
      llvm::map_to_vector(shape,
                          [](Extent x) {
                            return getConstantIntValue(x).value_or(
                                ShapedType::kDynamic);
                          }),
      element);
}

Value hlo::Builder::constant(TypedAttr value) {
  rt::Tensor tensor = toTensor(value);
  auto type = cast<RankedTensorType>(value.getType());
  // Versions of MLIR disagree on how booleans are written in hexadecimal.
  auto stored =
      type.getElementType().isInteger(1) ? type.clone(getI8Type()) : type;
  Attribute dense = DenseElementsAttr::getFromRawBuffer(
      stored, {tensor.getBytes(), tensor.getByteSize()});
  return convert(emit("constant", stored, {}, getNamedAttr("value", dense)),
                 type.getElementType());
}

Value hlo::Builder::scalar(Type element, double value) {
  return constant(toAttribute(
      getContext(),
      rt::Tensor::scalar(toRuntimeType(makeType({}, element)).dtype, value)));
}
