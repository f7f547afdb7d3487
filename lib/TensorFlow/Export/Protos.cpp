// Converts types, tensors and attributes to TensorFlow's form.

#include "Protos.h"

#include "dv/Core/Data.h"
#include "dv/Dialect/Graph.h"
#include "dv/TensorFlow/Export/Tensors.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace dv;
using namespace dv::exporter;

format::DataType exporter::exportDType(Type type) {
  int number = getTypeNumber(getElementTypeOrSelf(type));
  if (number == 0)
    rt::fail("TensorFlow has no type ", llvm::formatv("{0}", type).str());
  return static_cast<format::DataType>(number);
}

static format::Shape makeShape(bool ranked, ArrayRef<int64_t> extents) {
  format::Shape shape;
  shape.set_unknown_rank(!ranked);
  for (int64_t extent : extents)
    shape.add_dim()->set_size(std::max<int64_t>(extent, -1));
  return shape;
}

format::Shape exporter::exportShape(Type type) {
  auto ranked = dyn_cast<RankedTensorType>(type);
  return ranked ? makeShape(true, ranked.getShape()) : makeShape(false, {});
}

/// A tensor with a type and a shape, but no elements yet.
static format::Tensor makeEmpty(const rt::Tensor &tensor) {
  format::Tensor proto;
  proto.set_dtype(static_cast<format::DataType>(tensor.getDType()));
  *proto.mutable_tensor_shape() = makeShape(true, tensor.getShape());
  return proto;
}

format::Tensor dv::encodeTensor(const rt::Tensor &tensor) {
  format::Tensor proto = makeEmpty(tensor);
  if (tensor.getDType() != rt::DType::String)
    proto.set_tensor_content(tensor.getBytes(), tensor.getByteSize());
  else
    for (const std::string &text : tensor.strings())
      proto.add_string_val(text);
  return proto;
}

/// One element, which TensorFlow repeats to fill the shape. Nothing unless all
/// the elements are equal.
static std::optional<format::Tensor> encodeSplat(const rt::Tensor &tensor) {
  StringRef bytes(tensor.getBytes(), tensor.getByteSize());
  size_t width = rt::getWidth(tensor.getDType());
  // All elements are equal if the bytes equal themselves shifted by one.
  if (bytes.size() <= width ||
      bytes.drop_front(width) != bytes.drop_back(width))
    return std::nullopt;
  format::Tensor proto = makeEmpty(tensor);
  switch (tensor.getDType()) {
  case rt::DType::F32: proto.add_float_val(tensor.values<float>()[0]); break;
  case rt::DType::F64: proto.add_double_val(tensor.values<double>()[0]); break;
  case rt::DType::I32: proto.add_int_val(tensor.values<int32_t>()[0]); break;
  case rt::DType::I64: proto.add_int64_val(tensor.values<int64_t>()[0]); break;
  case rt::DType::U8: proto.add_int_val(tensor.values<uint8_t>()[0]); break;
  case rt::DType::Bool: proto.add_bool_val(tensor.values<uint8_t>()[0]); break;
  case rt::DType::F16:
  case rt::DType::BF16: proto.add_half_val(tensor.values<uint16_t>()[0]); break;
  default: return std::nullopt;
  }
  return proto;
}

/// Tools that read weights from a graph expect them in full, so only a large
/// constant that was in the graph before is stored short.
static std::optional<format::Tensor> encodeShort(TypedAttr value) {
  constexpr int64_t kMinElements = 1 << 12;
  if (isa<WeightsAttr>(value) ||
      cast<ShapedType>(value.getType()).getNumElements() < kMinElements)
    return std::nullopt;
  return encodeSplat(toTensor(value));
}

int64_t exporter::countStoredBytes(TypedAttr value) {
  if (std::optional<format::Tensor> proto = encodeShort(value))
    return static_cast<int64_t>(proto->ByteSizeLong());
  rt::Tensor tensor = toTensor(value);
  size_t bytes = tensor.getByteSize();
  if (tensor.getDType() == rt::DType::String)
    for (const std::string &text : tensor.strings())
      bytes += text.size();
  return static_cast<int64_t>(bytes);
}

format::Tensor exporter::exportTensor(TypedAttr value) {
  if (std::optional<format::Tensor> proto = encodeShort(value))
    return *proto;
  format::Tensor proto = encodeTensor(toTensor(value));
  // Otherwise each weight would count twice toward the peak of memory.
  if (auto weights = dyn_cast<WeightsAttr>(value);
      weights && proto.tensor_content().size() > (1 << 20))
    cast<DVDialect>(weights.getDialect()).releasePages();
  return proto;
}

static void exportAttr(Attribute value, format::Attr &attr) {
  llvm::TypeSwitch<Attribute>(value)
      .Case([&](BoolAttr flag) { attr.set_b(flag.getValue()); })
      .Case([&](IntegerAttr integer) {
        attr.set_i(integer.getValue().getSExtValue());
      })
      .Case([&](FloatAttr real) {
        attr.set_f(static_cast<float>(real.getValueAsDouble()));
      })
      .Case([&](StringAttr text) { attr.set_s(text.str()); })
      .Case([&](TypeAttr type) { attr.set_type(exportDType(type.getValue())); })
      .Case([&](graph::ShapeAttr shape) {
        *attr.mutable_shape() =
            makeShape(shape.getRanked(), shape.getExtents());
      })
      .Case<DenseElementsAttr, DenseResourceElementsAttr, WeightsAttr>(
          [&](auto tensor) { *attr.mutable_tensor() = exportTensor(tensor); })
      .Case([&](ArrayAttr items) {
        format::Attr::List &list = *attr.mutable_list();
        for (Attribute element : items) {
          format::Attr item;
          exportAttr(element, item);
          switch (item.value_case()) {
          case format::Attr::kB: list.add_b(item.b()); break;
          case format::Attr::kI: list.add_i(item.i()); break;
          case format::Attr::kF: list.add_f(item.f()); break;
          case format::Attr::kS: list.add_s(item.s()); break;
          case format::Attr::kType: list.add_type(item.type()); break;
          case format::Attr::kShape: *list.add_shape() = item.shape(); break;
          case format::Attr::kTensor: *list.add_tensor() = item.tensor(); break;
          default: rt::fail("TensorFlow has no lists of lists");
          }
        }
      })
      .Default([](Attribute other) {
        rt::fail("TensorFlow has no attribute like ",
                 llvm::formatv("{0}", other).str());
      });
}

void exporter::setAttr(format::Node &node, StringRef name, Attribute value) {
  format::Attr &attr = (*node.mutable_attr())[name.str()];
  attr.Clear();
  exportAttr(value, attr);
}

void exporter::setTypeList(format::Node &node, StringRef name,
                           TypeRange types) {
  format::Attr::List &list = *(*node.mutable_attr())[name.str()].mutable_list();
  for (Type type : types)
    list.add_type(exportDType(type));
}

void exporter::makeConstant(format::Node &node, TypedAttr value) {
  node.set_op("Const");
  setAttr(node, "dtype", TypeAttr::get(value.getType()));
  setAttr(node, "value", value);
}

std::string Names::take(StringRef wanted) {
  std::string base = wanted.empty() || !llvm::isAlnum(wanted[0]) ? "node" : "";
  for (char c : wanted)
    base += llvm::isAlnum(c) || StringRef("/.-").contains(c) ? c : '_';
  std::string name = base;
  while (!uses.try_emplace(name, 0).second)
    name = base + "_" + std::to_string(++uses[base]);
  return name;
}
