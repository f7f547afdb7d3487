// One view of a StableHLO op, whichever form it was read from.
//
// Outside an artifact, StableHLO's own attributes are known only as text:
//
//   #stablehlo.gather<offset_dims = [1], index_vector_dim = 2>
//     =>   offset_dims = array<i64: 1>, index_vector_dim = 2
//   #stablehlo<comparison_direction LT>   =>   "LT"

#include "dv/Dialect/Vhlo.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinDialect.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/ScopedPrinter.h"

using namespace mlir;
using namespace dv;

bool vhlo::isStableHlo(Operation *op) {
  return llvm::is_contained({"stablehlo", "chlo"},
                            op->getName().getDialectNamespace());
}

StringRef vhlo::getOpName(Operation *op) {
  StringRef name = op->getName().getStringRef();
  if (name.consume_front("vhlo."))
    return name.rsplit("_v").first;
  if (!name.consume_front("stablehlo."))
    name.consume_front("func.");
  return name;
}

void vhlo::addConvolutionLayout(MLIRContext *context, StringRef text,
                                NamedAttrList &attributes) {
  Builder b(context);
  const llvm::StringMap<StringRef> roles = {{"b", "batch"},
                                            {"f", "feature"},
                                            {"i", "input_feature"},
                                            {"o", "output_feature"}};
  for (StringRef tensor : {"input_", "kernel_", "output_"}) {
    StringRef labels;
    std::tie(labels, text) = text.split('[').second.split(']');
    std::map<int64_t, int64_t> spatial;
    for (auto [axis, label] : llvm::enumerate(
             llvm::to_vector_of<StringRef>(llvm::split(labels, ',')))) {
      auto position = static_cast<int64_t>(axis);
      if (int64_t number = 0; llvm::to_integer(label.trim(), number))
        spatial[number] = position;
      else
        attributes.set(
            (tensor + roles.lookup(label.trim()) + "_dimension").str(),
            b.getI64IntegerAttr(position));
    }
    attributes.set((tensor + "spatial_dimensions").str(),
                   b.getDenseI64ArrayAttr(
                       llvm::to_vector(llvm::make_second_range(spatial))));
  }
}

/// Reads fields such as "a = [1, 2], b = 3".
static void addFields(Builder b, StringRef text, NamedAttrList &attributes) {
  while (text.contains('=')) {
    auto [before, rest] = text.split('=');
    before = before.rtrim();
    StringRef name = before.substr(before.find_last_of(" ,<\n") + 1);
    text = rest.ltrim();
    bool isList = text.consume_front("[");
    SmallVector<int64_t> numbers;
    for (int64_t number = 0; !text.consumeInteger(10, number);) {
      numbers.push_back(number);
      text = text.ltrim(", \n");
    }
    if (!name.empty() && isList)
      attributes.set(name, b.getDenseI64ArrayAttr(numbers));
    else if (!name.empty() && !numbers.empty())
      attributes.set(name, b.getI64IntegerAttr(numbers[0]));
  }
}

static bool isKnownAsText(Attribute value) {
  return isa<OpaqueAttr>(value) || !isa<BuiltinDialect>(value.getDialect());
}

static Attribute getCaseName(Attribute value) {
  std::string text = llvm::to_string(value);
  return StringAttr::get(value.getContext(),
                         StringRef(text).rtrim('>').rsplit(' ').second);
}

NamedAttrList vhlo::flattenAttributes(Operation *op) {
  SmallVector<NamedAttribute> given(op->getAttrs());
  if (auto properties =
          dyn_cast_if_present<DictionaryAttr>(op->getPropertiesAsAttribute()))
    llvm::append_range(given, properties);
  Builder b(op->getContext());
  NamedAttrList flat;
  for (NamedAttribute attribute : given) {
    Attribute value = attribute.getValue();
    auto items = dyn_cast<ArrayAttr>(value);
    if (items && llvm::any_of(items, isKnownAsText)) {
      flat.set(attribute.getName(),
               b.getArrayAttr(llvm::map_to_vector(items, getCaseName)));
    } else if (!isKnownAsText(value)) {
      flat.set(attribute.getName(), value);
    } else if (std::string text = llvm::to_string(value);
               StringRef(text).contains('=')) {
      addFields(b, text, flat);
    } else if (StringRef(text).contains("conv<")) {
      addConvolutionLayout(op->getContext(), text, flat);
    } else {
      flat.set(attribute.getName(), getCaseName(value));
    }
  }
  return flat;
}

static Type copyElementType(Type type, Builder b) {
  if (auto complex = dyn_cast<ComplexType>(type)) {
    Type part = complex.getElementType();
    return isa<Float32Type, Float64Type>(part)
               ? ComplexType::get(copyElementType(part, b))
               : nullptr;
  }
  if (auto integer = dyn_cast<IntegerType>(type)) {
    unsigned width = integer.getWidth();
    if (!llvm::is_contained({1U, 8U, 16U, 32U, 64U}, width))
      return nullptr;
    return integer.isUnsigned() && width > 1
               ? b.getIntegerType(width, /*isSigned=*/false)
               : b.getIntegerType(width);
  }
  return TypeSwitch<Type, Type>(type)
      .Case([&](IndexType) { return b.getI64Type(); })
      .Case([&](BFloat16Type) { return b.getBF16Type(); })
      .Case([&](Float16Type) { return b.getF16Type(); })
      .Case([&](Float32Type) { return b.getF32Type(); })
      .Case([&](Float64Type) { return b.getF64Type(); })
      .Default(Type());
}

RankedTensorType vhlo::copyType(Type type, MLIRContext *context) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  Type element =
      tensor ? copyElementType(tensor.getElementType(), Builder(context))
             : nullptr;
  return element ? RankedTensorType::get(tensor.getShape(), element) : nullptr;
}

bool vhlo::isToken(Type type) {
  auto opaque = dyn_cast<OpaqueType>(type);
  return opaque && opaque.getTypeData() == "token";
}
