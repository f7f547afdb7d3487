// Reads protobuf's wire format with protozero, since the runtime does not link
// libprotobuf.

#ifndef DV_LIB_RUNTIME_HOST_PROTOBUF_H
#define DV_LIB_RUNTIME_HOST_PROTOBUF_H

#include <protozero/pbf_reader.hpp>
#include <string_view>

namespace dv::rt {

/// The value of the current field, which must be length-delimited.
inline std::string_view takeBytes(protozero::pbf_reader &reader) {
  protozero::data_view view = reader.get_view();
  return {view.data(), view.size()};
}

} // namespace dv::rt

#endif // DV_LIB_RUNTIME_HOST_PROTOBUF_H
