// Runs another program to its end.

#ifndef DV_LIB_SERVER_MODELS_PROCESS_H
#define DV_LIB_SERVER_MODELS_PROCESS_H

#include <stop_token>
#include <string>
#include <vector>

namespace dv::server {

struct Finished {
  /// The exit status counts only if no signal ended the program.
  int status = 0, signal = 0;
  /// The start of its stdout and stderr.
  std::string printed;
};

/// No shell reads the words. A cancellation, or an hour, kills the program and
/// fails.
Finished runProcess(std::vector<std::string> command,
                    const std::stop_token &cancellation);

} // namespace dv::server

#endif // DV_LIB_SERVER_MODELS_PROCESS_H
