// The server's settings, and the command line that gives them.

#ifndef DV_SERVER_OPTIONS_H
#define DV_SERVER_OPTIONS_H

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace dv::server {

/// `describeFlags` explains each. A count of 0 threads is chosen by the number
/// of processors.
struct Options {
  /// The MODEL of `dv serve MODEL`; empty if Serving's flags name the models.
  std::string model;
  std::string modelName, modelBasePath, modelConfigFile;
  int64_t configPollSeconds = 0, versionPollSeconds = 1;
  int64_t maxLoadRetries = 5, loadRetryMicros = 60'000'000;
  bool allowsLabelsForUnavailable = false, allowsConfigReload = false;
  bool warmsUp = true;
  int64_t warmupIterations = 0;

  /// Empty is every address.
  std::string host;
  int64_t grpcPort = 8500, restPort = 0;
  std::string grpcSocketPath, grpcChannelArguments, sslConfigFile;
  bool hasGrpcHealth = false, usesAlts = false, allowsCors = false;
  int64_t grpcThreads = 0, restThreads = 0, restTimeoutMs = 30'000;
  bool checksMethodNames = false, answersInTensorContent = false;
  std::string monitoringConfigFile;

  bool batches = false, batchesPerModel = false;
  std::string batchingFile;

  int64_t maxRequestMb = 100, maxBufferedMb = 1024, maxConnections = 1024;
  int64_t maxQueued = 1024, clientTimeoutSeconds = 75;
  int64_t drainDelaySeconds = 0, drainSeconds = 25;

  /// The `dv` program, and what to pass to its `compile` command.
  std::string compiler;
  std::vector<std::string> compileFlags;
  std::string tags;
  std::string cacheFolder;
  int64_t maxCacheMb = 10'000, maxShapeVariants = 8;

  std::string stateFolder;
  int64_t stateSaveSeconds = 60;

  int64_t kernelThreads = 0, device = 0, maxMemoryMb = 0;
  int64_t loopTimeoutSeconds = 600;
};

/// Throws rt::Error at a wrong call. Flags that have no effect get a note on
/// stderr.
Options parseOptions(std::span<const std::string> words);

/// The text of `dv serve --help`.
std::string describeFlags();

} // namespace dv::server

#endif // DV_SERVER_OPTIONS_H
