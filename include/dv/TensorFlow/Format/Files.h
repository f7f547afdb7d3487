// Output that appears whole or not at all.

#ifndef DV_TENSORFLOW_FORMAT_FILES_H
#define DV_TENSORFLOW_FORMAT_FILES_H

#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/Support/Error.h"

namespace dv::format {

/// Replaces the file at `path` once `write` has succeeded. "-" is stdout.
llvm::Error
writeFile(const std::string &path,
          llvm::function_ref<llvm::Error(llvm::raw_ostream &)> write);

/// Lets `fill` write a file elsewhere, and then moves it to `path`.
llvm::Error
publishFile(const std::string &path,
            llvm::function_ref<llvm::Error(const std::string &)> fill);

/// Lets `fill` write a folder elsewhere, and then moves it to `path`. A folder
/// there that is not empty is replaced only if `replace` is set.
llvm::Error
writeFolder(const std::string &path, bool replace,
            llvm::function_ref<llvm::Error(const std::string &)> fill);

/// A new folder, which goes with all that is in it. Throws std::system_error.
class TemporaryFolder {
public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder &) = delete;
  TemporaryFolder &operator=(const TemporaryFolder &) = delete;
  ~TemporaryFolder();

  /// The path of a file in it.
  std::string operator/(const llvm::Twine &name) const {
    return (path + "/" + name).str();
  }

private:
  std::string path;
};

/// Whether `inner` is `outer` or lies within it, following links.
bool isWithin(const std::string &inner, const std::string &outer);

} // namespace dv::format

#endif // DV_TENSORFLOW_FORMAT_FILES_H
