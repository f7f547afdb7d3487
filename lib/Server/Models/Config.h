// TensorFlow Serving's configuration files, read and checked.

#ifndef DV_LIB_SERVER_MODELS_CONFIG_H
#define DV_LIB_SERVER_MODELS_CONFIG_H

#include "Models/Files.h"
#include "dv/Server/Options.h"

#include <chrono>
#include <optional>
#include <set>

namespace tensorflow::serving {
class ModelServerConfig;
} // namespace tensorflow::serving

namespace dv::server {

struct ModelSettings {
  /// The versions that the policy asks for. Fails if there is no base path.
  std::map<int64_t, Path> chooseVersions() const;
  bool operator==(const ModelSettings &) const = default;

  std::string name;
  Path basePath;
  /// The path is itself a model, which is served as version 1.
  bool isSingleModel = false;
  /// How many of the highest versions to serve, unless some are named.
  size_t latestCount = 1;
  std::optional<std::set<int64_t>> namedVersions;
  std::map<std::string, int64_t> labels;
};

std::vector<ModelSettings>
readModels(const tensorflow::serving::ModelServerConfig &config);
/// Those that the flags give, directly or through a file.
std::vector<ModelSettings> readModels(const Options &options);

struct BatchSettings {
  int64_t maxRows = 1000, maxQueuedBatches = 10;
  std::chrono::microseconds timeout{0};
  /// 0 is one for each processor.
  int64_t threads = 0;
  std::string poolName = "model_server_batch_threads";
};

BatchSettings readBatchSettings(const Path &file);

/// Where the metrics are offered; empty if they are not.
std::string readMetricsPath(const Options &options);

/// The texts are PEM.
struct TlsSettings {
  std::string key, certificate, authority;
  bool verifiesClients = false;
};

TlsSettings readTlsSettings(const Path &file);

} // namespace dv::server

#endif // DV_LIB_SERVER_MODELS_CONFIG_H
