// Narrows or fixes a model's inputs.

#include "dv/Core/Data.h"
#include "dv/Dialect/Graph.h"
#include "dv/Dialect/Origin.h"
#include "dv/Pipelines/Job.h"
#include "dv/Runtime/Serving.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace dv;

static FailureOr<SmallVector<int64_t>> parseShape(StringRef text) {
  SmallVector<int64_t> shape;
  if (text.empty())
    return shape;
  for (StringRef extent : llvm::split(text, ',')) {
    int64_t &size = shape.emplace_back(ShapedType::kDynamic);
    if (extent.trim() != "?" &&
        (!llvm::to_integer(extent.trim(), size, 10) || size < 0))
      return failure();
  }
  return shape;
}

TypedAttr dv::parseBoundValue(StringRef text, TensorType type) {
  rt::TensorType wanted =
      toRuntimeType(type.hasRank() ? type : type.clone(ArrayRef<int64_t>()));
  bool isBare = wanted.dtype == rt::DType::String && !text.starts_with("\"") &&
                !text.starts_with("[");
  TypedAttr value = toAttribute(
      type.getContext(), isBare ? rt::Tensor::fromStrings({}, {text.str()})
                                : rt::parseTensor(text, wanted));
  if (!areCompatible(value.getType(), type))
    rt::fail(llvm::formatv("it is {0}, not {1}", value.getType(), type).str());
  return value;
}

static bool bindInput(EntryOp entry, func::FuncOp function, StringRef name,
                      StringRef text) {
  SmallVector<Attribute> names(entry.getInputs().getValue());
  auto *found = llvm::find(names, StringAttr::get(entry.getContext(), name));
  if (found == names.end())
    return false;
  BlockArgument input = function.getArgument(found - names.begin());
  auto builder = OpBuilder::atBlockBegin(&function.front());
  Value constant = ConstantOp::create(
      builder, input.getLoc(),
      parseBoundValue(text, cast<TensorType>(input.getType())));
  input.replaceAllUsesWith(graph::castTo(builder, constant, input.getType()));
  names.erase(found);
  entry.setInputsAttr(builder.getArrayAttr(names));
  return succeeded(function.eraseArgument(input.getArgNumber()));
}

LogicalResult dv::bindValue(ModuleOp module, StringRef name, StringRef text) {
  module.getContext()->loadDialect<tensor::TensorDialect>();
  try {
    bool found = false;
    for (EntryOp entry : module.getOps<EntryOp>())
      found |= bindInput(entry,
                         module.lookupSymbol<func::FuncOp>(entry.getFunction()),
                         name, text);
    if (found)
      return success();
    auto variable = module.lookupSymbol<VariableOp>(name);
    if (!variable)
      rt::fail("there is no such input or variable; 'dv inspect' lists them");
    variable.setInitialAttr(parseBoundValue(text, variable.getType()));
    module.walk([&](AccessOpInterface access) {
      if (access.getVariableAttr() == variable.getRef() && !isa<ReadOp>(access))
        access.erase();
    });
    return success();
  } catch (const rt::Error &error) {
    return emitError(UnknownLoc::get(module.getContext()))
           << "--bind=" << name << "=" << text << ": " << error.what();
  }
}

LogicalResult dv::setInputShape(ModuleOp module, StringRef name,
                                StringRef text) {
  auto refuse = [&] {
    return emitError(UnknownLoc::get(module.getContext()))
           << "--input-shape=" << name << "=" << text << ": ";
  };
  FailureOr<SmallVector<int64_t>> shape = parseShape(text);
  if (failed(shape))
    return refuse() << "a shape is extents and question marks, as in 1,?,3";
  bool found = false;
  for (EntryOp entry : module.getOps<EntryOp>()) {
    auto function = module.lookupSymbol<func::FuncOp>(entry.getFunction());
    for (auto [own, input] :
         llvm::zip(entry.getInputs().getAsValueRange<StringAttr>(),
                   function.getArguments())) {
      if (own != name)
        continue;
      found = true;
      auto declared = cast<TensorType>(input.getType());
      SmallVector<int64_t> extents = *shape;
      if (!areCompatible(declared, declared.clone(extents)))
        return refuse() << "'" << entry.getKey() << "' declares it as "
                        << declared;
      for (auto [axis, extent] : llvm::enumerate(extents))
        if (declared.hasRank() && ShapedType::isDynamic(extent))
          extent = declared.getDimSize(axis);
      input.setType(declared.clone(extents));
      if (auto value = function.getArgAttrOfType<ElementsAttr>(
              input.getArgNumber(), kDefaultAttr);
          value && !areCompatible(value.getType(), input.getType()))
        function.removeArgAttr(input.getArgNumber(), kDefaultAttr);
      module.getContext()->loadDialect<tensor::TensorDialect>();
      auto builder = OpBuilder::atBlockBegin(&function.front());
      auto cast =
          tensor::CastOp::create(builder, input.getLoc(), declared, input);
      input.replaceAllUsesExcept(cast, cast);
      function.setType(builder.getFunctionType(
          function.front().getArgumentTypes(), function.getResultTypes()));
    }
  }
  return found ? success() : refuse() << "no entry has such an input";
}
