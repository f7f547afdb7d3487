// How a request or a load ends.

#include "Status.h"

#include "Text.h"
#include "dv/Runtime/Instance.h"

using namespace dv;
using namespace dv::server;

static std::pair<const char *, int> describeCode(Code code) {
  switch (code) {
  case Code::Ok: return {"OK", 200};
  case Code::Cancelled: return {"CANCELLED", 499};
  case Code::InvalidArgument: return {"INVALID_ARGUMENT", 400};
  case Code::DeadlineExceeded: return {"DEADLINE_EXCEEDED", 504};
  case Code::NotFound: return {"NOT_FOUND", 404};
  case Code::PermissionDenied: return {"PERMISSION_DENIED", 403};
  case Code::ResourceExhausted: return {"RESOURCE_EXHAUSTED", 429};
  case Code::FailedPrecondition: return {"FAILED_PRECONDITION", 400};
  case Code::Unimplemented: return {"UNIMPLEMENTED", 501};
  case Code::Unavailable: return {"UNAVAILABLE", 503};
  case Code::Internal: break;
  }
  return {"INTERNAL", 500};
}

const char *server::getCodeName(Code code) { return describeCode(code).first; }

int server::getHttpStatus(Code code) { return describeCode(code).second; }

/// gRPC carries the message in a header, and clients drop a large one.
static Status makeStatus(Code code, std::string_view message) {
  constexpr size_t kMaxBytes = 1024;
  if (message.size() <= kMaxBytes)
    return {code, repairUtf8(message)};
  return {code, repairUtf8(message.substr(0, kMaxBytes)) + "...TRUNCATED"};
}

Status server::getCurrentFailure() {
  try {
    throw;
  } catch (const Refusal &error) {
    return makeStatus(error.code, error.what());
  } catch (const rt::Interrupted &error) {
    bool isLate = error.cause == rt::Interrupted::Cause::Deadline;
    return makeStatus(isLate ? Code::DeadlineExceeded : Code::Cancelled,
                      error.what());
  } catch (const rt::Error &error) {
    std::string_view message = error.what();
    bool lacksMemory = message.find("out of memory") != std::string_view::npos;
    return makeStatus(
        lacksMemory ? Code::ResourceExhausted : Code::InvalidArgument, message);
  } catch (const std::bad_alloc &) {
    return {Code::ResourceExhausted, "out of memory"};
  } catch (const std::exception &error) {
    return makeStatus(Code::Internal, error.what());
  }
}
