// Regular expressions that are compiled once for many calls.

#ifndef DV_LIB_RUNTIME_HOST_REGEX_H
#define DV_LIB_RUNTIME_HOST_REGEX_H

#include "dv/Runtime/Error.h"

#include <memory>
#include <re2/re2.h>

namespace dv::rt {

/// Keeps the last pattern, which may be an input but seldom changes.
class CachedRegex {
public:
  const RE2 &get(const std::string &pattern) {
    if (!compiled || compiled->pattern() != pattern)
      compiled = std::make_shared<RE2>(pattern, RE2::Quiet);
    if (!compiled->ok())
      fail("invalid pattern: ", compiled->error());
    return *compiled;
  }

private:
  /// Shared, because a call's cache must be copyable.
  std::shared_ptr<RE2> compiled;
};

} // namespace dv::rt

#endif // DV_LIB_RUNTIME_HOST_REGEX_H
