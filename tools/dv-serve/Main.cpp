// dv-serve: the program behind `dv serve`.

#include "dv/Runtime/Error.h"
#include "dv/Server/Server.h"
#include "dv/Simulator/Simulator.h"

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <iostream>
#include <sys/resource.h>
#include <thread>

using namespace dv;

static constexpr int kWrongCall = 2;
/// What TensorFlow Serving exits with, whatever went wrong.
static constexpr int kFailed = 255;

/// The first SIGTERM or SIGINT drains the server, and a second ends it at once.
/// Later threads inherit the mask, so this must come before them.
static std::stop_token watchSignals() {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  sigset_t endings;
  sigemptyset(&endings);
  sigaddset(&endings, SIGTERM);
  sigaddset(&endings, SIGINT);
  pthread_sigmask(SIG_BLOCK, &endings, nullptr);
  std::stop_source stop;
  std::thread([endings, stop] {
    int signal = 0;
    sigwait(&endings, &signal);
    stop.request_stop();
    sigwait(&endings, &signal);
    std::_Exit(kFailed);
  }).detach();
  return stop.get_token();
}

/// The usual soft limit of 1,024 files is below --max-connections and the rest.
static void allowManyFiles() {
  rlimit files{};
  if (getrlimit(RLIMIT_NOFILE, &files) != 0)
    return;
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
}

int main(int argc, char **argv) {
  std::vector<std::string> words(argv + 1, argv + argc);
  auto has = [&](const char *word) {
    return std::ranges::find(words, word) != words.end();
  };
  if (has("--help") || has("-h")) {
    std::cout << server::describeFlags();
    return 0;
  }
  if (has("--version")) {
    std::cout << "dv-serve " DV_VERSION "\ndv " DV_VERSION "\n";
    return 0;
  }

  int statusOnFailure = kWrongCall;
  try {
    server::Options options = server::parseOptions(words);
    statusOnFailure = kFailed;
    options.compiler =
        std::filesystem::read_symlink("/proc/self/exe").replace_filename("dv");
    rt::cuda::enableSimulator();
    allowManyFiles();
    server::serve(options, watchSignals());
    return 0;
  } catch (const std::exception &error) {
    std::cerr << "dv: error: " << error.what()
              << (statusOnFailure == kWrongCall ? " (see --help)\n" : "\n");
    return statusOnFailure;
  }
}
