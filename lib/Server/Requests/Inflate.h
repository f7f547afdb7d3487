// Compressed request bodies.

#ifndef DV_LIB_SERVER_REQUESTS_INFLATE_H
#define DV_LIB_SERVER_REQUESTS_INFLATE_H

#include <string>

namespace dv::server {

/// Whether the bytes start as gzip or zlib does. No request's protobuf does.
bool looksCompressed(std::string_view bytes);

/// Reads either form. It refuses as soon as the result passes `limit` bytes.
std::string inflateWithin(std::string_view bytes, size_t limit);

} // namespace dv::server

#endif // DV_LIB_SERVER_REQUESTS_INFLATE_H
