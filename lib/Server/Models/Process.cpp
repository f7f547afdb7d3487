// Runs another program to its end. It uses posix_spawn, since a fork would make
// the runtime copy every loaded model.

#include "Models/Process.h"

#include "Status.h"

#include <chrono>
#include <csignal>
#include <cstring>
#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

using namespace dv::server;

/// Gives an error number. The child gets none of the server's sockets, and none
/// of its blocked signals.
static int spawn(pid_t &child, char *const *arguments, int output) {
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, output, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&files, output, STDERR_FILENO);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY,
                                   0);
  posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  int error = posix_spawn(&child, arguments[0], &files, &attributes, arguments,
                          environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  return error;
}

/// Fills `printed` up to its capacity. Returns whether the pipe was closed.
static bool readUntilClosed(int pipe, std::string &printed,
                            const std::stop_token &cancellation) {
  constexpr int kPollMillis = 100;
  auto deadline = std::chrono::steady_clock::now() + std::chrono::hours(1);
  while (!cancellation.stop_requested() &&
         std::chrono::steady_clock::now() < deadline) {
    pollfd readable{pipe, POLLIN};
    if (poll(&readable, 1, kPollMillis) <= 0)
      continue;
    char piece[4096];
    ssize_t count = read(pipe, piece, sizeof piece);
    if (count == 0)
      return true;
    if (count > 0 && printed.size() + count <= printed.capacity())
      printed.append(piece, count);
  }
  return false;
}

Finished dv::server::runProcess(std::vector<std::string> command,
                                const std::stop_token &cancellation) {
  // Nothing is allocated while the child runs, so nothing can throw past it.
  Finished finished;
  finished.printed.reserve(1 << 20);
  std::vector<char *> arguments(command.size() + 1);
  for (size_t i = 0; i < command.size(); ++i)
    arguments[i] = command[i].data();

  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0)
    refuse(Code::Internal, "cannot make a pipe: ", std::strerror(errno));
  pid_t child = 0;
  int error = spawn(child, arguments.data(), ends[1]);
  close(ends[1]);
  bool hasEnded =
      error == 0 && readUntilClosed(ends[0], finished.printed, cancellation);
  close(ends[0]);
  if (error != 0)
    refuse(Code::Internal, "cannot run '", command[0],
           "': ", std::strerror(error));

  if (!hasEnded)
    kill(child, SIGKILL);
  int ending = 0;
  if (TEMP_FAILURE_RETRY(waitpid(child, &ending, 0)) < 0)
    refuse(Code::Internal, "cannot wait for '", command[0],
           "': ", std::strerror(errno));
  if (cancellation.stop_requested())
    refuse(Code::Unavailable, "the server is stopping");
  if (!hasEnded)
    refuse(Code::DeadlineExceeded, "'", command[0], "' ran for over an hour");
  if (WIFSIGNALED(ending))
    finished.signal = WTERMSIG(ending);
  else
    finished.status = WEXITSTATUS(ending);
  return finished;
}
