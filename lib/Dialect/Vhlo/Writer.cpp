// Writes a portable artifact. A copy of the module gets the versioned names,
// and every attribute that those ops have:
//
//   "stablehlo.dot_general" {dot_dimension_numbers = ...}
//     =>   "vhlo.dot_general_v1" {lhs_batching_dimensions = ..., ...}
//
// MLIR's writer then does the container. A string or a type has one encoding as
// an op's attribute and another as, say, that attribute's name. So what belongs
// to `vhlo` is wrapped in a pair, by which the writer's callbacks know it.

#include "Vhlo/Encoding.h"
#include "dv/Dialect/Vhlo.h"

#include "mlir/Bytecode/BytecodeImplementation.h"
#include "mlir/Bytecode/BytecodeWriter.h"
#include "mlir/IR/Builders.h"

using namespace mlir;
using namespace dv;
using vhlo::AttributeCode;
using vhlo::TypeCode;

static Type wrapType(Type type) {
  return TupleType::get(type.getContext(),
                        {NoneType::get(type.getContext()), type});
}

static Attribute wrapAs(uint64_t code, Attribute value) {
  Builder b(value.getContext());
  return b.getArrayAttr({b.getIndexAttr(static_cast<int64_t>(code)), value});
}

static AttributeCode findCode(Attribute value) {
  return TypeSwitch<Attribute, AttributeCode>(value)
      .Case([](ArrayAttr) { return AttributeCode::Array; })
      .Case([](BoolAttr) { return AttributeCode::Boolean; })
      .Case([](DictionaryAttr) { return AttributeCode::Dictionary; })
      .Case([](IntegerAttr) { return AttributeCode::Integer; })
      .Case([](StringAttr) { return AttributeCode::String; })
      .Case([](TypeAttr) { return AttributeCode::Type; })
      .Default(AttributeCode::Tensor);
}

/// `name` tells an enumeration's case from a string.
static Attribute wrapAttribute(Attribute value, StringRef name = "") {
  Builder b(value.getContext());
  if (auto array = dyn_cast<DenseI64ArrayAttr>(value))
    value = b.getI64TensorAttr(array);
  if (auto items = dyn_cast<ArrayAttr>(value))
    value = b.getArrayAttr(llvm::map_to_vector(
        items, [&](Attribute item) { return wrapAttribute(item, name); }));
  auto text = dyn_cast<StringAttr>(value);
  for (const vhlo::Enumeration &kind : vhlo::getEnumerations())
    if (text && kind.attribute == name)
      return wrapAs(kind.code,
                    b.getI64IntegerAttr(llvm::find(kind.cases, text.strref()) -
                                        kind.cases.begin()));
  return wrapAs(llvm::to_underlying(findCode(value)), value);
}

static LogicalResult encodeType(Type wrapped, std::optional<StringRef> &dialect,
                                DialectBytecodeWriter &writer) {
  auto pair = dyn_cast<TupleType>(wrapped);
  if (!pair)
    return failure();
  dialect = "vhlo";
  auto writeTypes = [&](ArrayRef<Type> types) {
    writer.writeList(types,
                     [&](Type type) { writer.writeType(wrapType(type)); });
  };
  Type type = pair.getType(1);
  if (auto tensor = dyn_cast<RankedTensorType>(type)) {
    writer.writeVarInt(llvm::to_underlying(TypeCode::RankedTensor));
    writer.writeSignedVarInts(tensor.getShape());
    writer.writeType(wrapType(tensor.getElementType()));
  } else if (auto complex = dyn_cast<ComplexType>(type)) {
    writer.writeVarInt(llvm::to_underlying(TypeCode::Complex));
    writer.writeType(wrapType(complex.getElementType()));
  } else if (auto function = dyn_cast<FunctionType>(type)) {
    writer.writeVarInt(llvm::to_underlying(TypeCode::Function));
    writeTypes(function.getInputs());
    writeTypes(function.getResults());
  } else {
    for (uint64_t code = 0; code <= vhlo::kLastTypeCode; ++code)
      if (vhlo::getSimpleType(type.getContext(), code) == type)
        writer.writeVarInt(code);
  }
  return success();
}

static LogicalResult encodeAttribute(Attribute wrapped,
                                     std::optional<StringRef> &dialect,
                                     DialectBytecodeWriter &writer) {
  auto pair = dyn_cast<ArrayAttr>(wrapped);
  auto code =
      pair && pair.size() == 2 ? dyn_cast<IntegerAttr>(pair[0]) : nullptr;
  if (!code || !code.getType().isIndex())
    return failure();
  dialect = "vhlo";
  writer.writeVarInt(code.getInt());
  Attribute value = pair[1];
  if (auto items = dyn_cast<ArrayAttr>(value)) {
    writer.writeAttributes(items.getValue());
  } else if (auto entries = dyn_cast<DictionaryAttr>(value)) {
    writer.writeList(entries.getValue(), [&](NamedAttribute entry) {
      writer.writeAttribute(wrapAttribute(entry.getName()));
      writer.writeAttribute(wrapAttribute(entry.getValue()));
    });
  } else if (auto text = dyn_cast<StringAttr>(value)) {
    writer.writeOwnedString(text);
  } else if (auto type = dyn_cast<TypeAttr>(value)) {
    writer.writeType(wrapType(type.getValue()));
  } else if (auto tensor = dyn_cast<DenseElementsAttr>(value)) {
    writer.writeType(wrapType(tensor.getType()));
    writer.writeOwnedBlob(tensor.getRawData());
  } else if (code.getInt() == llvm::to_underlying(AttributeCode::Integer)) {
    writer.writeType(wrapType(cast<IntegerAttr>(value).getType()));
    writer.writeAPIntWithKnownWidth(cast<IntegerAttr>(value).getValue());
  } else {
    // A boolean, or the number of a case.
    writer.writeVarInt(cast<IntegerAttr>(value).getValue().getZExtValue());
  }
  return success();
}

/// What an attribute that is left out means. A window has `axes` axes.
static Attribute getDefault(Builder b, StringRef name, int64_t axes) {
  if (name.contains("dilation") || name == "window_strides")
    return b.getI64TensorAttr(SmallVector<int64_t>(axes, 1));
  if (name == "padding")
    return DenseElementsAttr::get(
        RankedTensorType::get({axes, 2}, b.getI64Type()), int64_t{0});
  if (name == "window_reversal")
    return DenseElementsAttr::get(RankedTensorType::get(axes, b.getI1Type()),
                                  false);
  if (name == "channel_id" || name == "index_vector_dim")
    return b.getI64IntegerAttr(0);
  if (name == "sym_visibility")
    return b.getStringAttr("");
  if (name == "precision_config")
    return b.getStrArrayAttr({"DEFAULT", "DEFAULT"});
  if (name.ends_with("_attrs"))
    return b.getArrayAttr({});
  if (name.ends_with("_dims") || name.ends_with("_dimensions") ||
      name == "start_index_map")
    return b.getI64TensorAttr({});
  return b.getBoolAttr(false);
}

/// Replaces `op`, whose regions have been done.
static llvm::Error addVersion(Operation *op) {
  std::string name = vhlo::getOpName(op).str() + "_v1";
  auto found = vhlo::getOps().find(name);
  if (found == vhlo::getOps().end())
    return llvm::createStringError("a portable artifact cannot hold " +
                                   op->getName().getStringRef());
  OpBuilder b(op);
  OperationState state(op->getLoc(), "vhlo." + name, op->getOperands(),
                       op->getResultTypes());
  NamedAttrList given = vhlo::flattenAttributes(op);
  auto strides =
      dyn_cast_if_present<DenseI64ArrayAttr>(given.get("window_strides"));
  for (StringRef key : found->second) {
    Attribute value = given.get(key);
    if (!value)
      value = getDefault(b, key, strides ? strides.size() : 0);
    state.addAttribute(key, wrapAttribute(value, key));
  }
  for (Region &region : op->getRegions())
    state.addRegion()->takeBody(region);
  op->replaceAllUsesWith(b.create(state));
  op->erase();
  return llvm::Error::success();
}

llvm::Expected<std::string> vhlo::writeArtifact(ModuleOp module) {
  module.getContext()->allowUnregisteredDialects();
  OwningOpRef<ModuleOp> copy = module.clone();
  SmallVector<Operation *> ops;
  copy->getBody()->walk([&](Operation *op) { ops.push_back(op); });
  for (Operation *op : ops)
    if (llvm::Error error = addVersion(op))
      return error;
  copy->walk([](Block *block) {
    for (Value argument : block->getArguments())
      argument.setType(wrapType(argument.getType()));
    for (Operation &op : *block)
      for (Value result : op.getResults())
        result.setType(wrapType(result.getType()));
  });

  // The container's version goes with StableHLO's.
  constexpr int64_t kBytecodeVersion = 1;
  std::string producer = (kProducerPrefix + kWrittenVersion).str(), bytes;
  BytecodeWriterConfig config(producer);
  config.setDesiredBytecodeVersion(kBytecodeVersion);
  config.attachTypeCallback(encodeType);
  config.attachAttributeCallback(encodeAttribute);
  llvm::raw_string_ostream stream(bytes);
  if (failed(writeBytecodeToFile(*copy, stream, config)))
    return llvm::createStringError("cannot write a portable artifact");
  return bytes;
}
