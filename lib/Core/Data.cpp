// Conversions between the IR's types and attributes and the runtime's.

#include "dv/Core/Data.h"

#include "dv/Dialect/Core.h"
#include "dv/Dialect/Graph.h"
#include "dv/Dialect/Plan.h"
#include "dv/Runtime/Subnormals.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/DialectResourceBlobManager.h"

using namespace mlir;
using namespace dv;
using rt::DType;

static constexpr int kLastNativeType = static_cast<int>(DType::U64);

Type dv::getElementType(MLIRContext *context, int64_t number) {
  Builder b(context);
  auto dtype = static_cast<DType>(number);
  if (number > kLastNativeType || number < 0 || rt::getName(dtype).empty())
    return ForeignType::get(context, number);
  switch (dtype) {
  case DType::F16: return b.getF16Type();
  case DType::BF16: return b.getBF16Type();
  case DType::F32: return b.getF32Type();
  case DType::F64: return b.getF64Type();
  case DType::C64: return ComplexType::get(b.getF32Type());
  case DType::C128: return ComplexType::get(b.getF64Type());
  case DType::Bool: return b.getI1Type();
  case DType::String: return StringType::get(context);
  case DType::Resource: return ResourceType::get(context);
  case DType::Variant: return VariantType::get(context);
  default:
    return IntegerType::get(context, 8 * rt::getWidth(dtype),
                            rt::isUnsigned(dtype) ? IntegerType::Unsigned
                                                  : IntegerType::Signless);
  }
}

int dv::getTypeNumber(Type elementType) {
  if (auto foreign = dyn_cast<ForeignType>(elementType))
    return static_cast<int>(foreign.getNumber());
  if (isa<BoxType>(elementType))
    return static_cast<int>(DType::Variant);
  for (int number = 1; number <= kLastNativeType; ++number)
    if (getElementType(elementType.getContext(), number) == elementType)
      return number;
  return 0;
}

rt::TensorType dv::toRuntimeType(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  int number = tensor ? getTypeNumber(tensor.getElementType()) : 0;
  if (number == 0 || isa<ForeignType, VariantType>(tensor.getElementType()))
    rt::fail("the runtime has no values of type ",
             llvm::formatv("{0}", type).str());
  rt::TensorType result{static_cast<DType>(number)};
  for (int64_t extent : tensor.getShape())
    result.shape.push_back(ShapedType::isDynamic(extent) ? rt::kDynamic
                                                         : extent);
  return result;
}

rt::ExtentFn dv::toRuntimeFn(core::ExtentFn fn) {
  switch (fn) {
  case core::ExtentFn::Add: return rt::ExtentFn::Add;
  case core::ExtentFn::Sub: return rt::ExtentFn::Sub;
  case core::ExtentFn::Mul: return rt::ExtentFn::Mul;
  case core::ExtentFn::FloorDiv: return rt::ExtentFn::FloorDiv;
  case core::ExtentFn::Min: return rt::ExtentFn::Min;
  case core::ExtentFn::Max: return rt::ExtentFn::Max;
  case core::ExtentFn::Eq: return rt::ExtentFn::Eq;
  case core::ExtentFn::Lt: return rt::ExtentFn::Lt;
  }
  llvm_unreachable("unknown function");
}

static std::optional<rt::Attribute> toRuntimeAttribute(Attribute attr) {
  if (auto flag = dyn_cast<BoolAttr>(attr))
    return int64_t{flag.getValue()};
  if (auto integer = dyn_cast<IntegerAttr>(attr))
    return integer.getValue().getSExtValue();
  if (auto real = dyn_cast<FloatAttr>(attr))
    return real.getValueAsDouble();
  if (auto text = dyn_cast<StringAttr>(attr))
    return text.str();
  if (auto type = dyn_cast<TypeAttr>(attr))
    return int64_t{getTypeNumber(type.getValue())};
  if (auto dense = dyn_cast<DenseI64ArrayAttr>(attr))
    return dense.asArrayRef().vec();
  if (auto shape = dyn_cast<graph::ShapeAttr>(attr)) {
    rt::Shape flat = {shape.getRanked() ? std::ssize(shape.getExtents()) : -1};
    llvm::append_range(flat, shape.getExtents());
    return flat;
  }
  auto array = dyn_cast<ArrayAttr>(attr);
  if (!array)
    return std::nullopt;
  std::vector<int64_t> integers;
  std::vector<std::string> strings;
  for (Attribute item : array) {
    std::optional<rt::Attribute> value = toRuntimeAttribute(item);
    if (value && std::holds_alternative<int64_t>(*value))
      integers.push_back(std::get<int64_t>(*value));
    else if (isa<graph::ShapeAttr>(item))
      llvm::append_range(integers, std::get<rt::Shape>(*value));
    else if (auto text = dyn_cast<StringAttr>(item))
      strings.push_back(text.str());
    else
      return std::nullopt;
  }
  if (strings.empty())
    return integers;
  return strings;
}

rt::Attributes dv::toRuntimeAttributes(DictionaryAttr attributes) {
  rt::Attributes converted;
  for (NamedAttribute attr : attributes)
    if (std::optional<rt::Attribute> value =
            toRuntimeAttribute(attr.getValue()))
      converted[attr.getName().str()] = std::move(*value);
  return converted;
}

std::pair<StringRef, rt::Attributes> dv::getBuiltinCall(Operation *op) {
  if (auto call = dyn_cast<plan::CallOp>(op))
    return {call.getBuiltin(), toRuntimeAttributes(call.getOptions())};
  rt::Attributes attributes = toRuntimeAttributes(op->getAttrDictionary());
  // By name, so that files do not depend on the order of the enumeration.
  if (auto fn = op->getAttrOfType<core::ScalarFnAttr>("fn"))
    attributes["fn"] = stringifyEnum(fn.getValue()).str();
  return {op->getName().getStringRef(), std::move(attributes)};
}

static rt::Tensor viewBytes(const rt::TensorType &type, ArrayRef<char> bytes,
                            const std::string &source) {
  if (bytes.size() < rt::countElements(type.shape) * rt::getWidth(type.dtype) ||
      rt::getWidth(type.dtype) == 0)
    rt::fail(source, " is too short for a constant of shape ",
             rt::toString(type.shape));
  return rt::Tensor::borrow(type.dtype, type.shape, bytes.data());
}

rt::Tensor dv::toTensor(TypedAttr constant) {
  rt::TensorType type = toRuntimeType(constant.getType());
  if (auto weights = dyn_cast<WeightsAttr>(constant)) {
    std::string path = weights.getPath().str();
    llvm::ErrorOr<StringRef> file =
        cast<DVDialect>(weights.getDialect()).mapFile(path);
    if (!file)
      rt::fail("cannot read the weights in '", path,
               "': ", file.getError().message());
    StringRef bytes = file->substr(weights.getOffset());
    return viewBytes(type, {bytes.data(), bytes.size()}, "'" + path + "'");
  }
  if (auto resource = dyn_cast<DenseResourceElementsAttr>(constant)) {
    if (!resource.getRawHandle().getBlob())
      rt::fail("a constant's elements were left out of the file; compile the "
               ".mlirbc of a dump, and not its text");
    return viewBytes(type, resource.getData(), "a dense resource");
  }

  auto dense = cast<DenseElementsAttr>(constant);
  if (!dense.isSplat() && type.dtype != DType::Bool &&
      type.dtype != DType::String)
    return viewBytes(type, dense.getRawData(), "a dense attribute");
  rt::Tensor tensor = rt::Tensor::allocate(type.dtype, type.shape);
  size_t width = rt::getWidth(type.dtype);
  for (int64_t i = 0; i < tensor.size(); ++i) {
    if (type.dtype == DType::String)
      tensor.strings()[i] = dense.getRawStringData()[dense.isSplat() ? 0 : i];
    else if (type.dtype == DType::Bool)
      tensor.values<uint8_t>()[i] = dense.getValues<bool>()[i];
    else
      std::copy_n(dense.getRawData().data(), width,
                  tensor.getBytes() + i * width);
  }
  return tensor;
}

TypedAttr dv::toAttribute(MLIRContext *context, const rt::Tensor &tensor) {
  constexpr size_t kMaxCopiedBytes = 1 << 16;
  auto type = RankedTensorType::get(
      tensor.getShape(),
      getElementType(context, static_cast<int>(tensor.getDType())));
  if (tensor.getDType() == DType::String)
    return DenseStringElementsAttr::get(
        type, llvm::to_vector_of<StringRef>(tensor.strings()));
  if (tensor.getDType() == DType::Bool)
    return DenseElementsAttr::get(
        type, llvm::to_vector_of<bool>(tensor.values<uint8_t>()));
  ArrayRef<char> bytes(tensor.getBytes(), tensor.getByteSize());
  if (bytes.size() <= kMaxCopiedBytes)
    return DenseElementsAttr::getFromRawBuffer(type, bytes);
  // A read-only buffer is borrowed, and may not last as long as the context.
  rt::Tensor owned = tensor.getBuffer()->writable ? tensor : tensor.clone();
  return DenseResourceElementsAttr::get(type, "tensor",
                                        AsmResourceBlob(
                                            {owned.getBytes(), bytes.size()},
                                            alignof(std::max_align_t),
                                            [owned](void *, size_t, size_t) {},
                                            /*dataIsMutable=*/false));
}

std::vector<rt::Tensor>
dv::evaluateAll(Operation *op, function_ref<rt::Tensor(Value)> lookup) {
  try {
    std::vector<rt::Tensor> inputs;
    std::vector<int64_t> indices;
    for (Value operand : op->getOperands()) {
      if (!operand.getType().isIndex()) {
        if (!inputs.emplace_back(lookup(operand)))
          return {};
      } else if (std::optional<int64_t> index = getConstantIntValue(operand)) {
        indices.push_back(*index);
      } else {
        return {};
      }
    }
    auto [name, attributes] = getBuiltinCall(op);
    auto types = llvm::map_to_vector(op->getResultTypes(), toRuntimeType);
    std::any cache;
    rt::Call call{attributes, types, std::move(inputs), std::move(indices)};
    call.cache = &cache;
    rt::FlushSubnormals flush;
    rt::findBuiltin(name)(call);
    return call.results;
  } catch (const rt::Error &) {
    // The op stays, and fails the requests that reach it.
    return {};
  } catch (const std::logic_error &) {
    // The same, for a position or a length that a container refused.
    return {};
  }
}

static Type joinElements(Type a, Type b) {
  auto left = dyn_cast<BoxType>(a), right = dyn_cast<BoxType>(b);
  if (!left || !right)
    return left ? b : a;
  if (left.getContents().size() < right.getContents().size())
    std::swap(left, right);
  SmallVector<Type> contents(left.getContents());
  for (auto [type, other] : llvm::zip(contents, right.getContents()))
    type = joinTypes(cast<TensorType>(type), cast<TensorType>(other));
  return BoxType::get(a.getContext(), contents);
}

TensorType dv::joinTypes(TensorType a, TensorType b) {
  Type element = joinElements(a.getElementType(), b.getElementType());
  if (!a.hasRank() || !b.hasRank() || a.getRank() != b.getRank())
    return UnrankedTensorType::get(element);
  SmallVector<int64_t> shape(a.getShape());
  for (auto [extent, other] : llvm::zip(shape, b.getShape()))
    if (extent != other)
      extent = ShapedType::kDynamic;
  return RankedTensorType::get(shape, element);
}
