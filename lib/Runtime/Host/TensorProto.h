// Reads and writes TensorFlow's TensorProto in protobuf's wire format.

#ifndef DV_LIB_RUNTIME_HOST_TENSORPROTO_H
#define DV_LIB_RUNTIME_HOST_TENSORPROTO_H

#include "dv/Runtime/Tensor.h"

namespace dv::rt {

/// Fails unless the message is well formed and its elements are of `dtype`.
Tensor parseTensorProto(std::string_view message, DType dtype);

/// Strings go in a list, or with `packsStrings` in the field for raw bytes.
/// TensorFlow's ops differ in that.
std::string writeTensorProto(const Tensor &tensor, bool packsStrings);

} // namespace dv::rt

#endif // DV_LIB_RUNTIME_HOST_TENSORPROTO_H
