// Tensors in the safetensors format: the length of a JSON header, the header,
// and the bytes.

#include "dv/TensorFlow/Export/Safetensors.h"

#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/EndianStream.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/MemoryBuffer.h"

using namespace dv;

/// Empty if the format has no such type.
static llvm::StringRef getTypeName(rt::DType dtype) {
  using enum rt::DType;
  static const std::map<rt::DType, llvm::StringRef> names = {
      {F32, "F32"}, {F64, "F64"}, {F16, "F16"}, {BF16, "BF16"}, {C64, "C64"},
      {I8, "I8"},   {I16, "I16"}, {I32, "I32"}, {I64, "I64"},   {Bool, "BOOL"},
      {U8, "U8"},   {U16, "U16"}, {U32, "U32"}, {U64, "U64"}};
  return names.contains(dtype) ? names.at(dtype) : "";
}

llvm::Error
dv::writeSafetensors(const std::map<std::string, rt::Tensor> &tensors,
                     llvm::raw_ostream &file) {
  // The widest come first, so that each is aligned with no gap before it.
  auto order = llvm::to_vector(llvm::make_pointer_range(tensors));
  std::ranges::sort(order, std::greater(), [](const auto *entry) {
    return std::pair(rt::getWidth(entry->second.getDType()), entry->first);
  });
  llvm::json::Object entries;
  size_t offset = 0;
  for (const auto &[name, tensor] : llvm::make_pointee_range(order)) {
    llvm::StringRef type = getTypeName(tensor.getDType());
    if (type.empty() || !llvm::json::isUTF8(name) || name == "__metadata__")
      return llvm::createStringError(
          "a safetensors file cannot hold '" + name + "', which is " +
          llvm::Twine(rt::getName(tensor.getDType())));
    size_t start = offset;
    offset += tensor.getByteSize();
    entries[name] = llvm::json::Object{{"dtype", type},
                                       {"shape", tensor.getShape()},
                                       {"data_offsets", {start, offset}}};
  }
  std::string header =
      llvm::formatv("{0}", llvm::json::Value(std::move(entries)));
  header.resize(llvm::alignTo(header.size(), 8), ' ');
  llvm::support::endian::write<uint64_t>(file, header.size(),
                                         llvm::endianness::little);
  file << header;
  for (const auto *entry : order)
    file.write(entry->second.getBytes(), entry->second.getByteSize());
  return llvm::Error::success();
}

/// No tensor if the entry does not describe one within `data`.
static rt::Tensor viewEntry(const llvm::json::Value &entry,
                            llvm::StringRef data,
                            const std::shared_ptr<llvm::MemoryBuffer> &file) {
  llvm::json::Path::Root root;
  llvm::json::ObjectMapper fields(entry, root);
  std::string type;
  rt::Shape shape;
  std::vector<uint64_t> range;
  if (!fields || !fields.map("dtype", type) || !fields.map("shape", shape) ||
      !fields.map("data_offsets", range) || range.size() != 2 || type.empty())
    return {};
  if (range[0] > range[1] || range[1] > data.size() ||
      llvm::any_of(shape, [](int64_t extent) { return extent < 0; }))
    return {};
  llvm::StringRef bytes = data.slice(range[0], range[1]);
  for (uint8_t number = 0; number <= llvm::to_underlying(rt::DType::U64);
       ++number) {
    auto dtype = static_cast<rt::DType>(number);
    if (getTypeName(dtype) == type && bytes.size() % rt::getWidth(dtype) == 0 &&
        std::cmp_equal(bytes.size() / rt::getWidth(dtype),
                       rt::countElements(shape)))
      return rt::Tensor::borrow(dtype, shape, bytes.data(), file);
  }
  return {};
}

llvm::Expected<std::map<std::string, rt::Tensor>>
dv::readSafetensors(const std::string &path) {
  auto opened = llvm::errorOrToExpected(llvm::MemoryBuffer::getFile(path));
  if (!opened)
    return opened.takeError();
  std::shared_ptr<llvm::MemoryBuffer> file = std::move(*opened);
  llvm::StringRef rest = file->getBuffer().substr(sizeof(uint64_t));
  uint64_t length =
      rest.empty() ? 0
                   : llvm::support::endian::read64le(file->getBufferStart());
  auto header =
      llvm::expectedToOptional(llvm::json::parse(rest.take_front(length)));
  if (!header || !header->getAsObject())
    return llvm::createStringError("its header is damaged");
  std::map<std::string, rt::Tensor> tensors;
  for (const auto &[name, entry] : *header->getAsObject()) {
    if (name == "__metadata__")
      continue;
    tensors[name.str()] = viewEntry(entry, rest.substr(length), file);
    if (!tensors[name.str()])
      return llvm::createStringError("its entry '" + name.str() +
                                     "' is damaged");
  }
  return tensors;
}
