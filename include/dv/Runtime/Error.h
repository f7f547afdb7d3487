// How the runtime reports a failure.

#ifndef DV_RUNTIME_ERROR_H
#define DV_RUNTIME_ERROR_H

#include <sstream>
#include <stdexcept>

namespace dv::rt {

/// A bad file, a bad request or a failed op. The runtime has no llvm::Expected,
/// and its kernels must survive a failed allocation, so it throws.
class Error : public std::runtime_error {
public:
  using std::runtime_error::runtime_error;
};

/// Joins anything that can be streamed.
template <typename... Parts>
std::string join(const Parts &...parts) {
  std::ostringstream text;
  (text << ... << parts);
  return text.str();
}

template <typename... Parts>
[[noreturn]] void fail(const Parts &...parts) {
  throw Error(join(parts...));
}

} // namespace dv::rt

#endif // DV_RUNTIME_ERROR_H
