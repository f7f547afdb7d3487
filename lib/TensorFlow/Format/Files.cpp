// Files and SavedModel folders that appear whole or not at all.

#include "dv/TensorFlow/Format/Files.h"

#include "dv/Runtime/Error.h"
#include "dv/Runtime/StagedOutput.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/raw_ostream.h"

#include <filesystem>

using namespace llvm;
namespace fs = std::filesystem;

static Error cannotWrite(const std::string &path, const Twine &cause) {
  return createStringError("cannot write '" + path + "': " + cause);
}

/// Catches what the runtime throws. A caller's `fill` runs outside this, so
/// that its own exceptions pass.
static Error attempt(function_ref<void()> step) {
  try {
    step();
  } catch (const dv::rt::Error &error) {
    return createStringError(error.what());
  }
  return Error::success();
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
  std::optional<rt::StagedOutput> output;
  if (Error failed = attempt([&] { output.emplace(path); }))
    return failed;
  if (Error failed = fill(output->getPath()))
    return failed;
  return attempt([&] { output->publishFile(); });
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

Error dv::format::writeFolder(const std::string &path, bool replace,
                              function_ref<Error(const std::string &)> fill) {
  std::optional<rt::StagedOutput> output;
  if (Error failed = attempt([&] { output.emplace(path); }))
    return failed;
  if (rt::isOccupied(path)) {
    if (!replace)
      return cannotWrite(path,
                         "it exists; choose another name, or pass --force");
    fs::path target = rt::resolvePath(path);
    std::error_code ignored;
    if (!fs::exists(target / "saved_model.pb", ignored) &&
        !fs::exists(target / "saved_model.pbtxt", ignored))
      return cannotWrite(
          path, "it is not a SavedModel, so --force does not replace it");
  }
  if (Error failed = attempt([&] { output->createFolder(); }))
    return failed;
  if (Error failed = fill(output->getPath()))
    return failed;
  return attempt([&] { output->publishFolder(); });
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
  fs::path inside = rt::resolvePath(inner), outside = rt::resolvePath(outer);
  return std::mismatch(outside.begin(), outside.end(), inside.begin(),
                       inside.end())
             .first == outside.end();
}
