// Converts TensorFlow's types, tensors and attributes.

#include "Attributes.h"

#include "dv/Core/Data.h"
#include "dv/Core/Guard.h"
#include "dv/Dialect/Graph.h"
#include "dv/TensorFlow/Import/Tensors.h"

using namespace mlir;
using namespace dv;
using rt::DType;

const format::Attr &importer::getAttr(const format::Node &node,
                                      const std::string &name) {
  auto found = node.attr().find(name);
  return found == node.attr().end() ? format::Attr::default_instance()
                                    : found->second;
}

Type importer::importElementType(MLIRContext *context, format::DataType dtype) {
  constexpr int kReferenceOffset = 100;
  return getElementType(context, dtype % kReferenceOffset);
}

static SmallVector<int64_t> getExtents(const format::Shape &shape,
                                       int64_t unknown) {
  return llvm::map_to_vector(shape.dim(), [&](const format::Shape::Dim &dim) {
    return dim.size() < 0 ? unknown : dim.size();
  });
}

TensorType importer::importType(MLIRContext *context, format::DataType dtype,
                                const format::Shape &shape) {
  Type element = importElementType(context, dtype);
  if (shape.unknown_rank())
    return UnrankedTensorType::get(element);
  return RankedTensorType::get(getExtents(shape, ShapedType::kDynamic),
                               element);
}

static DType toDType(format::DataType number) {
  auto dtype = static_cast<DType>(number);
  if (number < 0 || number > format::DT_UINT64 ||
      (rt::getWidth(dtype) == 0 && dtype != DType::String))
    rt::fail("values of type number ", +number, " (",
             format::DataType_Name(number), ") cannot be read");
  return dtype;
}

static rt::Tensor view(DType dtype, const rt::Shape &shape, StringRef bytes) {
  if (rt::countElements(shape) * rt::getWidth(dtype) != bytes.size())
    rt::fail(bytes.size(), " bytes do not fill a ", rt::getName(dtype),
             " tensor of shape ", rt::toString(shape));
  return rt::Tensor::borrow(dtype, shape, bytes.data());
}

/// Stores `parts` values of `list` in each element, repeating the last element.
template <typename Stored, typename List>
static void fillFromList(const rt::Tensor &tensor, const List &list,
                         int parts = 1) {
  int64_t given = list.size() / parts;
  auto *stored = static_cast<Stored *>(tensor.getBuffer()->data);
  for (int64_t i = 0; given > 0 && i < tensor.size(); ++i)
    for (int part = 0; part < parts; ++part)
      stored[i * parts + part] = static_cast<Stored>(
          list[static_cast<int>(std::min(i, given - 1)) * parts + part]);
}

rt::Tensor dv::decodeTensor(const format::Tensor &proto) {
  DType dtype = toDType(proto.dtype());
  SmallVector<int64_t> extents = getExtents(proto.tensor_shape(), -1);
  rt::Shape shape(extents.begin(), extents.end());
  // Producers store bytes other than 1 for true only by mistake.
  if (dtype == DType::Bool && proto.tensor_content().find_first_not_of(
                                  "\0\1", 0, 2) != std::string::npos)
    rt::fail("the model is damaged: a boolean is neither true nor false");
  if (!proto.tensor_content().empty())
    return view(dtype, shape, proto.tensor_content());
  // One value can claim any shape. This is the most that TensorFlow writes.
  size_t width =
      dtype == DType::String ? sizeof(std::string) : rt::getWidth(dtype);
  if (rt::countElements(shape) * width > INT32_MAX)
    rt::fail("a constant of shape ", rt::toString(shape), " would pass 2 GB");
  rt::Tensor tensor = rt::Tensor::zeros(dtype, shape);
  switch (dtype) {
  case DType::F32: fillFromList<float>(tensor, proto.float_val()); break;
  case DType::F64: fillFromList<double>(tensor, proto.double_val()); break;
  case DType::C64: fillFromList<float>(tensor, proto.scomplex_val(), 2); break;
  case DType::C128:
    fillFromList<double>(tensor, proto.dcomplex_val(), 2);
    break;
  case DType::F16:
  case DType::BF16: fillFromList<uint16_t>(tensor, proto.half_val()); break;
  case DType::I8:
  case DType::U8: fillFromList<uint8_t>(tensor, proto.int_val()); break;
  case DType::I16:
  case DType::U16: fillFromList<uint16_t>(tensor, proto.int_val()); break;
  case DType::I32: fillFromList<int32_t>(tensor, proto.int_val()); break;
  case DType::I64: fillFromList<int64_t>(tensor, proto.int64_val()); break;
  case DType::U32: fillFromList<uint32_t>(tensor, proto.uint32_val()); break;
  case DType::U64: fillFromList<uint64_t>(tensor, proto.uint64_val()); break;
  case DType::Bool: fillFromList<uint8_t>(tensor, proto.bool_val()); break;
  default: fillFromList<std::string>(tensor, proto.string_val());
  }
  return tensor;
}

TypedAttr importer::importTensor(Location loc, const format::Tensor &tensor) {
  TypedAttr value;
  auto decode = [&] {
    value = toAttribute(loc.getContext(), decodeTensor(tensor));
  };
  if (failed(guard(loc, decode)))
    return nullptr;
  return value;
}

/// Throws rt::Error if the tensor is malformed.
static TypedAttr convertStored(MLIRContext *context,
                               const format::StoredTensor &stored) {
  // Flags and counters read better in a dump than a place in a file does.
  constexpr int64_t kMaxInlineElements = 16;
  DType dtype = toDType(stored.dtype);
  rt::Tensor tensor =
      dtype == DType::String
          ? rt::Tensor::fromStrings(stored.shape, stored.strings)
          : view(dtype, stored.shape, stored.bytes);
  if (dtype == DType::String || stored.path.empty() ||
      tensor.size() <= kMaxInlineElements)
    return toAttribute(context, tensor);
  return WeightsAttr::get(
      context,
      RankedTensorType::get(stored.shape,
                            importer::importElementType(context, stored.dtype)),
      StringAttr::get(context, stored.path), stored.offset);
}

TypedAttr importer::importTensor(Location loc,
                                 const format::StoredTensor &stored) {
  TypedAttr value;
  auto convert = [&] { value = convertStored(loc.getContext(), stored); };
  if (failed(guard(loc, convert)))
    return nullptr;
  return value;
}

static Attribute importShape(MLIRContext *context, const format::Shape &shape) {
  return graph::ShapeAttr::get(context, !shape.unknown_rank(),
                               getExtents(shape, -1));
}

static Attribute importCallee(Location loc, const format::FunctionRef &callee,
                              importer::FunctionImporter importFunction) {
  auto isAnnotation = [](const auto &entry) {
    return entry.first.starts_with('_');
  };
  if (importFunction && llvm::all_of(callee.attr(), isAnnotation))
    return importFunction(callee.name());
  emitError(loc) << "dv cannot read the generic function '" << callee.name()
                 << "'; choose an entry that does not reach it with --entry";
  return nullptr;
}

static Attribute importList(Location loc, const format::Attr::List &list,
                            importer::FunctionImporter importFunction) {
  Builder b(loc.getContext());
  SmallVector<Attribute> items;
  for (const std::string &text : list.s())
    items.push_back(b.getStringAttr(text));
  for (int64_t integer : list.i())
    items.push_back(b.getI64IntegerAttr(integer));
  for (float real : list.f())
    items.push_back(b.getF32FloatAttr(real));
  for (bool flag : list.b())
    items.push_back(b.getBoolAttr(flag));
  for (int dtype : list.type())
    items.push_back(TypeAttr::get(importer::importElementType(
        b.getContext(), static_cast<format::DataType>(dtype))));
  for (const format::Shape &shape : list.shape())
    items.push_back(importShape(b.getContext(), shape));
  for (const format::Tensor &tensor : list.tensor()) {
    Attribute item = importer::importTensor(loc, tensor);
    if (!item)
      return nullptr;
    items.push_back(item);
  }
  for (const format::FunctionRef &callee : list.func()) {
    Attribute item = importCallee(loc, callee, importFunction);
    if (!item)
      return nullptr;
    items.push_back(item);
  }
  return b.getArrayAttr(items);
}

static Attribute importAttr(Location loc, const format::Attr &attr,
                            importer::FunctionImporter importFunction) {
  Builder b(loc.getContext());
  switch (attr.value_case()) {
  case format::Attr::kS: return b.getStringAttr(attr.s());
  case format::Attr::kI: return b.getI64IntegerAttr(attr.i());
  case format::Attr::kF: return b.getF32FloatAttr(attr.f());
  case format::Attr::kB: return b.getBoolAttr(attr.b());
  case format::Attr::kType:
    return TypeAttr::get(
        importer::importElementType(b.getContext(), attr.type()));
  case format::Attr::kShape: return importShape(b.getContext(), attr.shape());
  case format::Attr::kTensor: return importer::importTensor(loc, attr.tensor());
  case format::Attr::kFunc:
    return importCallee(loc, attr.func(), importFunction);
  case format::Attr::kList:
  case format::Attr::VALUE_NOT_SET:
    return importList(loc, attr.list(), importFunction);
  default:
    emitError(loc, "an attribute is left to a generic function's caller, which "
                   "dv cannot read; choose an entry that does not reach it "
                   "with --entry");
    return nullptr;
  }
}

DictionaryAttr importer::importAttributes(Location loc,
                                          const format::Node &node,
                                          FunctionImporter importFunction) {
  NamedAttrList attributes;
  for (const auto &[name, attr] : node.attr()) {
    if (name.empty() || name.starts_with('_'))
      continue;
    Attribute value = importAttr(loc, attr, importFunction);
    if (!value)
      return nullptr;
    attributes.append(name, value);
  }
  return attributes.getDictionary(loc.getContext());
}
