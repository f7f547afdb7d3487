// Tries work in a child process, where a fault harms nothing.

#include "dv/Dialect/Rehearsal.h"

#include "llvm/ADT/SmallString.h"
#include "llvm/Support/Errno.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/raw_ostream.h"

#include <array>
#include <csignal>
#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

/// Ends a whole report, which a child that dies does not write.
static constexpr llvm::StringLiteral kEndOfReport = "\n";

[[noreturn]] static void runChild(llvm::function_ref<std::string()> work,
                                  int report, unsigned mostSeconds) noexcept {
  // The host's handlers would take the fault for their own.
  for (int number :
       {SIGABRT, SIGALRM, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGTRAP})
    (void)std::signal(number, SIG_DFL);
  close(STDERR_FILENO);
  alarm(mostSeconds);
  llvm::raw_fd_ostream(report, /*shouldClose=*/true) << work() << kEndOfReport;
  _exit(0);
}

std::string dv::rehearse(llvm::function_ref<std::string()> work,
                         unsigned mostSeconds) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0)
    return llvm::sys::StrError();
  pid_t child = fork();
  if (child == 0)
    runChild(work, ends[1], mostSeconds);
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
