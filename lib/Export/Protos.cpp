// Converts types, tensors and attributes to TensorFlow's form.

#include "Protos.h"

#include "dv/Dialect/Graph.h"
#include "dv/Ops/Data.h"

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

static void exportTensor(TypedAttr value, format::Tensor &proto) {
  rt::Tensor tensor = toTensor(value);
  proto.set_dtype(exportDType(value.getType()));
  *proto.mutable_tensor_shape() = exportShape(value.getType());
  if (tensor.getDType() != rt::DType::String)
    proto.set_tensor_content(tensor.getBytes(), tensor.getByteSize());
  else
    for (const std::string &text : tensor.strings())
      proto.add_string_val(text);
  // Otherwise each weight would count twice toward the peak of memory.
  if (auto weights = dyn_cast<WeightsAttr>(value);
      weights && tensor.getByteSize() > (1 << 20))
    cast<DVDialect>(weights.getDialect()).releasePages();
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
          [&](auto tensor) { exportTensor(tensor, *attr.mutable_tensor()); })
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

std::string Names::take(StringRef wanted) {
  std::string base = wanted.empty() || !llvm::isAlnum(wanted[0]) ? "node" : "";
  for (char c : wanted)
    base += llvm::isAlnum(c) || c == '/' || c == '.' ? c : '_';
  std::string name = base;
  while (!uses.try_emplace(name, 0).second)
    name = base + "_" + std::to_string(++uses[base]);
  return name;
}
