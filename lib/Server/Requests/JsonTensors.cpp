// Tensors from and to nested lists in JSON.

#include "Requests/JsonTensors.h"

#include "Status.h"
#include "Text.h"

#include <absl/strings/escaping.h>
#include <algorithm>

using namespace dv;
using namespace dv::server;
using rt::DType;

/// Calls `visit` with a zero of the type that stores an element. Returns false
/// for a type that Serving does not put in JSON.
template <typename Visit>
static bool visitJsonType(DType dtype, const Visit &visit) {
  switch (dtype) {
  case DType::F32: visit(float{}); break;
  case DType::F64: visit(double{}); break;
  case DType::I8: visit(int8_t{}); break;
  case DType::I16: visit(int16_t{}); break;
  case DType::I32: visit(int32_t{}); break;
  case DType::I64: visit(int64_t{}); break;
  case DType::U8: visit(uint8_t{}); break;
  case DType::U16: visit(uint16_t{}); break;
  case DType::U32: visit(uint32_t{}); break;
  case DType::U64: visit(uint64_t{}); break;
  case DType::Bool: visit(bool{}); break;
  case DType::String: visit(std::string{}); break;
  default: return false;
  }
  return true;
}

bool server::isBase64Object(const JsonValue &value) {
  if (!value.isObject() || value.size != 1)
    return false;
  const JsonValue *encoded = value.find("b64");
  return encoded && encoded->kind == JsonValue::Kind::String;
}

std::string server::readString(const JsonValue &value) {
  if (value.kind == JsonValue::Kind::String)
    return std::string(value.getText());
  if (!isBase64Object(value))
    rt::fail("expected a string, got ", value.describe());
  std::string_view encoded = value.findText("b64");
  std::string bytes;
  if (!absl::Base64Unescape({encoded.data(), encoded.size()}, &bytes))
    rt::fail("a 'b64' value is not in standard base64");
  return bytes;
}

double server::readDouble(const JsonValue &value) {
  if (value.kind != JsonValue::Kind::Number)
    rt::fail("expected a number, got ", value.describe());
  std::string_view text = value.getText();
  double number = 0;
  auto [stop, error] = std::from_chars(text.begin(), text.end(), number);
  if (stop != text.end())
    rt::fail("expected a number, got ", text);
  // Out of range, it becomes infinity or zero.
  if (error != std::errc())
    return std::strtod(std::string(text).c_str(), nullptr);
  return number;
}

template <typename T>
static T readElement(const JsonValue &value, DType dtype) {
  if constexpr (std::is_same_v<T, std::string>) {
    return readString(value);
  } else if constexpr (std::is_floating_point_v<T>) {
    return static_cast<T>(readDouble(value));
  } else {
    std::optional<T> element;
    if constexpr (std::is_same_v<T, bool>) {
      if (value.kind == JsonValue::Kind::Boolean)
        element = value.getText() == "true";
    } else if (value.kind == JsonValue::Kind::Number) {
      element = parseInteger<T>(value.getText());
    }
    if (!element)
      rt::fail("expected ", rt::getName(dtype), ", got ", value.describe());
    return *element;
  }
}

int64_t server::readInt64(const JsonValue &value) {
  return readElement<int64_t>(value, DType::I64);
}

static rt::Shape guessShape(const JsonValue *value) {
  rt::Shape shape;
  for (; value->isList(); ++value) {
    shape.push_back(value->size);
    if (value->size == 0)
      break;
  }
  return shape;
}

static void checkShape(const JsonValue &value, std::span<const int64_t> shape) {
  if (value.isList() == shape.empty() ||
      (value.isList() && value.size != shape[0]))
    rt::fail("its lists differ in length or in depth");
  if (value.isList())
    for (const JsonValue &item : value)
      checkShape(item, shape.subspan(1));
}

static rt::Tensor readParts(std::span<const JsonValue *const> parts,
                            rt::Shape shape, const rt::TensorType &type) {
  rt::Shape partShape = guessShape(parts.front());
  // Before any memory is taken, since the first items alone set the shape.
  for (const JsonValue *part : parts)
    checkShape(*part, partShape);
  shape.insert(shape.end(), partShape.begin(), partShape.end());
  if (!shape.empty() && shape.back() == 0)
    while (shape.size() < type.shape.size())
      shape.push_back(std::max<int64_t>(type.shape[shape.size()], 0));

  rt::Tensor tensor;
  bool isKnown = visitJsonType(type.dtype, [&]<typename T>(const T &) {
    tensor = rt::Tensor::allocate(type.dtype, shape);
    T *element = tensor.values<T>().data();
    for (const JsonValue *part : parts)
      for (const JsonValue *at = part; at != part + part->span;) {
        if (!at->isList())
          *element++ = readElement<T>(*at, type.dtype);
        at += at->isList() ? 1 : at->span;
      }
  });
  if (!isKnown)
    refuse(Code::Unimplemented, "JSON cannot hold ", rt::getName(type.dtype),
           "; use gRPC");
  return tensor;
}

rt::Tensor server::readTensor(const JsonValue &value,
                              const rt::TensorType &type) {
  const JsonValue *parts[] = {&value};
  return readParts(parts, {}, type);
}

rt::Tensor server::readRows(std::span<const JsonValue *const> rows,
                            const rt::TensorType &type) {
  return readParts(rows, {std::ssize(rows)}, type);
}

void server::writeString(JsonWriter &writer, std::string_view bytes,
                         bool asBase64) {
  if (!asBase64 && isUtf8(bytes))
    return writer.writeText(bytes);
  writer.StartObject();
  writer.writeMember("b64", absl::Base64Escape({bytes.data(), bytes.size()}));
  writer.EndObject();
}

TensorWriter::TensorWriter(const rt::Tensor &tensor, bool asBase64)
    : tensor(tensor), asBase64(asBase64) {
  if (!visitJsonType(tensor.getDType(), [](const auto &) {}))
    rt::fail("JSON cannot hold an output of type ",
             rt::getName(tensor.getDType()), "; use gRPC");
  // An empty tensor takes no memory, but each of its rows prints.
  constexpr int64_t kMaxItems = 1 << 26;
  const rt::Shape &shape = tensor.getShape();
  if (rt::countElements({shape.begin(), std::ranges::find(shape, 0)}) >
      kMaxItems)
    refuse(Code::ResourceExhausted, "an output of shape ", rt::toString(shape),
           " is too large for JSON; use gRPC");
}

void TensorWriter::writeElement(JsonWriter &writer) {
  visitJsonType(tensor.getDType(), [&]<typename T>(const T &) {
    const T &value = tensor.values<T>()[next++];
    if constexpr (std::is_same_v<T, std::string>)
      writeString(writer, value, asBase64);
    else if constexpr (std::is_same_v<T, bool>)
      writer.Bool(value);
    else if constexpr (std::is_floating_point_v<T>)
      writer.writeFloat(value);
    else if constexpr (std::is_signed_v<T>)
      writer.Int64(value);
    else
      writer.Uint64(value);
  });
}

void TensorWriter::write(JsonWriter &writer, std::span<const int64_t> shape) {
  if (shape.empty())
    return writeElement(writer);
  writer.StartArray();
  for (int64_t i = 0; i < shape[0]; ++i)
    write(writer, shape.subspan(1));
  writer.EndArray();
}
