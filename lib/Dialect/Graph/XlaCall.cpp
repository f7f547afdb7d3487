// Writes the nodes through which TensorFlow runs a StableHLO module.

#include "dv/Dialect/XlaCall.h"

#include "dv/Dialect/NodeBuilder.h"

using namespace mlir;
using namespace dv;

graph::NodeOp graph::callModule(OpBuilder &builder, Location loc,
                                StringRef module, ValueRange operands,
                                TypeRange resultTypes) {
  // The newest version that TensorFlow 2.15 and all later releases read.
  constexpr int64_t kVersion = 8;
  SmallVector<Attribute> shapes;
  for (Type type : resultTypes)
    shapes.push_back(ShapeAttr::get(
        builder.getContext(), /*ranked=*/true,
        llvm::map_to_vector(
            cast<ShapedType>(type).getShape(),
            [](int64_t extent) { return std::max<int64_t>(extent, -1); })));
  // The module suits any platform, but the op must name one.
  DictionaryAttr options = builder.getDictionaryAttr(
      {{"version", builder.getI64IntegerAttr(kVersion)},
       {"module", builder.getStringAttr(module)},
       {"Sout", builder.getArrayAttr(shapes)},
       {"platforms", builder.getStrArrayAttr({"CPU"})},
       {"disabled_checks", builder.getStrArrayAttr({"platform"})}});
  return NodeOp::create(builder, loc, resultTypes, "XlaCallModule", operands,
                        options, ArrayAttr());
}

void graph::assertPassed(OpBuilder &builder, Location loc, Value status,
                         ArrayRef<std::string> checks) {
  NodeBuilder math(builder, loc);
  // A status of 0 means that all passed.
  SmallVector<StringRef> texts = {""};
  llvm::append_range(texts, checks);
  auto type =
      RankedTensorType::get(std::ssize(texts), builder.getType<StringType>());
  Value messages = ConstantOp::create(
      builder, loc, DenseStringElementsAttr::get(type, texts));
  Value message = math.apply("GatherV2", {messages, status, math.int32(0)});
  Value passed =
      math.apply("Equal", {status, math.int32(0)}, builder.getI1Type());
  NodeOp::create(builder, loc, TypeRange(), "Assert", {passed, message},
                 builder.getDictionaryAttr({}), ArrayAttr());
}
