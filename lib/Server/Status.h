// How a request or a load ends, in the codes that gRPC and TensorFlow share.

#ifndef DV_LIB_SERVER_STATUS_H
#define DV_LIB_SERVER_STATUS_H

#include "dv/Runtime/Error.h"

#include <cstdint>

namespace dv::server {

/// The numbers are on the wire.
enum class Code : uint8_t {
  Ok = 0,
  Cancelled = 1,
  InvalidArgument = 3,
  DeadlineExceeded = 4,
  NotFound = 5,
  PermissionDenied = 7,
  ResourceExhausted = 8,
  FailedPrecondition = 9,
  Unimplemented = 12,
  Internal = 13,
  Unavailable = 14,
};

/// Such as "INVALID_ARGUMENT".
const char *getCodeName(Code code);
int getHttpStatus(Code code);

struct Status {
  bool isOk() const { return code == Code::Ok; }

  Code code = Code::Ok;
  std::string message;
};

/// An error that has a code. Any other rt::Error is an invalid argument.
class Refusal : public rt::Error {
public:
  Refusal(Code code, const std::string &message) : Error(message), code(code) {}

  Code code;
};

template <typename... Parts>
[[noreturn]] void refuse(Code code, const Parts &...parts) {
  throw Refusal(code, rt::join(parts...));
}

/// The status of the exception that is being handled. Its message is UTF-8 of a
/// bounded length, whatever a user put into it.
Status getCurrentFailure();

template <typename Work>
Status attempt(const Work &work) {
  try {
    work();
    return {};
  } catch (...) {
    return getCurrentFailure();
  }
}

} // namespace dv::server

#endif // DV_LIB_SERVER_STATUS_H
