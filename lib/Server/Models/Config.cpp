// TensorFlow Serving's configuration files, read and checked.

#include "Models/Config.h"

#include "Status.h"
#include "Text.h"
#include "config.pb.h"

#include <algorithm>
#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/text_format.h>

using namespace dv;
using namespace dv::server;
namespace fs = std::filesystem;
namespace api = tensorflow::serving;

static void readText(const Path &file, google::protobuf::Message &message) {
  struct FirstError : google::protobuf::io::ErrorCollector {
    void AddError(int line, int, const std::string &cause) override {
      if (text.empty())
        text = rt::join("line ", line + 1, ": ", cause);
    }
    std::string text;
  } error;
  google::protobuf::TextFormat::Parser parser;
  parser.RecordErrorsTo(&error);
  parser.SetRecursionLimit(100);
  if (!parser.ParseFromString(readFile(file), &message))
    rt::fail("cannot read '", file.string(), "': ", error.text);
}

std::map<int64_t, Path> ModelSettings::chooseVersions() const {
  if (isSingleModel)
    return {{1, basePath}};
  std::map<int64_t, Path> versions = listVersions(basePath);
  if (namedVersions) {
    std::erase_if(versions, [&](const auto &version) {
      return !namedVersions->contains(version.first);
    });
    return versions;
  }
  while (versions.size() > latestCount)
    versions.erase(versions.begin());
  return versions;
}

static void checkLocal(const std::string &path) {
  if (path.find("://") != std::string::npos)
    rt::fail("'", path,
             "' is a URI, and dv reads only local folders; mount it");
}

static ModelSettings readModel(const api::ModelConfig &config) {
  if (config.name().empty() || !isUtf8(config.name()))
    rt::fail("each model needs a name in UTF-8");
  auto require = [&](bool holds, const char *complaint) {
    if (!holds)
      rt::fail("the model '", config.name(), "' ", complaint);
  };
  checkLocal(config.base_path());
  require(config.base_path().starts_with('/'), "needs an absolute base_path");
  bool hasType =
      config.model_type() != api::ModelConfig::MODEL_TYPE_UNSPECIFIED;
  require(hasType == config.model_platform().empty(),
          "needs either model_platform or model_type");
  require(config.model_type() == api::ModelConfig::TENSORFLOW ||
              config.model_platform() == "tensorflow",
          "must have the platform 'tensorflow'");
  require(!config.has_logging_config(),
          "has a logging_config, but dv does not log requests");

  ModelSettings model{config.name(), config.base_path()};
  const api::VersionPolicy &policy = config.model_version_policy();
  if (policy.has_all())
    model.latestCount = SIZE_MAX;
  else if (policy.has_specific())
    model.namedVersions.emplace(policy.specific().versions().begin(),
                                policy.specific().versions().end());
  else
    model.latestCount = std::max(policy.latest().num_versions(), 1U);
  for (const auto &[label, version] : config.version_labels())
    model.labels[label] = version;
  return model;
}

std::vector<ModelSettings>
server::readModels(const api::ModelServerConfig &config) {
  // An empty file is more likely half written than meant to unload all.
  if (!config.has_model_config_list())
    rt::fail("the configuration needs a model_config_list");
  std::vector<ModelSettings> models;
  std::set<std::string> names;
  for (const api::ModelConfig &model : config.model_config_list().config()) {
    if (!names.insert(model.name()).second)
      rt::fail("the model '", model.name(), "' is listed twice");
    models.push_back(readModel(model));
  }
  return models;
}

std::vector<ModelSettings> server::readModels(const Options &options) {
  if (!options.modelConfigFile.empty()) {
    api::ModelServerConfig config;
    readText(options.modelConfigFile, config);
    return readModels(config);
  }
  if (options.modelName.empty())
    rt::fail("give the model a name with --model_name");
  if (options.model.empty()) {
    checkLocal(options.modelBasePath);
    return {{options.modelName, fs::absolute(options.modelBasePath)}};
  }
  Path path = fs::absolute(options.model);
  if (!fs::exists(path))
    refuse(Code::NotFound, "there is no '", options.model, "'");
  if (path.filename().string().starts_with("saved_model.pb"))
    path = path.parent_path();
  bool hasVersions = fs::is_directory(path) && findCompiledFile(path).empty() &&
                     findSavedModelFile(path).empty() &&
                     !listVersions(path).empty();
  return {{options.modelName, path, !hasVersions}};
}

BatchSettings server::readBatchSettings(const Path &file) {
  api::BatchingParameters given;
  readText(file, given);
  auto take = [&](const google::protobuf::Int64Value &number, int64_t least,
                  int64_t most, const char *name) {
    if (number.value() < least || number.value() > most)
      rt::fail("in '", file.string(), "', ", name, " must be from ", least,
               " to ", most);
    return number.value();
  };
  BatchSettings settings{.poolName = "batch_threads"};
  if (given.has_max_batch_size())
    settings.maxRows =
        take(given.max_batch_size(), 1, INT32_MAX, "max_batch_size");
  if (given.enable_large_batch_splitting().value() &&
      given.has_max_execution_batch_size())
    settings.maxRows = take(given.max_execution_batch_size(), 1, INT32_MAX,
                            "max_execution_batch_size");
  if (given.has_max_enqueued_batches())
    settings.maxQueuedBatches = take(given.max_enqueued_batches(), 1, INT32_MAX,
                                     "max_enqueued_batches");
  if (given.has_num_batch_threads())
    settings.threads =
        take(given.num_batch_threads(), 1, 1024, "num_batch_threads");
  settings.timeout = std::chrono::microseconds(
      take(given.batch_timeout_micros(), 0, INT32_MAX, "batch_timeout_micros"));
  if (given.has_thread_pool_name())
    settings.poolName = repairUtf8(given.thread_pool_name().value());
  if (given.allowed_batch_sizes_size() > 0)
    log("note: allowed_batch_sizes has no effect, since compiled code takes a ",
        "batch of any size");
  if (given.pad_variable_length_inputs())
    log("note: pad_variable_length_inputs has no effect; requests are joined ",
        "only if their other extents agree, since padding changes answers");
  return settings;
}

std::string server::readMetricsPath(const Options &options) {
  constexpr const char *kUsualPath = "/monitoring/prometheus/metrics";
  if (options.monitoringConfigFile.empty())
    return options.model.empty() ? "" : kUsualPath;
  api::MonitoringConfig config;
  readText(options.monitoringConfigFile, config);
  if (!config.prometheus_config().enable())
    return "";
  const std::string &path = config.prometheus_config().path();
  return path.empty() ? kUsualPath : path;
}

TlsSettings server::readTlsSettings(const Path &file) {
  api::SSLConfig config;
  readText(file, config);
  if (config.server_key().empty() || config.server_cert().empty())
    rt::fail("'", file.string(), "' needs a server_key and a server_cert");
  return {config.server_key(), config.server_cert(), config.custom_ca(),
          config.client_verify()};
}
