// Compressed request bodies.

#include "Requests/Inflate.h"

#include "Status.h"

#include <memory>
#define ZLIB_CONST
#include <zlib.h>

bool dv::server::looksCompressed(std::string_view bytes) {
  return bytes.starts_with("\x1f\x8b") || bytes.starts_with('\x78');
}

std::string dv::server::inflateWithin(std::string_view bytes, size_t limit) {
  constexpr int kDetectsHeader = 32;
  z_stream stream{};
  if (inflateInit2(&stream, MAX_WBITS + kDetectsHeader) != Z_OK)
    throw std::bad_alloc();
  std::unique_ptr<z_stream, decltype(&inflateEnd)> owner(&stream, inflateEnd);
  stream.next_in = reinterpret_cast<const Bytef *>(bytes.data());
  stream.avail_in = bytes.size();
  std::string inflated;
  for (int result = Z_OK; result != Z_STREAM_END;) {
    char piece[1 << 14];
    stream.next_out = reinterpret_cast<Bytef *>(piece);
    stream.avail_out = sizeof piece;
    result = inflate(&stream, Z_NO_FLUSH);
    if (result != Z_OK && result != Z_STREAM_END)
      rt::fail("the compressed body is damaged or cut short");
    inflated.append(piece, sizeof piece - stream.avail_out);
    if (inflated.size() > limit)
      refuse(Code::ResourceExhausted,
             "the body inflates to more than --max-request-mb");
  }
  return inflated;
}
