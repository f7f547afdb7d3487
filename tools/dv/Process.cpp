// Settings of the process that a library must leave alone.

#include "Process.h"

#include "Options.h"

#include <csignal>
#include <filesystem>
#include <link.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

using namespace mlir;

[[noreturn]] static void exitOutOfMemory() {
  std::fputs("dv: error: out of memory\n", stderr);
  std::_Exit(dv::tool::kFailed);
}

void dv::tool::turnFaultsIntoErrors() {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  std::set_new_handler(exitOutOfMemory);
  llvm::install_bad_alloc_error_handler(
      [](void *, const char *, bool) { exitOutOfMemory(); });
}

void dv::tool::becomeServerIfAsked(int argc, char **argv) {
  std::vector<const char *> words(argv, argv + argc);
  if (argc > 2 && StringRef(words[1]) == "help" &&
      StringRef(words[2]) == "serve")
    words = {words[0], "serve", "--help"};
  if (argc < 2 || StringRef(words[1]) != "serve")
    return;
  std::error_code ignored;
  std::string server = std::filesystem::read_symlink("/proc/self/exe", ignored)
                           .replace_filename("dv-serve");
  words.erase(words.begin());
  words[0] = server.c_str();
  words.push_back(nullptr);
  execv(server.c_str(), const_cast<char **>(words.data()));
  std::fprintf(stderr,
               "dv: error: cannot run '%s': %s. The server is a program of its "
               "own; in dv's source folder, 'scripts/dv serve' builds it\n",
               server.c_str(), std::strerror(errno));
  std::exit(kFailed);
}

void dv::tool::releaseCompilerPages() {
  auto release = [](dl_phdr_info *library, size_t, void *) {
    StringRef name = library->dlpi_name;
    for (const auto &segment :
         ArrayRef(library->dlpi_phdr, library->dlpi_phnum))
      if ((name.contains("libLLVM") || name.contains("libMLIR")) &&
          segment.p_type == PT_LOAD && !(segment.p_flags & PF_W)) {
        uintptr_t page = getauxval(AT_PAGESZ),
                  start = library->dlpi_addr + segment.p_vaddr,
                  first = llvm::alignTo(start, page),
                  end = llvm::alignDown(start + segment.p_memsz, page);
        if (first < end)
          madvise(std::bit_cast<void *>(first), end - first, MADV_DONTNEED);
      }
    return 0;
  };
  dl_iterate_phdr(release, nullptr);
}
