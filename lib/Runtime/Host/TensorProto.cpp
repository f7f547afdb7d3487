// A TensorProto holds its elements as raw bytes, or else in a list of their
// type whose last item repeats to fill the shape.

#include "Host/TensorProto.h"

#include "Host/Protobuf.h"
#include "dv/Runtime/Budget.h"

#include <protozero/pbf_writer.hpp>

using namespace dv::rt;

namespace {

/// The numbers of the fields of TensorProto, its shape and the shape's axes.
enum TensorField : uint8_t {
  TypeField = 1,
  ShapeField = 2,
  ContentField = 4,
  StringsField = 8,
  AxisField = 2,
  UnknownRankField = 3,
  ExtentField = 1,
};

/// The field that lists elements of one type, and how it encodes each.
struct ElementList {
  uint32_t field;
  protozero::pbf_wire_type wire;
};

/// The parts of a message that matter for one element type.
struct TensorParts {
  int64_t dtype = 0;
  Shape shape;
  std::string_view content;
  std::vector<std::string_view> strings;
  /// The listed numbers, as they lie in a tensor's memory.
  std::string numbers;
};

} // namespace

static ElementList getElementList(DType dtype) {
  using enum protozero::pbf_wire_type;
  switch (dtype) {
  case DType::F32: return {5, fixed32};
  case DType::F64: return {6, fixed64};
  case DType::String: return {StringsField, length_delimited};
  case DType::C64: return {9, fixed32};
  case DType::I64: return {10, varint};
  case DType::Bool: return {11, varint};
  case DType::C128: return {12, fixed64};
  case DType::F16:
  case DType::BF16: return {13, varint};
  case DType::U32: return {16, varint};
  case DType::U64: return {17, varint};
  case DType::Resource:
  case DType::Variant:
    fail("a tensor of ", getName(dtype), " cannot be parsed");
  default: return {7, varint};
  }
}

static void readProtoShape(protozero::pbf_reader reader, Shape &shape) {
  using enum protozero::pbf_wire_type;
  while (reader.next()) {
    if (reader.tag() == AxisField && reader.has_wire_type(length_delimited)) {
      int64_t &extent = shape.emplace_back();
      for (protozero::pbf_reader axis = reader.get_message();
           axis.next(ExtentField, varint);)
        extent = axis.get_int64();
    } else if (reader.tag() == UnknownRankField &&
               reader.has_wire_type(varint)) {
      if (reader.get_uint64() != 0)
        fail("the serialized tensor has no rank");
    } else {
      reader.skip();
    }
  }
}

/// Reads one number, or a packed run of them.
static void readNumbers(protozero::pbf_reader &reader, DType dtype,
                        std::string &numbers) {
  using enum protozero::pbf_wire_type;
  protozero::pbf_wire_type wire = getElementList(dtype).wire;
  auto append = [&](uint64_t value, size_t width) {
    value = dtype == DType::Bool ? value != 0 : value;
    numbers.append(reinterpret_cast<const char *>(&value), width);
  };
  if (reader.has_wire_type(length_delimited) && wire == varint) {
    for (uint64_t value : reader.get_packed_uint64())
      append(value, getWidth(dtype));
  } else if (reader.has_wire_type(length_delimited)) {
    std::string_view run = takeBytes(reader);
    if (run.size() % (wire == fixed32 ? 4 : 8) != 0)
      fail("the serialized tensor is damaged: a number is cut short");
    numbers += run;
  } else if (!reader.has_wire_type(wire)) {
    reader.skip();
  } else if (wire == varint) {
    append(reader.get_uint64(), getWidth(dtype));
  } else if (wire == fixed32) {
    append(reader.get_fixed32(), 4);
  } else {
    append(reader.get_fixed64(), 8);
  }
}

static TensorParts readTensorParts(std::string_view message, DType dtype) {
  using enum protozero::pbf_wire_type;
  TensorParts parts;
  uint32_t listField = getElementList(dtype).field;
  for (protozero::pbf_reader reader(message.data(), message.size());
       reader.next();) {
    bool isDelimited = reader.has_wire_type(length_delimited);
    if (reader.tag() == TypeField && reader.has_wire_type(varint))
      parts.dtype = reader.get_int32();
    else if (reader.tag() == ShapeField && isDelimited)
      readProtoShape(reader.get_message(), parts.shape);
    else if (reader.tag() == ContentField && isDelimited)
      parts.content = takeBytes(reader);
    else if (reader.tag() == StringsField && isDelimited)
      parts.strings.push_back(takeBytes(reader));
    else if (reader.tag() == listField && dtype != DType::String)
      readNumbers(reader, dtype, parts.numbers);
    else
      reader.skip();
  }
  return parts;
}

/// Raw strings are all their lengths, and then all their bytes.
static std::vector<std::string_view> unpackStrings(std::string_view content,
                                                   int64_t count) {
  const char *next = content.data(), *end = next + content.size();
  std::vector<uint64_t> lengths;
  while (std::ssize(lengths) < count)
    lengths.push_back(protozero::decode_varint(&next, end));
  std::vector<std::string_view> strings;
  for (uint64_t length : lengths) {
    if (std::cmp_greater(length, end - next))
      fail("the serialized tensor is damaged: a string is cut short");
    strings.emplace_back(next, length);
    next += length;
  }
  if (next != end)
    fail("the serialized tensor has more bytes than its strings");
  return strings;
}

static Tensor makeStrings(TensorParts parts) {
  int64_t count = countElements(parts.shape);
  if (!parts.content.empty() && count > 0)
    parts.strings = unpackStrings(parts.content, count);
  Tensor tensor = Tensor::zeros(DType::String, parts.shape);
  if (parts.strings.empty())
    return tensor;
  // One long string may be repeated many times.
  Budget::Charge charge(0);
  for (size_t i = 0; std::string &text : tensor.strings()) {
    std::string_view source =
        parts.strings[std::min(i++, parts.strings.size() - 1)];
    charge.resize(charge.getBytes() + source.size());
    text = source;
  }
  return tensor;
}

static Tensor makeNumbers(const TensorParts &parts, DType dtype) {
  Tensor tensor = Tensor::zeros(dtype, parts.shape);
  size_t width = getWidth(dtype), size = tensor.getByteSize();
  if (parts.content.empty() || size == 0) {
    size_t listed = parts.numbers.size() / width * width;
    for (size_t at = 0; at < size && listed > 0; at += width)
      parts.numbers.copy(tensor.getBytes() + at, width,
                         std::min(at, listed - width));
    return tensor;
  }
  if (parts.content.size() != size)
    fail(parts.content.size(), " bytes do not fill a ", getName(dtype),
         " tensor of shape ", toString(parts.shape));
  if (dtype == DType::Bool &&
      parts.content.find_first_not_of("\0\1", 0, 2) != std::string_view::npos)
    fail("the serialized tensor has a boolean that is neither true nor false");
  parts.content.copy(tensor.getBytes(), size);
  return tensor;
}

Tensor dv::rt::parseTensorProto(std::string_view message, DType dtype) {
  try {
    TensorParts parts = readTensorParts(message, dtype);
    if (parts.dtype != static_cast<int64_t>(dtype))
      fail("the serialized tensor has type number ", parts.dtype, ", and ",
           getName(dtype), " is expected");
    return dtype == DType::String ? makeStrings(std::move(parts))
                                  : makeNumbers(parts, dtype);
  } catch (const protozero::exception &error) {
    fail("the serialized tensor is damaged: ", error.what());
  }
}

static std::string writeProtoShape(const Shape &shape) {
  std::string message;
  for (int64_t extent : shape) {
    std::string axis;
    if (extent != 0)
      protozero::pbf_writer(axis).add_int64(ExtentField, extent);
    protozero::pbf_writer(message).add_message(AxisField, axis);
  }
  return message;
}

std::string dv::rt::writeTensorProto(const Tensor &tensor, bool packsStrings) {
  bool isText = tensor.getDType() == DType::String;
  if (!isText && getWidth(tensor.getDType()) == 0)
    fail("a tensor of ", getName(tensor.getDType()), " cannot be serialized");
  std::string message, packed;
  protozero::pbf_writer writer(message);
  writer.add_enum(TypeField, static_cast<int32_t>(tensor.getDType()));
  writer.add_message(ShapeField, writeProtoShape(tensor.getShape()));
  if (tensor.size() == 0)
    return message;
  if (!isText) {
    writer.add_bytes(ContentField, tensor.getBytes(), tensor.getByteSize());
  } else if (packsStrings) {
    for (const std::string &text : tensor.strings())
      protozero::add_varint_to_buffer(&packed, text.size());
    for (const std::string &text : tensor.strings())
      packed += text;
    writer.add_bytes(ContentField, packed);
  } else {
    for (const std::string &text : tensor.strings())
      writer.add_bytes(StringsField, text);
  }
  return message;
}
