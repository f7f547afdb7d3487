// The command line: TensorFlow Serving's flags, which have underscores, and
// dv's own, which have dashes.

#include "dv/Server/Options.h"

#include "Text.h"

#include <absl/strings/ascii.h>
#include <algorithm>
#include <arpa/inet.h>
#include <filesystem>
#include <iomanip>
#include <variant>

using namespace dv;
using namespace dv::server;

namespace {

constexpr int64_t kMaxPort = 65535, kMaxThreads = 1024, kMaxNumber = INT32_MAX;
/// Protobuf reads no larger message.
constexpr int64_t kMaxRequestMb = 2047;

struct Flag {
  std::string_view name;
  std::variant<bool Options::*, int64_t Options::*, std::string Options::*>
      field;
  std::string_view help;
  int64_t least = 0, most = kMaxNumber;
};

constexpr Flag kFlags[] = {
    {"model_name", &Options::modelName, "The name in requests"},
    {"model_base_path", &Options::modelBasePath,
     "A folder of numbered versions"},
    {"model_config_file", &Options::modelConfigFile,
     "Models, policies and labels"},
    {"model_config_file_poll_wait_seconds", &Options::configPollSeconds,
     "0 reads it once", -kMaxNumber},
    {"file_system_poll_wait_seconds", &Options::versionPollSeconds,
     "0 looks once", -kMaxNumber},
    {"allow_version_labels_for_unavailable_models",
     &Options::allowsLabelsForUnavailable, "Let a new label come first"},
    {"max_num_load_retries", &Options::maxLoadRetries, "After the first try"},
    {"load_retry_interval_micros", &Options::loadRetryMicros, "Between tries",
     -kMaxNumber, kMaxNumber * 1'000'000},
    {"saved_model_tags", &Options::tags, "The meta graph's tags"},
    {"enable_model_warmup", &Options::warmsUp, "Replay warmup files"},
    {"num_request_iterations_for_warmup", &Options::warmupIterations,
     "0 is once"},
    {"port", &Options::grpcPort, "For gRPC; 0 is none", 0, kMaxPort},
    {"grpc_socket_path", &Options::grpcSocketPath, "A Unix socket for gRPC"},
    {"grpc_channel_arguments", &Options::grpcChannelArguments, "K=V,K=V"},
    {"grpc_max_threads", &Options::grpcThreads, "0 is 4 for each processor", 0,
     kMaxThreads},
    {"enable_grpc_healthcheck_service", &Options::hasGrpcHealth,
     "Offer grpc.health.v1"},
    {"ssl_config_file", &Options::sslConfigFile, "TLS for gRPC"},
    {"use_alts_credentials", &Options::usesAlts, "Refused; use TLS"},
    {"rest_api_port", &Options::restPort, "0 is none; 8501 with MODEL", 0,
     kMaxPort},
    {"rest_api_num_threads", &Options::restThreads, "0 is 4 for each processor",
     0, kMaxThreads},
    {"rest_api_timeout_in_ms", &Options::restTimeoutMs, "0 is none",
     -kMaxNumber},
    {"rest_api_enable_cors_support", &Options::allowsCors,
     "Let any web page call"},
    {"enable_signature_method_name_check", &Options::checksMethodNames,
     "Check a signature's method"},
    {"enable_serialization_as_tensor_content", &Options::answersInTensorContent,
     "Answer gRPC in raw bytes"},
    {"enable_batching", &Options::batches, "Join requests"},
    {"batching_parameters_file", &Options::batchingFile, "Sizes and times"},
    {"enable_per_model_batching_parameters", &Options::batchesPerModel,
     "Read batching_params.pbtxt"},
    {"monitoring_config_file", &Options::monitoringConfigFile,
     "Offer Prometheus metrics"},
    {"tensorflow_intra_op_parallelism", &Options::kernelThreads, "As --threads",
     0, kMaxThreads},

    {"host", &Options::host, "The address to listen on"},
    {"allow-config-reload", &Options::allowsConfigReload,
     "Let gRPC clients name models"},
    {"max-request-mb", &Options::maxRequestMb, "A body, also once inflated", 1,
     kMaxRequestMb},
    {"max-buffered-mb", &Options::maxBufferedMb, "All bodies of a port", 1},
    {"max-connections", &Options::maxConnections, "For REST", 1},
    {"max-queued", &Options::maxQueued, "Requests that wait on a port"},
    {"client-timeout", &Options::clientTimeoutSeconds,
     "Seconds for a slow client", 1},
    {"drain-delay", &Options::drainDelaySeconds,
     "Seconds unready before closing"},
    {"drain-timeout", &Options::drainSeconds, "Seconds for the last requests"},
    {"cache-dir", &Options::cacheFolder, "For compiled models"},
    {"max-cache-mb", &Options::maxCacheMb, "The size of that cache"},
    {"max-shape-variants", &Options::maxShapeVariants,
     "Compiled on demand per version"},
    {"state-dir", &Options::stateFolder, "Keep state across restarts"},
    {"state-interval", &Options::stateSaveSeconds,
     "Seconds; 0 saves at the end"},
    {"threads", &Options::kernelThreads, "For kernels; 0 is one a processor", 0,
     kMaxThreads},
    {"device", &Options::device, "The GPU to run on"},
    {"max-memory", &Options::maxMemoryMb, "MB for a version's tensors"},
    {"timeout", &Options::loopTimeoutSeconds, "Seconds until a loop fails"}};

/// These tune TensorFlow, or a part of Serving that dv does not have.
constexpr std::string_view kIgnoredFlags[] = {
    "enable_profiler",
    "flush_filesystem_caches",
    "mixed_precision",
    "num_load_threads",
    "num_tflite_interpreters_per_pool",
    "num_tflite_pools",
    "num_unload_threads",
    "per_process_gpu_memory_fraction",
    "platform_config_file",
    "prefer_tflite_model",
    "remove_unused_fields_from_bundle_metagraph",
    "skip_initialize_tpu",
    "tensorflow_inter_op_parallelism",
    "tensorflow_session_config_file",
    "tensorflow_session_parallelism",
    "thread_pool_factory_config_file",
    "xla_cpu_compilation_enabled",
    "xla_gpu_compilation_enabled"};

} // namespace

static void setFlag(Options &options, const Flag &flag,
                    const std::optional<std::string> &value) {
  if (const auto *field = std::get_if<bool Options::*>(&flag.field)) {
    std::string word = absl::AsciiStrToLower(value.value_or("true"));
    if (word != "true" && word != "1" && word != "false" && word != "0")
      rt::fail("--", flag.name, " takes true or false");
    options.**field = word == "true" || word == "1";
    return;
  }
  if (!value)
    rt::fail("--", flag.name, " needs a value, as in --", flag.name, "=VALUE");
  if (const auto *field = std::get_if<std::string Options::*>(&flag.field)) {
    options.**field = *value;
    return;
  }
  std::optional<int64_t> number = parseInteger<int64_t>(*value);
  if (!number || *number < flag.least || *number > flag.most)
    rt::fail("--", flag.name, " takes a whole number from ", flag.least, " to ",
             flag.most);
  options.*std::get<int64_t Options::*>(flag.field) = *number;
}

static void applyFlag(Options &options, const std::string &word) {
  size_t equals = word.find('=');
  std::string name = word.substr(0, equals).substr(2);
  std::optional<std::string> value;
  if (equals != std::string::npos)
    value = word.substr(equals + 1);
  // The server needs these too, to find the signatures.
  if (name == "tags")
    name = "saved_model_tags";

  const Flag *flag = std::ranges::find(kFlags, name, &Flag::name);
  if (flag != std::end(kFlags))
    setFlag(options, *flag, value);
  else if (name == "platform_config_file")
    log("warning: --", name, " is not read; give its batching parameters with ",
        "--batching_parameters_file");
  else if (std::ranges::count(kIgnoredFlags, name) > 0)
    log("note: --", name, " has no effect in dv");
  else if (name.find('_') == std::string::npos)
    options.compileFlags.push_back(word);
  else if (options.model.empty())
    // Serving starts in spite of an unknown flag, and deployments may have one.
    log("warning: --", name, " is not a known flag, and is ignored");
  else
    rt::fail("--", name, " is not a flag of 'dv serve'");
}

/// The defaults for trying a model out.
static Options startWithModel(const std::string &model) {
  std::filesystem::path path = std::filesystem::weakly_canonical(
      std::filesystem::absolute(model).lexically_normal());
  if (path.filename().string().starts_with("saved_model.pb") ||
      !path.has_filename())
    path = path.parent_path();
  Options options;
  options.model = model;
  options.modelName =
      repairUtf8(std::filesystem::is_directory(path) ? path.filename().string()
                                                     : path.stem().string());
  options.host = "127.0.0.1";
  options.restPort = 8501;
  options.maxLoadRetries = 0;
  return options;
}

static void checkOptions(const Options &options) {
  bool hasServingsModels =
      !options.modelBasePath.empty() || !options.modelConfigFile.empty();
  if (options.model.empty() == !hasServingsModels)
    rt::fail("give either MODEL, or --model_base_path or --model_config_file");
  if (in6_addr address{};
      !options.host.empty() &&
      inet_pton(AF_INET, options.host.c_str(), &address) != 1 &&
      inet_pton(AF_INET6, options.host.c_str(), &address) != 1)
    rt::fail("--host takes an IP address, such as 127.0.0.1, 0.0.0.0 or ::");
  if (!isUtf8(options.modelName))
    rt::fail("--model_name must be UTF-8");
  if (options.grpcPort == 0 && options.restPort == 0 &&
      options.grpcSocketPath.empty())
    rt::fail("give --port, --rest_api_port or --grpc_socket_path");
  if (options.grpcPort != 0 && options.grpcPort == options.restPort)
    rt::fail("--port and --rest_api_port must differ");
  if (!options.batchingFile.empty() && !options.batches)
    rt::fail("--batching_parameters_file needs --enable_batching");
  // To ignore it would leave the port open to all.
  if (options.usesAlts)
    rt::fail("dv does not have ALTS; use --ssl_config_file");
  if (options.maxBufferedMb < options.maxRequestMb)
    rt::fail("--max-buffered-mb cannot be below --max-request-mb");
}

Options server::parseOptions(std::span<const std::string> words) {
  Options options;
  options.modelName = "default";
  for (const std::string &word : words) {
    if (word.starts_with("--"))
      continue;
    if (word.empty() || word.starts_with('-') || !options.model.empty())
      rt::fail("unexpected '", word, "'; write each flag as --NAME=VALUE");
    options = startWithModel(word);
  }
  for (const std::string &word : words)
    if (word.starts_with("--"))
      applyFlag(options, word);
  checkOptions(options);
  return options;
}

static std::string describeValue(const Flag &flag) {
  static const Options defaults;
  if (const auto *field = std::get_if<int64_t Options::*>(&flag.field))
    return rt::join("=", defaults.**field);
  if (const auto *field = std::get_if<bool Options::*>(&flag.field))
    return defaults.**field ? "=true" : "";
  return "=TEXT";
}

std::string server::describeFlags() {
  std::ostringstream text;
  text << "Answer over HTTP and gRPC, as TensorFlow Serving does.\n\n"
       << "Usage: dv serve MODEL [OPTIONS]\n"
       << "       dv serve --model_base_path=DIR [OPTIONS]\n"
       << "       dv serve --model_config_file=FILE [OPTIONS]\n\n"
       << "MODEL is a SavedModel, a .dvm file or a folder of numbered "
          "versions. With it\n"
       << "the server listens on loopback, and otherwise on every address. The "
          "flags of\n"
       << "'dv compile', such as --target, apply too.\n\n"
       << "Options, with their defaults:\n";
  for (const Flag &flag : kFlags)
    text << "  --" << std::left << std::setw(44)
         << std::string(flag.name) + describeValue(flag) << flag.help << '\n';
  text << "\nExamples:\n"
       << "  dv serve my_model\n"
       << "  dv serve --model_name=m --model_base_path=/models/m "
          "--rest_api_port=8501\n";
  return text.str();
}
