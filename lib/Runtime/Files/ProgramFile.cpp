// The frame of a .dvm file: its header, its checksums and its data section.

#include "Files/ProgramFile.h"

#include "Files/MappedFile.h"
#include "Host/Hashing.h"

#include <cstring>
#include <fstream>
#include <sys/stat.h>
#include <zlib.h>

using namespace dv::rt;

namespace {

constexpr std::string_view kMagic = "\x89"
                                    "DVM\r\n\x1a\n";
constexpr uint64_t kAlignment = 64;

struct FileHeader {
  char magic[8];
  uint32_t version;
  uint32_t programChecksum;
  uint64_t programBytes;
  uint64_t fileBytes;
};

} // namespace

static uint64_t alignUp(uint64_t offset) {
  return (offset + kAlignment - 1) / kAlignment * kAlignment;
}

static bool isPadding(std::string_view bytes) {
  return bytes.find_first_not_of('\0') == std::string_view::npos;
}

static uint32_t getCrc32(std::string_view bytes) {
  return crc32_z(0, reinterpret_cast<const Bytef *>(bytes.data()),
                 bytes.size());
}

std::string_view dvm::DataSection::get(uint64_t offset, uint64_t size,
                                       uint64_t expected) const {
  if (offset > bytes.size() || size > bytes.size() ||
      alignUp(size) > bytes.size() - offset || offset % kAlignment != 0)
    fail("it is damaged: a constant lies past the end of the file");
  // A fingerprint is several times as fast as zlib's CRC.
  std::string_view found = bytes.substr(offset, size);
  if (fingerprint(found) != expected ||
      !isPadding(bytes.substr(offset + size, alignUp(size) - size)))
    fail("it is damaged: the checksum of a weight or of the code does not "
         "match");
  return found;
}

Tensor dvm::DataSection::getNumbers(const TensorType &type, uint64_t offset,
                                    uint64_t expected) const {
  if (getWidth(type.dtype) == 0)
    fail("it is damaged: a constant has no type");
  uint64_t size = countElements(type.shape) * getWidth(type.dtype);
  return Tensor::borrow(type.dtype, type.shape,
                        get(offset, size, expected).data(), owner);
}

uint64_t dvm::DataWriter::add(std::string_view bytes) {
  pieces.push_back(bytes);
  return std::exchange(size, size + alignUp(bytes.size()));
}

void dv::rt::writeProgram(const Program &program,
                          const std::function<void(std::string_view)> &write) {
  dvm::DataWriter data;
  std::string encoded = dvm::encodeVersion2(program, data);
  uint64_t programEnd = sizeof(FileHeader) + encoded.size();
  FileHeader header{.version = kFormatVersion,
                    .programChecksum = getCrc32(encoded),
                    .programBytes = encoded.size(),
                    .fileBytes = alignUp(programEnd) + data.size};
  kMagic.copy(header.magic, sizeof header.magic);

  auto padAfter = [&](uint64_t size) {
    write(std::string(alignUp(size) - size, '\0'));
  };
  write({reinterpret_cast<const char *>(&header), sizeof header});
  write(encoded);
  padAfter(programEnd);
  for (std::string_view piece : data.pieces) {
    write(piece);
    padAfter(piece.size());
  }
}

static Program decodeFile(const std::shared_ptr<MappedFile> &mapping) {
  std::string_view file = mapping->getBytes();
  if (file.size() < sizeof(FileHeader) || !file.starts_with(kMagic))
    fail("it is not a .dvm file");
  FileHeader header{};
  std::memcpy(&header, file.data(), sizeof header);
  if (header.version == 0 || header.version > kFormatVersion)
    fail("it has format version ", header.version, " and this dv reads up to ",
         kFormatVersion, "; use a newer dv, or compile the model again");
  if (header.fileBytes != file.size())
    fail("it has ", file.size(), " bytes and should have ", header.fileBytes);
  std::string_view encoded = file.substr(sizeof header, header.programBytes);
  uint64_t end = sizeof header + encoded.size(), dataStart = alignUp(end);
  if (getCrc32(encoded) != header.programChecksum || dataStart > file.size() ||
      encoded.size() != header.programBytes ||
      !isPadding(file.substr(end, dataStart - end)))
    fail("it is damaged: the program's checksum does not match");
  dvm::DataSection data(file.substr(dataStart), mapping);
  return header.version == 1 ? dvm::decodeVersion1(encoded, data)
                             : dvm::decodeVersion2(encoded, data);
}

Program dv::rt::readProgram(const std::string &path) {
  try {
    return decodeFile(std::make_shared<MappedFile>(path));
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
