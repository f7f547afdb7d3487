// Output that appears whole or not at all.

#include "dv/Runtime/StagedOutput.h"

#include "dv/Runtime/Error.h"

#include <cstdio>
#include <cstring>
#include <fcntl.h>
#include <filesystem>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

using namespace dv::rt;
namespace fs = std::filesystem;

/// Added to the staged path, it names the old folder while that is set aside.
static constexpr const char *kAsideSuffix = ".old";

std::string dv::rt::resolvePath(const std::string &path) {
  std::error_code ignored;
  fs::path resolved =
      fs::weakly_canonical(fs::absolute(path, ignored), ignored);
  return resolved.has_filename() ? resolved : resolved.parent_path();
}

bool dv::rt::isOccupied(const std::string &path) {
  std::error_code ignored;
  fs::path target = resolvePath(path);
  return fs::exists(target, ignored) &&
         !(fs::is_directory(target, ignored) && fs::is_empty(target, ignored));
}

/// Makes a folder if need be, and waits for whoever is using it. Gives the
/// descriptor that holds the lock, or -1 and errno.
static int lockFolder(const std::string &folder) {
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

static std::error_code removeStaged(const std::string &staged) {
  std::error_code error, errorAside;
  fs::remove_all(staged, error);
  fs::remove_all(staged + kAsideSuffix, errorAside);
  return error ? error : errorAside;
}

StagedOutput::StagedOutput(const std::string &path)
    : shownPath(path), target(resolvePath(path)) {
  constexpr size_t kMaxName = 200;
  fs::path parent = fs::path(target).parent_path();
  std::string name = fs::path(target).filename();
  hiddenFolder = parent / ("." + name.substr(0, kMaxName) + ".partial");
  staged = hiddenFolder + "/new";
  std::error_code error;
  if (!fs::create_directories(parent, error) && error)
    failBecause(error.message());
  lock = lockFolder(hiddenFolder);
  if (lock < 0)
    failBecause(std::strerror(errno));
  wasOccupied = isOccupied(target);
  error = removeStaged(staged);
  if (error) {
    cleanUp();
    failBecause(error.message());
  }
}

void StagedOutput::cleanUp() const {
  std::ignore = removeStaged(staged);
  rmdir(hiddenFolder.c_str());
  close(lock);
}

void StagedOutput::failBecause(const std::string &cause) const {
  fail("cannot write '", shownPath, "': ", cause);
}

void StagedOutput::createFolder() const {
  if (std::error_code error; !fs::create_directory(staged, error))
    failBecause(error.message());
}

void StagedOutput::publishFile() const {
  if (rename(staged.c_str(), target.c_str()) != 0)
    failBecause(std::strerror(errno));
}

void StagedOutput::publishFolder() const {
  if (!wasOccupied)
    return publishFile();
  // In one step where the file system can.
  if (renameat2(AT_FDCWD, staged.c_str(), AT_FDCWD, target.c_str(),
                RENAME_EXCHANGE) == 0)
    return;
  std::string aside = staged + kAsideSuffix;
  if (errno != EINVAL || rename(target.c_str(), aside.c_str()) != 0)
    failBecause(std::strerror(errno));
  if (rename(staged.c_str(), target.c_str()) == 0)
    return;
  std::string cause = std::strerror(errno);
  rename(aside.c_str(), target.c_str());
  failBecause(cause);
}
