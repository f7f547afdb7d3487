// Writes branches, loops, optionals and checks as scf and TensorFlow's nodes.

#include "Flow.h"

#include "dv/Core/Data.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace dv;
using namespace dv::importer;

Values Flow::forgetShapes(ValueRange values) const {
  return llvm::map_to_vector(values, [&](Value value) {
    return graph::castTo(builder, value,
                         UnrankedTensorType::get(getElementTypeOrSelf(value)));
  });
}

Outcome Flow::branch(Value condition, function_ref<Outcome()> whenTrue,
                     function_ref<Outcome()> whenFalse) const {
  Value chooser =
      graph::TruthOp::create(builder, loc, builder.getI1Type(), condition);
  // The results' types are known only once a side has been written.
  auto trial = scf::IfOp::create(builder, loc, TypeRange(), chooser,
                                 /*addThenBlock=*/true, /*addElseBlock=*/true);
  for (auto [region, write] :
       llvm::zip(trial->getRegions(), std::array{whenTrue, whenFalse})) {
    OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPointToEnd(&region.front());
    Outcome results = write();
    if (failed(results))
      return failure();
    scf::YieldOp::create(builder, loc, forgetShapes(*results));
  }
  auto op = scf::IfOp::create(builder, loc, trial.thenYield().getOperandTypes(),
                              chooser, /*addThenBlock=*/false,
                              /*addElseBlock=*/false);
  for (auto [from, to] : llvm::zip(trial->getRegions(), op->getRegions()))
    to.takeBody(from);
  trial.erase();
  return Values(op.getResults());
}

Outcome Flow::loop(const Values &initial,
                   function_ref<Value(const Values &)> goesOn,
                   function_ref<Outcome(const Values &)> step) const {
  Values carried = forgetShapes(initial);
  SmallVector<Type> types(ValueRange(carried).getTypes());
  SmallVector<Location> locs(types.size(), loc);
  auto op = scf::WhileOp::create(builder, loc, types, carried);
  OpBuilder::InsertionGuard guard(builder);
  Values before(
      builder.createBlock(&op.getBefore(), {}, types, locs)->getArguments());
  Value condition =
      graph::TruthOp::create(builder, loc, builder.getI1Type(), goesOn(before));
  scf::ConditionOp::create(builder, loc, condition, before);
  Outcome next = step(Values(
      builder.createBlock(&op.getAfter(), {}, types, locs)->getArguments()));
  if (failed(next))
    return failure();
  scf::YieldOp::create(builder, loc, forgetShapes(*next));
  return Values(op.getResults());
}

void Flow::require(Value condition, StringRef message) const {
  Value text = ConstantOp::create(
      builder, loc,
      toAttribute(builder.getContext(),
                  rt::Tensor::fromStrings({}, {message.str()})));
  graph::NodeOp::create(builder, loc, TypeRange(), "Assert", {condition, text},
                        builder.getDictionaryAttr({}), nullptr);
}

Value Flow::countRows(Value x) const {
  Value shape = apply("Shape", x, builder.getI64Type());
  return apply("GatherV2", {shape, int32(0), int32(0)});
}

Value Flow::wrap(ValueRange values) const {
  return apply(values.empty() ? "OptionalNone" : "OptionalFromValue", values,
               builder.getType<VariantType>());
}

Values Flow::unwrap(Value optional, TypeRange elementTypes) const {
  auto types = llvm::map_to_vector(elementTypes, [](Type element) -> Type {
    return UnrankedTensorType::get(element);
  });
  SmallVector<Attribute> shapes(
      types.size(), graph::ShapeAttr::get(builder.getContext(), false, {}));
  NamedAttribute option("output_shapes", builder.getArrayAttr(shapes));
  return graph::NodeOp::create(builder, loc, types, "OptionalGetValue",
                               optional, builder.getDictionaryAttr(option),
                               nullptr)
      .getResults();
}

Value Flow::makeList(Type elementType) const {
  // Neither the items' shape nor their number is limited.
  return graph::createNode(
      builder, loc, "EmptyTensorList",
      UnrankedTensorType::get(builder.getType<VariantType>()),
      {int32(-1), int32(-1)},
      NamedAttribute("element_dtype", TypeAttr::get(elementType)));
}
