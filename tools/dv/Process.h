// Settings of the process that a library must leave alone.

#ifndef DV_TOOLS_DV_PROCESS_H
#define DV_TOOLS_DV_PROCESS_H

#include <new>

namespace dv::tool {

/// LLVM would crash at a closed pipe, a full quota or a failed allocation. The
/// last now prints dv's error and exits: MLIR is built without exceptions, so
/// std::bad_alloc must not unwind through it.
void turnFaultsIntoErrors();

/// `dv serve` is the program dv-serve, which lies beside this one, so that the
/// compiler links no network library. Returns only for another command.
void becomeServerIfAsked(int argc, char **argv);

/// While one lives, `new` throws, so that a request which lacks memory fails
/// alone. The compiler must not run in that time.
class RequestScope {
public:
  RequestScope() = default;
  RequestScope(const RequestScope &) = delete;
  RequestScope &operator=(const RequestScope &) = delete;
  ~RequestScope() { std::set_new_handler(outer); }

private:
  std::new_handler outer = std::set_new_handler(nullptr);
};

/// Starting LLVM and MLIR brought in pages that a compiled model never needs.
/// Those that are read-only come back from their files if they are used.
void releaseCompilerPages();

} // namespace dv::tool

#endif // DV_TOOLS_DV_PROCESS_H
