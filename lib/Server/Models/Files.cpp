// What the server reads from a model's folders without loading the model.

#include "Models/Files.h"

#include "Status.h"
#include "Text.h"
#include "dv/Runtime/Program.h"

#include <absl/strings/escaping.h>
#include <algorithm>
#include <cstring>
#include <fstream>
#include <openssl/evp.h>

using namespace dv;
using namespace dv::server;
namespace fs = std::filesystem;

static void readPieces(const Path &path,
                       const std::function<void(std::string_view)> &take) {
  std::ifstream file(path, std::ios::binary);
  std::string piece(1 << 16, '\0');
  while (file.read(piece.data(), std::ssize(piece)) || file.gcount() > 0)
    take(std::string_view(piece).substr(0, file.gcount()));
  if (!file.eof())
    refuse(Code::NotFound, "cannot read '", path.string(),
           "': ", std::strerror(errno));
}

std::string server::readFile(const Path &path) {
  std::string bytes;
  readPieces(path, [&](std::string_view piece) { bytes += piece; });
  return bytes;
}

std::map<int64_t, Path> server::listVersions(const Path &basePath) {
  std::map<int64_t, Path> versions;
  std::error_code error;
  for (const Path &child : fs::directory_iterator(basePath, error)) {
    auto number = parseInteger<int64_t>(child.filename().string());
    // Of 7 and 007, every poll must take the same.
    if (number && (!versions.contains(*number) || child < versions[*number]))
      versions[*number] = child;
  }
  if (error)
    refuse(Code::NotFound, "cannot list '", basePath.string(),
           "': ", error.message());
  return versions;
}

Path server::findCompiledFile(const Path &version) {
  if (fs::is_directory(version))
    return fs::exists(version / "model.dvm") ? version / "model.dvm" : Path();
  bool isCompiled = version.extension() == ".dvm" || rt::isProgramFile(version);
  return isCompiled ? version : Path();
}

Path server::findSavedModelFile(const Path &version) {
  for (const char *name : {"saved_model.pb", "saved_model.pbtxt"})
    if (fs::is_directory(version) && fs::exists(version / name))
      return version / name;
  return {};
}

std::string server::digest(const std::vector<std::string> &words,
                           const std::vector<Path> &files) {
  std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> hash(EVP_MD_CTX_new(),
                                                               EVP_MD_CTX_free);
  auto check = [](bool succeeded) {
    if (!succeeded)
      refuse(Code::Internal, "OpenSSL cannot compute SHA-256");
  };
  auto add = [&](std::string_view bytes) {
    check(EVP_DigestUpdate(hash.get(), bytes.data(), bytes.size()) == 1);
  };
  check(hash && EVP_DigestInit(hash.get(), EVP_sha256()) == 1);
  // The lengths keep bytes from moving between the parts unnoticed.
  for (const std::string &word : words)
    add(rt::join(word.size(), ":", word));
  for (const Path &file : files) {
    add(rt::join(fs::file_size(file), ":"));
    readPieces(file, add);
  }
  unsigned char sum[32];
  check(EVP_DigestFinal(hash.get(), sum, nullptr) == 1);
  return absl::BytesToHexString({reinterpret_cast<char *>(sum), sizeof sum});
}

/// Sorted. Links are followed, as the compiler follows them.
static std::vector<Path> listFiles(const Path &version) {
  if (!fs::is_directory(version))
    return {version};
  constexpr int kMaxDepth = 8;
  constexpr auto kOptions = fs::directory_options::follow_directory_symlink |
                            fs::directory_options::skip_permission_denied;
  std::vector<Path> files;
  for (fs::recursive_directory_iterator entry(version, kOptions), end;
       entry != end; ++entry) {
    if (entry.depth() == kMaxDepth)
      entry.disable_recursion_pending();
    if (std::error_code ignored; entry->is_regular_file(ignored))
      files.push_back(*entry);
  }
  std::ranges::sort(files);
  return files;
}

std::string server::digestModel(const Path &version) {
  if (Path compiled = findCompiledFile(version); !compiled.empty())
    return digest({}, {compiled});
  if (!fs::is_directory(version))
    return digest({version.extension()}, {version});
  std::vector<std::string> names;
  std::vector<Path> files;
  for (const Path &file : listFiles(version)) {
    // The folder may hold other things, even the cache or the saved state.
    std::string name = file.lexically_relative(version);
    if (name.starts_with("saved_model.pb") || name.starts_with("variables/") ||
        name.starts_with("assets/")) {
      names.push_back(name);
      files.push_back(file);
    }
  }
  return digest(names, files);
}

std::string server::takeStamp(const Path &version) {
  std::string stamp;
  // Files may come and go while they are listed.
  Status listing = attempt([&] {
    for (const Path &file : listFiles(version))
      stamp +=
          rt::join(file, fs::file_size(file), " ",
                   fs::last_write_time(file).time_since_epoch().count(), "\n");
  });
  return stamp + listing.message;
}
