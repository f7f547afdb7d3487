// The .dvm format, which docs/formats.md describes.

#include "dv/Runtime/Program.h"

#include "Host/Hashing.h"

#include <bit>
#include <cstring>
#include <fcntl.h>
#include <fstream>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

using namespace dv::rt;

static_assert(std::endian::native == std::endian::little);

namespace {

constexpr std::string_view kMagic = "\x89"
                                    "DVM\r\n\x1a\n";
constexpr uint64_t kAlignment = 64;

struct Header {
  char magic[8];
  uint32_t version;
  uint32_t programChecksum;
  uint64_t programBytes;
  uint64_t fileBytes;
};

uint64_t align(uint64_t offset) {
  return (offset + kAlignment - 1) / kAlignment * kAlignment;
}

bool isPadding(std::string_view bytes) {
  return bytes.find_first_not_of('\0') == std::string_view::npos;
}

uint32_t checksum(std::string_view bytes) {
  return crc32_z(0, reinterpret_cast<const Bytef *>(bytes.data()),
                 bytes.size());
}

/// Several times as fast as zlib's CRC, which matters for weights.
uint64_t getFingerprint(const Tensor &tensor) {
  return fingerprint({tensor.getBytes(), tensor.getByteSize()});
}

/// Passes the stored fields of `value` to `io`. Reader and writer share this
/// list, so they cannot disagree.
template <typename IO, typename T>
void visitFields(IO &io, T &value) {
  using Plain = std::remove_const_t<T>;
  if constexpr (std::is_same_v<Plain, TensorType>)
    io(value.dtype, value.shape);
  else if constexpr (std::is_same_v<Plain, Block>)
    io(value.arguments, value.instructions, value.yields, value.releases);
  else if constexpr (std::is_same_v<Plain, Instruction>)
    io(value.opcode, value.node, value.text, value.immediate, value.attributes,
       value.tensors, value.indices, value.results, value.resultTypes,
       value.releases, value.faults, value.blocks);
  else if constexpr (std::is_same_v<Plain, Port>) {
    io(value.name, value.type);
    if (io.version >= 2)
      io(value.defaultValue);
  } else if constexpr (std::is_same_v<Plain, Function>)
    io(value.name, value.inputs, value.outputs, value.registerCount,
       value.body);
  else if constexpr (std::is_same_v<Plain, Global>)
    io(value.name, value.initial, value.tableKind, value.attributes);
  else if constexpr (std::is_same_v<Plain, Kernel>)
    io(value.symbol, value.cost, value.depth, value.grid, value.product);
  else if constexpr (std::is_same_v<Plain, Grid>)
    io(value.threads, value.sharedBytes, value.rows, value.columns);
  else if constexpr (std::is_same_v<Plain, PlainProduct>)
    io(value.lhs, value.rhs, value.isLhsTransposed, value.isRhsTransposed);
  else if constexpr (std::is_same_v<Plain, Image>)
    io(value.architecture, value.bytes);
  else
    io(value.target, value.allowsTf32, value.constants, value.globals,
       value.kernels, value.images, value.initializers, value.entries);
}

class Writer {
public:
  template <typename... Fields>
  void operator()(const Fields &...fields) {
    (put(fields), ...);
  }

  const uint32_t version = kFormatVersion;
  std::string bytes;
  std::vector<Tensor> weights;
  uint64_t weightBytes = 0;

private:
  template <typename T>
  void put(const T &value) {
    if constexpr (std::is_scalar_v<T>)
      bytes.append(reinterpret_cast<const char *>(&value), sizeof value);
    else
      visitFields(*this, value);
  }
  void put(const std::string &text) {
    put(uint64_t{text.size()});
    bytes += text;
  }
  template <typename T>
  void put(const std::vector<T> &items) {
    put(uint64_t{items.size()});
    for (const T &item : items)
      put(item);
  }
  void put(const std::optional<Tensor> &tensor) {
    put(static_cast<uint8_t>(tensor.has_value()));
    if (tensor)
      put(*tensor);
  }
  void put(const Attributes &attributes) {
    put(uint64_t{attributes.size()});
    for (const auto &[name, value] : attributes) {
      (*this)(name, static_cast<uint8_t>(value.index()));
      std::visit(*this, value);
    }
  }
  void put(const Tensor &tensor) {
    (*this)(tensor.getDType(), tensor.getShape());
    if (tensor.getDType() == DType::String) {
      put(std::vector(tensor.strings().begin(), tensor.strings().end()));
      return;
    }
    (*this)(weightBytes, getFingerprint(tensor));
    weights.push_back(tensor);
    weightBytes += align(tensor.getByteSize());
  }
};

class Reader {
public:
  Reader(uint32_t version, std::string_view bytes, std::string_view weights,
         std::shared_ptr<const void> mapping)
      : version(version), bytes(bytes), weights(weights),
        mapping(std::move(mapping)) {}

  template <typename... Fields>
  void operator()(Fields &...fields) {
    (get(fields), ...);
  }

  const uint32_t version;

private:
  std::string_view take(uint64_t count) {
    if (count > bytes.size())
      fail("its program ends early");
    std::string_view taken = bytes.substr(0, count);
    bytes.remove_prefix(count);
    return taken;
  }
  template <typename T>
  T read() {
    T value{};
    get(value);
    return value;
  }

  template <typename T>
  void get(T &value) {
    if constexpr (std::is_scalar_v<T>)
      take(sizeof value).copy(reinterpret_cast<char *>(&value), sizeof value);
    else
      visitFields(*this, value);
  }
  void get(Block &block) {
    // Twice what the compiler allows.
    constexpr int kMaxDepth = 1000;
    if (++depth > kMaxDepth)
      fail("its loops and branches nest too deeply");
    visitFields(*this, block);
    --depth;
  }
  void get(std::string &text) { text = take(read<uint64_t>()); }
  template <typename T>
  void get(std::vector<T> &items) {
    for (auto count = read<uint64_t>(); count > 0; --count)
      get(items.emplace_back());
  }
  void get(std::optional<Tensor> &tensor) {
    if (read<uint8_t>() != 0)
      get(tensor.emplace());
  }
  template <size_t Index = 0>
  Attribute readAlternative(size_t index) {
    if constexpr (Index == std::variant_size_v<Attribute>)
      fail("an attribute has an unknown type");
    else if (index == Index)
      return read<std::variant_alternative_t<Index, Attribute>>();
    else
      return readAlternative<Index + 1>(index);
  }
  void get(Attributes &attributes) {
    for (auto count = read<uint64_t>(); count > 0; --count) {
      auto name = read<std::string>();
      attributes[name] = readAlternative(read<uint8_t>());
    }
  }
  void get(Tensor &tensor) {
    auto [dtype, shape] = read<TensorType>();
    if (dtype == DType::String) {
      tensor = Tensor::fromStrings(shape, read<std::vector<std::string>>());
      return;
    }
    auto offset = read<uint64_t>();
    uint64_t size = countElements(shape) * getWidth(dtype);
    if (getWidth(dtype) == 0 || offset > weights.size() ||
        align(size) > weights.size() - offset)
      fail("a constant has no type, or lies past the end of the file");
    tensor = Tensor::borrow(dtype, shape, weights.data() + offset, mapping);
    if (read<uint64_t>() != getFingerprint(tensor) ||
        !isPadding(weights.substr(offset + size, align(size) - size)))
      fail("it is damaged: the checksum of a weight does not match");
  }

  int depth = 0;
  std::string_view bytes, weights;
  std::shared_ptr<const void> mapping;
};

struct Mapping {
  explicit Mapping(const std::string &path) {
    int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
    if (file < 0)
      fail(std::strerror(errno));
    struct stat status{};
    size = fstat(file, &status) == 0 ? status.st_size : 0;
    data = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file, 0);
    close(file);
    if (data == MAP_FAILED)
      fail("it is empty or not a regular file");
  }
  Mapping(const Mapping &) = delete;
  Mapping &operator=(const Mapping &) = delete;
  ~Mapping() { munmap(data, size); }

  void *data;
  size_t size;
};

Program parse(const std::shared_ptr<Mapping> &mapping) {
  std::string_view file(static_cast<char *>(mapping->data), mapping->size);
  if (file.size() < sizeof(Header) || !file.starts_with(kMagic))
    fail("it is not a .dvm file");
  Header header{};
  std::memcpy(&header, file.data(), sizeof header);
  if (header.version == 0 || header.version > kFormatVersion)
    fail("it has format version ", header.version, " and this dv reads up to ",
         kFormatVersion, "; use a newer dv, or compile the model again");
  if (header.fileBytes != file.size())
    fail("it has ", file.size(), " bytes and should have ", header.fileBytes);
  std::string_view bytes = file.substr(sizeof header, header.programBytes);
  uint64_t end = sizeof header + bytes.size(), weightsStart = align(end);
  if (checksum(bytes) != header.programChecksum || weightsStart > file.size() ||
      bytes.size() != header.programBytes ||
      !isPadding(file.substr(end, weightsStart - end)))
    fail("it is damaged: the program's checksum does not match");
  Program program;
  Reader(header.version, bytes, file.substr(weightsStart), mapping)(program);
  return program;
}

} // namespace

void dv::rt::writeProgram(const Program &program,
                          const std::function<void(std::string_view)> &write) {
  Writer writer;
  writer(program);
  uint64_t programEnd = sizeof(Header) + writer.bytes.size();
  Header header{.version = kFormatVersion,
                .programChecksum = checksum(writer.bytes),
                .programBytes = writer.bytes.size(),
                .fileBytes = align(programEnd) + writer.weightBytes};
  kMagic.copy(header.magic, sizeof header.magic);

  auto padAfter = [&](uint64_t size) {
    write(std::string(align(size) - size, '\0'));
  };
  write({reinterpret_cast<const char *>(&header), sizeof header});
  write(writer.bytes);
  padAfter(programEnd);
  for (const Tensor &tensor : writer.weights) {
    write({tensor.getBytes(), tensor.getByteSize()});
    padAfter(tensor.getByteSize());
  }
}

Program dv::rt::readProgram(const std::string &path) {
  try {
    return parse(std::make_shared<Mapping>(path));
  } catch (const Error &error) {
    fail("cannot load '", path, "': ", error.what());
  }
}

bool dv::rt::isProgramFile(const std::string &path) {
  // Reading a pipe would use it up.
  if (struct stat status{};
      stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode))
    return false;
  std::string start(kMagic.size(), '\0');
  std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start));
  return start == kMagic;
}
