// Tensors from and to TensorFlow's TensorProto.

#include "Models/TensorProtos.h"

#include "Status.h"
#include "tensors.pb.h"

#include <algorithm>
#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <utility>

using namespace dv;
using namespace dv::server;
using rt::DType;
using tensorflow::TensorProto;

void server::spend(size_t &allowance, size_t count, size_t bytesEach) {
  if (bytesEach != 0 && count > allowance / bytesEach)
    refuse(Code::ResourceExhausted,
           "the request's tensors are too large; split the batch, or raise "
           "--max-request-mb");
  allowance -= count * bytesEach;
}

rt::Tensor server::allocateWithin(DType dtype, const rt::Shape &shape,
                                  size_t &allowance) {
  constexpr size_t kMaxRank = 64;
  if (shape.size() > kMaxRank)
    rt::fail("a tensor may have ", kMaxRank, " axes");
  // An empty tensor takes no memory, but a model may loop over its other axes.
  rt::Shape nonzero = shape;
  std::erase(nonzero, 0);
  spend(allowance, rt::countElements(nonzero),
        dtype == DType::String ? sizeof(uint32_t) : rt::getWidth(dtype));
  return rt::Tensor::allocate(dtype, shape);
}

void server::copyRawElements(std::string_view bytes, const rt::Tensor &tensor) {
  if (bytes.size() != tensor.getByteSize())
    rt::fail(bytes.size(), " bytes do not fill ",
             rt::getName(tensor.getDType()), rt::toString(tensor.getShape()));
  std::ranges::copy(bytes, tensor.getBytes());
  // Kernels take only 1 as true.
  if (tensor.getDType() == DType::Bool)
    for (uint8_t &byte : tensor.values<uint8_t>())
      byte = byte != 0;
}

/// Calls `visit` with a zero of the type that stores an element or a half of a
/// complex one, and with the two accessors of the type's list.
template <typename Visit>
static void visitList(DType dtype, const Visit &visit) {
  using P = TensorProto;
  // Each getter is overloaded, so it has no plain address.
#define DV_VISIT(Element, list)                                                \
  visit(                                                                       \
      static_cast<Element>(0), [](const P &p) -> auto & { return p.list(); },  \
      &P::mutable_##list)
  switch (dtype) {
  case DType::I8: return DV_VISIT(int8_t, int_val);
  case DType::I16: return DV_VISIT(int16_t, int_val);
  case DType::I32: return DV_VISIT(int32_t, int_val);
  case DType::U8: return DV_VISIT(uint8_t, int_val);
  case DType::U16: return DV_VISIT(uint16_t, int_val);
  case DType::F32: return DV_VISIT(float, float_val);
  case DType::F64: return DV_VISIT(double, double_val);
  case DType::C64: return DV_VISIT(float, scomplex_val);
  case DType::C128: return DV_VISIT(double, dcomplex_val);
  case DType::I64: return DV_VISIT(int64_t, int64_val);
  case DType::U32: return DV_VISIT(uint32_t, uint32_val);
  case DType::U64: return DV_VISIT(uint64_t, uint64_val);
  case DType::Bool: return DV_VISIT(bool, bool_val);
  case DType::F16:
  case DType::BF16: return DV_VISIT(uint16_t, half_val);
  default: rt::fail("a TensorProto cannot hold ", rt::getName(dtype));
  }
#undef DV_VISIT
}

template <typename T>
static std::span<T> getParts(const rt::Tensor &tensor) {
  return {reinterpret_cast<T *>(tensor.getBytes()),
          tensor.getByteSize() / sizeof(T)};
}

static void decodeNumbers(const TensorProto &proto, const rt::Tensor &tensor) {
  visitList(tensor.getDType(), [&]<typename T>(T, auto getList, auto) {
    const auto &list = getList(proto);
    std::span<T> parts = getParts<T>(tensor);
    size_t given = list.size();
    size_t partsEach = rt::isComplex(tensor.getDType()) ? 2 : 1;
    if (given > parts.size() || given % partsEach != 0)
      rt::fail(given, " values do not fit the shape ",
               rt::toString(tensor.getShape()));
    for (size_t i = 0; i < given; ++i) {
      parts[i] = static_cast<T>(list[i]);
      if (std::is_integral_v<T> && parts[i] != list[i])
        rt::fail(list[i], " does not fit in ", rt::getName(tensor.getDType()));
    }
    for (size_t i = given; i < parts.size(); ++i)
      parts[i] = given == 0 ? T() : parts[i - partsEach];
  });
}

/// All the lengths come first, as varints, and then all the bytes.
static void decodeStringContent(std::string_view content,
                                std::span<std::string> strings) {
  google::protobuf::io::CodedInputStream stream(
      reinterpret_cast<const uint8_t *>(content.data()), content.size());
  std::vector<uint32_t> lengths(strings.size());
  size_t total = 0;
  for (uint32_t &length : lengths) {
    if (!stream.ReadVarint32(&length))
      rt::fail("its tensor_content has too few strings");
    total += length;
  }
  content.remove_prefix(stream.CurrentPosition());
  if (total != content.size())
    rt::fail("the lengths in its tensor_content do not add up");
  for (size_t i = 0; i < strings.size(); ++i) {
    strings[i] = content.substr(0, lengths[i]);
    content.remove_prefix(lengths[i]);
  }
}

static void decodeStrings(const TensorProto &proto, const rt::Tensor &tensor,
                          size_t &allowance) {
  std::span<std::string> strings = tensor.strings();
  if (!proto.tensor_content().empty())
    return decodeStringContent(proto.tensor_content(), strings);
  size_t given = proto.string_val_size();
  if (given > strings.size())
    rt::fail(given, " strings do not fit the shape ",
             rt::toString(tensor.getShape()));
  if (given == 0)
    return;
  std::ranges::copy(proto.string_val(), strings.begin());
  spend(allowance, strings.size() - given, strings[given - 1].size());
  std::ranges::fill(strings.subspan(given), strings[given - 1]);
}

rt::Tensor server::decodeTensor(const TensorProto &proto, size_t &allowance) {
  int number = proto.dtype();
  auto dtype = static_cast<DType>(number);
  if (!std::in_range<uint8_t>(number) ||
      (rt::getWidth(dtype) == 0 && dtype != DType::String))
    rt::fail("its dtype ", number, " is not one that dv takes");
  if (proto.tensor_shape().unknown_rank())
    rt::fail("its shape must be known");
  rt::Shape shape;
  for (const auto &dim : proto.tensor_shape().dim())
    shape.push_back(dim.size());
  rt::Tensor tensor = allocateWithin(dtype, shape, allowance);
  if (dtype == DType::String)
    decodeStrings(proto, tensor, allowance);
  else if (!proto.tensor_content().empty())
    copyRawElements(proto.tensor_content(), tensor);
  else
    decodeNumbers(proto, tensor);
  return tensor;
}

static void encodeStringContent(std::span<const std::string> strings,
                                std::string &content) {
  google::protobuf::io::StringOutputStream sink(&content);
  google::protobuf::io::CodedOutputStream stream(&sink);
  for (const std::string &text : strings)
    stream.WriteVarint32(text.size());
  for (const std::string &text : strings)
    stream.WriteString(text);
}

void server::encodeTensor(const rt::Tensor &tensor, bool asContent,
                          TensorProto &proto) {
  // Protobuf counts in int, and aborts beyond it.
  constexpr size_t kMaxBytes = INT32_MAX;
  bool isText = tensor.getDType() == DType::String;
  size_t bytes = tensor.getByteSize();
  if (isText)
    for (const std::string &text : tensor.strings())
      bytes += text.size() + sizeof(uint64_t);
  if (bytes > kMaxBytes)
    refuse(Code::ResourceExhausted, "an output of shape ",
           rt::toString(tensor.getShape()), " is too large for gRPC");

  proto.set_dtype(static_cast<tensorflow::DataType>(tensor.getDType()));
  tensorflow::TensorShapeProto &shape = *proto.mutable_tensor_shape();
  for (int64_t extent : tensor.getShape())
    shape.add_dim()->set_size(extent);
  if (isText && asContent)
    return encodeStringContent(tensor.strings(),
                               *proto.mutable_tensor_content());
  if (isText) {
    for (const std::string &text : tensor.strings())
      proto.add_string_val(text);
    return;
  }
  if (asContent)
    return proto.set_tensor_content(tensor.getBytes(), bytes);
  visitList(tensor.getDType(), [&]<typename T>(T, auto, auto getMutableList) {
    std::span<T> parts = getParts<T>(tensor);
    (proto.*getMutableList)()->Add(parts.begin(), parts.end());
  });
}
