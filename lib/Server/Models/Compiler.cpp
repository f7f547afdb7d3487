// Compiles models in a child process, and keeps the results by content.

#include "Models/Compiler.h"

#include "Models/Process.h"
#include "Status.h"
#include "Text.h"

#include <absl/strings/str_join.h>
#include <algorithm>
#include <cstring>
#include <fstream>
#include <sys/stat.h>
#include <unistd.h>

using namespace dv;
using namespace dv::server;
namespace fs = std::filesystem;

namespace {

/// A file that is mapped stays readable after its folder is gone.
struct ScratchFolder {
  explicit ScratchFolder(const Path &cache) {
    Path parent = cache.empty() ? fs::temp_directory_path() : cache;
    std::string name = parent / "dv-compiling-XXXXXX";
    if (!mkdtemp(name.data()))
      refuse(Code::Internal, "cannot write in '", parent.string(),
             "': ", std::strerror(errno));
    path = name;
  }
  ScratchFolder(const ScratchFolder &) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    fs::remove_all(path, ignored);
  }

  Path path;
};

} // namespace

static Path chooseCache(const Options &options) {
  if (!options.cacheFolder.empty())
    return fs::absolute(options.cacheFolder);
  if (const char *folder = std::getenv("XDG_CACHE_HOME"); folder && *folder)
    return Path(folder) / "dv/serve";
  if (const char *home = std::getenv("HOME"); home && *home)
    return Path(home) / ".cache/dv/serve";
  return {};
}

/// The cache holds code, so not everyone may write there.
static bool prepareCache(const Path &folder) {
  std::error_code ignored;
  fs::create_directories(folder.parent_path(), ignored);
  mkdir(folder.c_str(), S_IRWXU);
  struct stat status{};
  return stat(folder.c_str(), &status) == 0 && S_ISDIR(status.st_mode) &&
         !(status.st_mode & S_IWOTH) && access(folder.c_str(), W_OK) == 0;
}

Compiler::Compiler(const Options &options)
    : options(options), flags(options.compileFlags),
      cache(chooseCache(options)) {
  if (!options.tags.empty())
    flags.push_back("--tags=" + options.tags);
  if (prepareCache(cache))
    return;
  log("warning: compiled models are not kept, since '", cache.string(),
      "' is not writable, or is so to everyone; see --cache-dir");
  cache.clear();
}

/// By default the code is for this processor, and machines may share a cache.
static std::string getProcessorFeatures() {
  std::ifstream info("/proc/cpuinfo");
  for (std::string line; std::getline(info, line);)
    if (line.starts_with("flags") || line.starts_with("Features"))
      return line;
  return "";
}

std::string Compiler::makeKey(const Source &source) const {
  constexpr std::string_view kCalibrate = "--calibrate=";
  if (!fs::exists(options.compiler))
    refuse(Code::FailedPrecondition, "there is no compiler at '",
           options.compiler, "', so only .dvm files can be served");
  std::vector<std::string> words = flags;
  words.push_back(source.digest);
  words.push_back(getProcessorFeatures());
  std::vector<Path> files = {options.compiler};
  for (const std::string &flag : flags)
    if (flag.starts_with(kCalibrate))
      files.emplace_back(flag.substr(kCalibrate.size()));
  return digest(words, files);
}

static void checkUnchanged(const Source &source) {
  if (digestModel(source.path) != source.digest)
    refuse(Code::FailedPrecondition, "the files in '", source.path.string(),
           "' have changed since the version began to load");
}

/// Each line that the child printed, without its "dv: ".
static std::vector<std::string> splitMessages(const std::string &printed) {
  std::vector<std::string> messages;
  std::istringstream lines(printed);
  for (std::string line; std::getline(lines, line);)
    messages.push_back(line.starts_with("dv: ") ? line.substr(4) : line);
  return messages;
}

std::string Compiler::run(const Source &source, const std::string &flag,
                          const Path &output) const {
  std::vector<std::string> command = {
      options.compiler, "compile", source.path, "-o", output, flag};
  command.insert(command.end(), flags.begin(), flags.end());
  Finished child = runProcess(command, cancellation.get_token());
  // Or else another model's code would answer, or be kept, under this digest.
  checkUnchanged(source);
  if (child.signal != 0)
    refuse(Code::Internal, "the compiler ended on signal ", child.signal);
  if (child.status == 0)
    return child.printed;

  // Remarks come first, and would push the cause out of a short message.
  constexpr std::string_view kError = "dv: error: ";
  size_t start = child.printed.find(kError);
  start = start == std::string::npos ? 0 : start + kError.size();
  rt::fail(absl::StrJoin(splitMessages(child.printed.substr(start)), "; "));
}

void Compiler::trimCache(const Path &kept) const {
  constexpr size_t kKeyLength = 64;
  std::vector<std::pair<fs::file_time_type, Path>> files;
  for (const Path &file : fs::directory_iterator(cache))
    if (file.extension() == ".dvm" && file.stem().native().size() == kKeyLength)
      files.emplace_back(fs::last_write_time(file), file);
  std::ranges::sort(files, std::greater());
  uintmax_t bytes = 0;
  for (const auto &[time, file] : files) {
    bytes += fs::file_size(file);
    if (std::cmp_greater(bytes, options.maxCacheMb << 20) && file != kept)
      fs::remove(file);
  }
}

rt::Program Compiler::compile(const Source &source) {
  Path kept = cache / (makeKey(source) + ".dvm");
  rt::Program program;
  // A file that is missing or damaged is compiled again.
  if (!cache.empty() &&
      attempt([&] { program = rt::readProgram(kept); }).isOk()) {
    std::error_code ignored;
    fs::last_write_time(kept, fs::file_time_type::clock::now(), ignored);
    return program;
  }
  log("compiling '", source.path.string(), "'");
  ScratchFolder scratch(cache);
  Path output = scratch.path / "model.dvm";
  for (const std::string &line :
       splitMessages(run(source, "--partial", output)))
    logLine(line);
  program = rt::readProgram(output);
  if (cache.empty())
    return program;
  Status keeping = attempt([&] {
    fs::rename(output, kept);
    trimCache(kept);
  });
  if (!keeping.isOk())
    log("warning: cannot update the cache: ", keeping.message);
  return program;
}

rt::Program Compiler::compileForRanks(const Source &source,
                                      const std::string &entry,
                                      const rt::Shape &ranks) {
  std::string wanted = entry + "=" + absl::StrJoin(ranks, ",");
  log("compiling '", source.path.string(), "' for the ranks ", wanted);
  ScratchFolder scratch(cache);
  run(source, "--ranks=" + wanted, scratch.path / "model.dvm");
  return rt::readProgram(scratch.path / "model.dvm");
}
