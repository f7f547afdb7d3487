// Output that appears whole or not at all.

#include "dv/Format/Files.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/raw_ostream.h"

#include <cstdio>
#include <fcntl.h>
#include <filesystem>

using namespace llvm;
namespace fs = std::filesystem;

static Error cannotWrite(const std::string &path, const Twine &cause) {
  return createStringError("cannot write '" + path + "': " + cause);
}

/// The path with links followed and no trailing slash.
static fs::path resolve(const std::string &path) {
  std::error_code ignored;
  fs::path resolved =
      fs::weakly_canonical(fs::absolute(path, ignored), ignored);
  return resolved.has_filename() ? resolved : resolved.parent_path();
}

/// A free name beside `target`, and so on its file system.
static std::string getScratchPath(const fs::path &target) {
  SmallString<32> suffix;
  sys::fs::createUniquePath(".partial-%%%%%%%%", suffix,
                            /*MakeAbsolute=*/false);
  return target.string() + suffix.c_str();
}

static Error writeDirectly(const std::string &path, const std::string &shown,
                           function_ref<Error(raw_ostream &)> write) {
  std::error_code error;
  raw_fd_ostream stream(path, error);
  if (error)
    return cannotWrite(shown, error.message());
  Error written = write(stream);
  if (path == "-")
    stream.flush();
  else
    stream.close();
  error = stream.error();
  stream.clear_error();
  if (written || !error)
    return written;
  return cannotWrite(shown, error.message());
}

Error dv::format::writeFile(const std::string &path,
                            function_ref<Error(raw_ostream &)> write) {
  // A device or a pipe must not be replaced by a file.
  if (path == "-" || (sys::fs::exists(path) && !sys::fs::is_regular_file(path)))
    return writeDirectly(path, path, write);
  fs::path target = resolve(path);
  std::string scratch = getScratchPath(target);
  std::error_code error;
  fs::create_directories(target.parent_path(), error);
  scope_exit cleanUp([&] { fs::remove(scratch, error); });
  if (Error failed = writeDirectly(scratch, path, write))
    return failed;
  fs::rename(scratch, target, error);
  return error ? cannotWrite(path, error.message()) : Error::success();
}

Error dv::format::writeFolder(const std::string &path, bool replace,
                              function_ref<Error(const std::string &)> fill) {
  fs::path target = resolve(path);
  std::error_code error;
  bool taken = fs::exists(target, error) && !(fs::is_directory(target, error) &&
                                              fs::is_empty(target, error));
  if (taken && !replace)
    return cannotWrite(path, "it exists; choose another name, or pass --force");
  if (taken && !fs::exists(target / "saved_model.pb", error) &&
      !fs::exists(target / "saved_model.pbtxt", error))
    return cannotWrite(
        path, "it is not a SavedModel, so --force does not replace it");

  std::string scratch = getScratchPath(target);
  fs::create_directories(scratch, error);
  if (error)
    return cannotWrite(path, error.message());
  scope_exit cleanUp([&] { fs::remove_all(scratch, error); });
  if (Error failed = fill(scratch))
    return failed;
  if (renameat2(AT_FDCWD, scratch.c_str(), AT_FDCWD, target.c_str(),
                taken ? RENAME_EXCHANGE : 0) != 0)
    return cannotWrite(path, errnoAsErrorCode().message());
  return Error::success();
}

bool dv::format::isWithin(const std::string &inner, const std::string &outer) {
  fs::path inside = resolve(inner), outside = resolve(outer);
  return std::mismatch(outside.begin(), outside.end(), inside.begin(),
                       inside.end())
             .first == outside.end();
}
