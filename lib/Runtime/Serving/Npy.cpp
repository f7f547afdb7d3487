// NumPy's .npy format.

#include "Strided.h"
#include "Text.h"
#include "dv/Runtime/Serving.h"

#include <algorithm>
#include <cstring>
#include <re2/re2.h>

using namespace dv::rt;

static constexpr std::string_view kMagic = "\x93NUMPY";

static constexpr std::pair<DType, char> kKinds[] = {
    {DType::Bool, 'b'}, {DType::I8, 'i'},  {DType::I16, 'i'}, {DType::I32, 'i'},
    {DType::I64, 'i'},  {DType::U8, 'u'},  {DType::U16, 'u'}, {DType::U32, 'u'},
    {DType::U64, 'u'},  {DType::F16, 'f'}, {DType::F32, 'f'}, {DType::F64, 'f'},
    {DType::C64, 'c'},  {DType::C128, 'c'}};

/// An `S` item is bytes and a `U` item is UTF-32. Both are padded with zeros.
static std::string decodeString(std::string_view item, char kind) {
  std::string text;
  if (kind == 'S')
    text = item;
  for (size_t at = 0; kind == 'U' && at < item.size(); at += 4) {
    int32_t point = 0;
    std::memcpy(&point, &item[at], sizeof point);
    if (!isCodePoint(point))
      fail("a string holds an invalid code point");
    appendUtf8(text, point);
  }
  return text.substr(0, text.find_last_not_of('\0') + 1);
}

static Tensor decodeElements(std::string data, char order, char kind,
                             uint32_t size, const Shape &shape) {
  size_t width = size_t{size} * (kind == 'U' ? 4 : 1);
  auto count = static_cast<size_t>(countElements(shape));
  if (width == 0 || data.size() % width != 0 || data.size() / width != count)
    fail("its ", data.size(), " bytes of data do not fill the shape ",
         toString(shape));
  // Each character, and each half of a complex number, has its own byte order.
  size_t word = width;
  if (kind == 'U')
    word = 4;
  else if (kind == 'c')
    word = width / 2;
  if (order == '>' && kind != 'S' && word > 0 && width % word == 0)
    for (size_t at = 0; at < data.size(); at += word)
      std::reverse(&data[at], &data[at] + word);

  if (kind == 'S' || kind == 'U') {
    std::vector<std::string> strings(count);
    for (size_t i = 0; i < count; ++i)
      strings[i] =
          decodeString(std::string_view(data).substr(i * width, width), kind);
    return Tensor::fromStrings(shape, std::move(strings));
  }
  // NumPy takes any byte but 0 as true, and kernels take only 1.
  if (kind == 'b')
    std::ranges::replace_if(data, [](char byte) { return byte != 0; }, 1);
  for (auto [dtype, letter] : kKinds)
    if (letter == kind && getWidth(dtype) == width)
      return Tensor::borrow(dtype, shape, data.data()).clone();
  fail("its element type ", kind, size, " is not supported");
}

Tensor dv::rt::decodeNpy(std::string_view bytes) {
  if (bytes.starts_with("PK"))
    fail("it is an .npz archive; save each array with numpy.save");
  if (bytes.size() < 12 || !bytes.starts_with(kMagic))
    fail("it is not a .npy file");
  size_t lengthBytes = bytes[kMagic.size()] == 1 ? 2 : 4;
  uint32_t length = 0;
  std::memcpy(&length, &bytes[8], lengthBytes);
  bytes.remove_prefix(8 + lengthBytes);
  std::string header(bytes.substr(0, length));
  bytes.remove_prefix(header.size());

  char order = 0, kind = 0;
  uint32_t size = 0;
  std::string extents;
  if (!RE2::PartialMatch(header, R"('descr': *'([<>|=])(\w)(\d+)')", &order,
                         &kind, &size) ||
      !RE2::PartialMatch(header, R"('shape': *\(([\d, L]*)\))", &extents))
    fail("its header is damaged, or it holds objects or records");
  Shape shape;
  re2::StringPiece rest(extents);
  constexpr size_t kMaxRank = 64;
  for (std::string digits; RE2::FindAndConsume(&rest, R"((\d+))", &digits);)
    if (shape.size() == kMaxRank ||
        !RE2::FullMatch(digits, "(.*)", &shape.emplace_back()))
      fail("its shape is too large");

  if (!RE2::PartialMatch(header, "'fortran_order': *True"))
    return decodeElements(std::string(bytes), order, kind, size, shape);
  Tensor reversed = decodeElements(std::string(bytes), order, kind, size,
                                   Shape(shape.rbegin(), shape.rend()));
  Tensor tensor = Tensor::allocate(reversed.getDType(), shape);
  View from(reversed);
  std::ranges::reverse(from.strides);
  copyView(from, View(tensor), shape);
  return tensor;
}

std::string dv::rt::encodeNpy(const Tensor &tensor) {
  std::string type, data;
  if (tensor.getDType() == DType::String) {
    size_t width = 1;
    for (const std::string &text : tensor.strings()) {
      if (text.ends_with('\0'))
        fail(".npy cannot hold a string that ends in a zero byte");
      width = std::max(width, text.size());
    }
    for (const std::string &text : tensor.strings())
      data.append(text).append(width - text.size(), '\0');
    type = join("|S", width);
  } else {
    for (auto [dtype, letter] : kKinds)
      if (dtype == tensor.getDType())
        type = join("<", letter, getWidth(dtype));
    if (type.empty())
      fail(".npy has no type for ", getName(tensor.getDType()));
    data.assign(tensor.getBytes(), tensor.getByteSize());
  }
  std::string header =
      join("{'descr': '", type, "', 'fortran_order': False, 'shape': (");
  for (int64_t extent : tensor.getShape())
    header += join(extent, ", ");
  header += ")}";
  // The data starts at a multiple of 64, after a 10-byte prefix and a newline.
  header.append(63 - (header.size() + 10) % 64, ' ') += '\n';
  return join(kMagic, '\1', '\0', static_cast<char>(header.size() & 0xff),
              static_cast<char>(header.size() >> 8), header, data);
}
