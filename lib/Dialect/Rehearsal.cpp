// Tries work in a child process, where a fault harms nothing.

#include "dv/Dialect/Rehearsal.h"

#include "llvm/ADT/SmallString.h"
#include "llvm/Support/Errno.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/raw_ostream.h"

#include <array>
#include <csignal>
#include <fcntl.h>
#include <fstream>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

/// Ends a whole report, which a child that dies does not write.
static constexpr llvm::StringLiteral kEndOfReport = "\n";

/// Lets this process grow only by what reading `inputBytes` can need.
static void limitMemory(size_t inputBytes) {
  // An op of seven bytes in a file takes about two hundred in memory.
  constexpr size_t kBaseBytes = 256 << 20, kBytesPerInputByte = 64;
  size_t pages = 0;
  rlimit limit{};
  if (!(std::ifstream("/proc/self/statm") >> pages) ||
      getrlimit(RLIMIT_AS, &limit) != 0)
    return;
  size_t allowed =
      pages * getpagesize() + kBaseBytes + kBytesPerInputByte * inputBytes;
  limit.rlim_cur = std::min<rlim_t>(limit.rlim_cur, allowed);
  setrlimit(RLIMIT_AS, &limit);
}

[[noreturn]] static void runChild(llvm::function_ref<std::string()> work,
                                  int report, size_t inputBytes,
                                  unsigned mostSeconds) noexcept {
  // The host's handlers would take the fault for their own.
  for (int number :
       {SIGABRT, SIGALRM, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGTRAP})
    (void)std::signal(number, SIG_DFL);
  close(STDERR_FILENO);
  limitMemory(inputBytes);
  alarm(mostSeconds);
  llvm::raw_fd_ostream(report, /*shouldClose=*/true) << work() << kEndOfReport;
  _exit(0);
}

std::string dv::rehearse(llvm::function_ref<std::string()> work,
                         size_t inputBytes, unsigned mostSeconds) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0)
    return llvm::sys::StrError();
  pid_t child = fork();
  if (child == 0)
    runChild(work, ends[1], inputBytes, mostSeconds);
  close(ends[1]);
  llvm::SmallString<128> report;
  llvm::consumeError(llvm::sys::fs::readNativeFileToEOF(ends[0], report));
  close(ends[0]);
  if (child < 0)
    return "no process could be started to check it";
  llvm::sys::RetryAfterSignal(-1, waitpid, child, nullptr, 0);
  llvm::StringRef problem = report;
  return problem.consume_back(kEndOfReport) ? problem.str()
                                            : "its structure is broken";
}
