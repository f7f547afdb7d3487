// The checksums, strings and names of a checkpoint.

#include "Files/CheckpointCoding.h"

#include <array>
#include <bit>
#include <cstring>
#include <iomanip>
#include <protozero/buffer_string.hpp>
#include <protozero/varint.hpp>

using namespace dv::rt;
using namespace dv::rt::checkpoint;

#ifdef __x86_64__
/// Consumes the whole words of `bytes`.
__attribute__((target("sse4.2"))) static uint32_t
addWords(uint32_t state, std::string_view &bytes) {
  uint64_t wide = state, word = 0;
  size_t at = 0;
  for (; at + sizeof word <= bytes.size(); at += sizeof word) {
    std::memcpy(&word, bytes.data() + at, sizeof word);
    wide = __builtin_ia32_crc32di(wide, word);
  }
  bytes.remove_prefix(at);
  return wide;
}
#endif

Checksum &Checksum::add(std::string_view bytes) {
  static constexpr auto kTable = [] {
    std::array<uint32_t, 256> table{};
    for (uint32_t byte = 0; byte < table.size(); ++byte) {
      table[byte] = byte;
      for (int bit = 0; bit < 8; ++bit)
        table[byte] = table[byte] >> 1 ^ (table[byte] & 1 ? 0x82f63b78 : 0);
    }
    return table;
  }();
#ifdef __x86_64__
  if (__builtin_cpu_supports("sse4.2"))
    state = addWords(state, bytes);
#endif
  for (uint8_t byte : bytes)
    state = state >> 8 ^ kTable[(state ^ byte) & 0xff];
  return *this;
}

uint32_t Checksum::getMasked() const {
  return std::rotr(~state, 15) + 0xa282ead8;
}

std::pair<std::string, uint32_t>
checkpoint::encodeStrings(std::span<const std::string> strings) {
  // The lengths are stored as varints but summed as words. Their own checksum
  // follows them, and then the text.
  std::string bytes;
  Checksum checksum;
  for (const std::string &text : strings) {
    protozero::add_varint_to_buffer(&bytes, text.size());
    checksum.add(static_cast<uint32_t>(text.size()));
  }
  size_t lengthsEnd = bytes.size();
  uint32_t ofLengths = checksum.getMasked();
  bytes.append(reinterpret_cast<const char *>(&ofLengths), sizeof ofLengths);
  for (const std::string &text : strings)
    bytes += text;
  checksum.add(std::string_view(bytes).substr(lengthsEnd));
  return {bytes, checksum.getMasked()};
}

/// Big-endian in n bytes whose first n bits are flipped, so that numbers sort.
static void appendSigned(std::string &key, int64_t value) {
  int length = std::bit_width<uint64_t>(value < 0 ? ~value : value) / 7 + 1;
  auto bits = static_cast<__uint128_t>(static_cast<__int128_t>(value));
  bits ^= ((__uint128_t{1} << length) - 1) << (7 * length);
  while (length-- > 0)
    key += static_cast<char>(bits >> (8 * length));
}

std::string checkpoint::getSliceKey(std::string_view name,
                                    std::span<const Extent> extents) {
  std::string key(1, '\0');
  for (char c : name) {
    key += c;
    if (c == '\0' || c == '\xff')
      key += static_cast<char>(~c);
  }
  key.append("\0\1", 2);
  // The rank, after the number of bytes in it.
  if (!extents.empty())
    key += '\1';
  key += static_cast<char>(extents.size());
  for (auto [start, length] : extents) {
    appendSigned(key, start);
    appendSigned(key, length);
  }
  return key;
}

std::string checkpoint::getShardPath(std::string_view prefix, int shard,
                                     int shardCount) {
  return join(prefix, ".data-", std::setfill('0'), std::setw(5), shard, "-of-",
              std::setw(5), shardCount);
}
