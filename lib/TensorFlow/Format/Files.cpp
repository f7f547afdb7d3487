// Output that appears whole or not at all.

#include "dv/TensorFlow/Format/Files.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/raw_ostream.h"

#include <cstdio>
#include <fcntl.h>
#include <filesystem>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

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

/// Makes a folder if need be, and waits for whoever is using it. Gives the
/// descriptor that holds the lock, or -1 and errno.
static int lockFolder(const fs::path &folder) {
  while (mkdir(folder.c_str(), S_IRWXU) == 0 || errno == EEXIST) {
    int lock = open(folder.c_str(), O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (lock < 0 && errno == ENOENT)
      continue;
    if (lock < 0)
      return -1;
    // Some network file systems have no locks, which only loses the waiting.
    flock(lock, LOCK_EX);
    struct stat held{}, named{};
    if (fstat(lock, &held) == 0 && lstat(folder.c_str(), &named) == 0 &&
        held.st_ino == named.st_ino)
      return lock;
    close(lock);
  }
  return -1;
}

/// Gives `work` a free path in a hidden folder beside `target`. The folder's
/// name is fixed, so the next run clears what a killed one has left.
static Error withScratch(const fs::path &target, const std::string &shown,
                         function_ref<Error(const std::string &)> work) {
  constexpr size_t kMaxName = 200;
  fs::path folder =
      target.parent_path() /
      ("." + target.filename().string().substr(0, kMaxName) + ".partial");
  std::error_code error;
  if (!fs::create_directories(target.parent_path(), error) && error)
    return cannotWrite(shown, error.message());
  int lock = lockFolder(folder);
  if (lock < 0)
    return cannotWrite(shown, errnoAsErrorCode().message());
  auto clear = [&] {
    for (const char *name : {"new", "new.old"})
      fs::remove_all(folder / name, error);
  };
  scope_exit cleanUp([&] {
    clear();
    fs::remove(folder, error);
    close(lock);
  });
  clear();
  return error ? cannotWrite(shown, error.message()) : work(folder / "new");
}

static Error writeDirectly(const std::string &path, const std::string &shown,
                           function_ref<Error(raw_ostream &)> write) {
  std::error_code error;
  raw_fd_ostream stream(path, error);
  if (error)
    return cannotWrite(shown, error.message());
  // A stream that is destroyed with an error aborts.
  scope_exit forget([&] {
    stream.flush();
    stream.clear_error();
  });
  Error written = write(stream);
  if (path == "-")
    stream.flush();
  else
    stream.close();
  if (written || !stream.error())
    return written;
  return cannotWrite(shown, stream.error().message());
}

Error dv::format::publishFile(const std::string &path,
                              function_ref<Error(const std::string &)> fill) {
  fs::path target = resolve(path);
  return withScratch(target, path, [&](const std::string &scratch) -> Error {
    if (Error failed = fill(scratch))
      return failed;
    std::error_code error;
    fs::rename(scratch, target, error);
    return error ? cannotWrite(path, error.message()) : Error::success();
  });
}

Error dv::format::writeFile(const std::string &path,
                            function_ref<Error(raw_ostream &)> write) {
  // A device or a pipe must not be replaced by a file.
  if (path == "-" || (sys::fs::exists(path) && !sys::fs::is_regular_file(path)))
    return writeDirectly(path, path, write);
  return publishFile(path, [&](const std::string &scratch) {
    return writeDirectly(scratch, path, write);
  });
}

/// In one step where the file system can. Returns false with errno set.
static bool replaceFolder(const std::string &from, const fs::path &to) {
  if (renameat2(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(),
                RENAME_EXCHANGE) == 0)
    return true;
  std::string aside = from + ".old";
  if (errno != EINVAL || rename(to.c_str(), aside.c_str()) != 0)
    return false;
  if (rename(from.c_str(), to.c_str()) == 0)
    return true;
  rename(aside.c_str(), to.c_str());
  return false;
}

Error dv::format::writeFolder(const std::string &path, bool replace,
                              function_ref<Error(const std::string &)> fill) {
  fs::path target = resolve(path);
  return withScratch(target, path, [&](const std::string &scratch) -> Error {
    std::error_code error;
    bool taken =
        fs::exists(target, error) &&
        !(fs::is_directory(target, error) && fs::is_empty(target, error));
    if (taken && !replace)
      return cannotWrite(path,
                         "it exists; choose another name, or pass --force");
    if (taken && !fs::exists(target / "saved_model.pb", error) &&
        !fs::exists(target / "saved_model.pbtxt", error))
      return cannotWrite(
          path, "it is not a SavedModel, so --force does not replace it");
    if (!fs::create_directory(scratch, error))
      return cannotWrite(path, error.message());
    if (Error failed = fill(scratch))
      return failed;
    if (taken ? !replaceFolder(scratch, target)
              : rename(scratch.c_str(), target.c_str()) != 0)
      return cannotWrite(path, errnoAsErrorCode().message());
    return Error::success();
  });
}

dv::format::TemporaryFolder::TemporaryFolder() {
  SmallString<128> made;
  if (std::error_code error = sys::fs::createUniqueDirectory("dv", made))
    throw std::system_error(error, "cannot make a temporary folder");
  path = made.str();
}

dv::format::TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  fs::remove_all(path, ignored);
}

bool dv::format::isWithin(const std::string &inner, const std::string &outer) {
  fs::path inside = resolve(inner), outside = resolve(outer);
  return std::mismatch(outside.begin(), outside.end(), inside.begin(),
                       inside.end())
             .first == outside.end();
}
