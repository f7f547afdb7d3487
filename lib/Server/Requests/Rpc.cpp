// The methods of PredictionService and ModelService, on serialized messages.

#include "Requests/Rpc.h"

#include "Models/TensorProtos.h"
#include "Requests/Examples.h"

using namespace dv;
using namespace dv::server;

template <typename Message>
static Message parseMessage(const std::string &bytes) {
  Message message;
  if (!message.ParseFromString(bytes))
    rt::fail("the request is damaged, or is for another method");
  return message;
}

static void sendMessage(Exchange &exchange,
                        const google::protobuf::Message &message) {
  std::string bytes;
  if (!message.SerializeToString(&bytes))
    refuse(Code::ResourceExhausted, "the answer is too large for gRPC");
  exchange.succeed(std::move(bytes));
}

static ModelSpec toSpec(const api::ModelSpec &given) {
  ModelSpec spec{given.name()};
  if (given.has_version())
    spec.version = given.version().value();
  if (given.has_version_label())
    spec.label = given.version_label();
  return spec;
}

static Version &openFor(Exchange &exchange, const char *call,
                        const api::ModelSpec &given) {
  exchange.identify(call, given.name());
  return exchange.open(toSpec(given));
}

api::ModelSpec server::describeVersion(const Version &version,
                                       const std::string &signature) {
  api::ModelSpec spec;
  spec.set_name(version.getModel());
  spec.mutable_version()->set_value(version.getNumber());
  spec.set_signature_name(signature);
  return spec;
}

static void predictRpc(Exchange &exchange, const std::string &bytes) {
  auto request = parseMessage<api::PredictRequest>(bytes);
  const Signature &signature =
      openFor(exchange, "Predict", request.model_spec())
          .getSignatures()
          .find(request.model_spec().signature_name(),
                Code::FailedPrecondition);
  checkMethod(signature, kPredictMethod, exchange.services.options);
  std::set<std::string> filter;
  for (const std::string &name : request.output_filter()) {
    signature.findOutput(name);
    if (!filter.insert(name).second)
      rt::fail("the output '", name, "' is asked for twice");
  }
  std::vector<rt::Tensor> inputs(signature.inputs.size());
  size_t allowance = exchange.services.getMaxRequestBytes();
  for (const auto &[name, proto] : request.inputs()) {
    rt::Tensor &input = inputs[signature.findInput(name)];
    blameInput(name, [&] { input = decodeTensor(proto, allowance); });
  }
  signature.completeInputs(inputs);

  auto answer = [&signature, filter](Exchange &own, const Outputs &outputs) {
    api::PredictResponse response;
    *response.mutable_model_spec() =
        describeVersion(own.getVersion(), signature.name);
    for (const auto &[name, tensor] : outputs)
      if (filter.empty() || filter.contains(name))
        encodeTensor(tensor, own.services.options.answersInTensorContent,
                     (*response.mutable_outputs())[name]);
    sendMessage(own, response);
  };
  exchange.run("Predict", signature, std::move(inputs), answer);
}

/// Classify or regress. `toResult` makes the response's result.
template <typename Response, typename ToResult>
static void runExampleRpc(Exchange &exchange, const std::string &bytes,
                          const char *call, std::string_view method,
                          ToResult toResult) {
  auto request = parseMessage<api::ExampleRequest>(bytes);
  const Signature &signature = openFor(exchange, call, request.model_spec())
                                   .getSignatures()
                                   .find(request.model_spec().signature_name());
  checkMethod(signature, method, exchange.services.options);
  rt::Tensor examples =
      joinExamples(request.input(), exchange.services.getMaxRequestBytes());
  exchange.run(call, signature, {examples},
               [&signature, toResult, count = examples.size()](
                   Exchange &own, const Outputs &outputs) {
                 Response response;
                 *response.mutable_model_spec() =
                     describeVersion(own.getVersion(), signature.name);
                 *response.mutable_result() = toResult(outputs, count);
                 sendMessage(own, response);
               });
}

namespace {

/// The tasks of a MultiInference, which run one after another.
struct TaskList {
  std::vector<std::pair<const Signature *, bool>> signaturesAndClassifies;
  rt::Tensor examples;
  api::MultiInferenceResponse response;
};

} // namespace

static void runNextTask(Exchange &exchange,
                        const std::shared_ptr<TaskList> &tasks) {
  size_t next = tasks->response.results_size();
  if (next == tasks->signaturesAndClassifies.size())
    return sendMessage(exchange, tasks->response);
  auto [signature, classifies] = tasks->signaturesAndClassifies[next];
  auto record = [=](Exchange &own, const Outputs &outputs) {
    auto &result = *tasks->response.add_results();
    *result.mutable_model_spec() =
        describeVersion(own.getVersion(), signature->name);
    int64_t count = tasks->examples.size();
    if (classifies)
      *result.mutable_classification_result() =
          toClassification(outputs, count);
    else
      *result.mutable_regression_result() = toRegression(outputs, count);
    runNextTask(own, tasks);
  };
  exchange.run("MultiInference", *signature, {tasks->examples}, record);
}

static void runTasksRpc(Exchange &exchange, const std::string &bytes) {
  auto request = parseMessage<api::MultiInferenceRequest>(bytes);
  if (request.tasks().empty())
    rt::fail("the request has no tasks");
  const api::ModelSpec &first = request.tasks(0).model_spec();
  Version &version = openFor(exchange, "MultiInference", first);
  auto tasks = std::make_shared<TaskList>();
  std::set<const Signature *> seen;
  for (const auto &task : request.tasks()) {
    if (task.model_spec().name() != first.name())
      rt::fail("all tasks must name the same model");
    const Signature &signature =
        version.getSignatures().find(task.model_spec().signature_name());
    if (!seen.insert(&signature).second)
      rt::fail("two tasks name the signature '", signature.name, "'");
    const std::string &method = task.method_name();
    if (method != kClassifyMethod && method != kRegressMethod)
      refuse(Code::Unimplemented, "a task must classify or regress, not '",
             method, "'");
    checkMethod(signature, method, exchange.services.options);
    tasks->signaturesAndClassifies.emplace_back(&signature,
                                                method == kClassifyMethod);
  }
  tasks->examples =
      joinExamples(request.input(), exchange.services.getMaxRequestBytes());
  exchange.services.metrics.countExamples(version.getModel(),
                                          tasks->examples.size());
  runNextTask(exchange, tasks);
}

static void getMetadataRpc(Exchange &exchange, const std::string &bytes) {
  auto request = parseMessage<api::GetModelMetadataRequest>(bytes);
  if (request.metadata_field().empty())
    rt::fail("ask for the metadata_field 'signature_def'");
  for (const std::string &field : request.metadata_field())
    if (field != "signature_def")
      rt::fail("there is no metadata_field '", field, "'");
  Version &version =
      openFor(exchange, "GetModelMetadata", request.model_spec());
  api::GetModelMetadataResponse response;
  *response.mutable_model_spec() = describeVersion(version, "");
  (*response.mutable_metadata())["signature_def"].PackFrom(
      version.getSignatures().getDefinitions());
  sendMessage(exchange, response);
}

api::GetModelStatusResponse server::describeStatus(const Manager &models,
                                                   const ModelSpec &spec) {
  api::GetModelStatusResponse response;
  for (const auto &[version, state, status] : models.getStatus(spec)) {
    api::ModelVersionStatus &item = *response.add_model_version_status();
    item.set_version(version);
    item.set_state(static_cast<api::ModelVersionStatus::State>(state));
    item.mutable_status()->set_error_code(
        static_cast<api::StatusProto::Code>(status.code));
    item.mutable_status()->set_error_message(status.message);
  }
  return response;
}

static void getStatusRpc(Exchange &exchange, const std::string &bytes) {
  ModelSpec spec =
      toSpec(parseMessage<api::GetModelStatusRequest>(bytes).model_spec());
  exchange.identify("GetModelStatus", spec.name);
  sendMessage(exchange, describeStatus(exchange.services.models, spec));
}

static void reloadRpc(Exchange &exchange, const std::string &bytes) {
  exchange.identify("ReloadConfig", "");
  if (!exchange.services.options.allowsConfigReload)
    refuse(Code::PermissionDenied,
           "a model is code, so clients may not name new ones unless the "
           "server has --allow-config-reload");
  Manager &models = exchange.services.models;
  auto request = parseMessage<api::ReloadConfigRequest>(bytes);
  models.waitUntilLoaded(models.configure(readModels(request.config())),
                         exchange.limits);
  api::ReloadConfigResponse response;
  response.mutable_status()->set_error_code(api::StatusProto::OK);
  sendMessage(exchange, response);
}

void server::callMethod(Exchange &exchange, std::string_view method,
                        const std::string &request) {
  if (method == "/tensorflow.serving.ModelService/GetModelStatus")
    return getStatusRpc(exchange, request);
  if (method == "/tensorflow.serving.ModelService/HandleReloadConfigRequest")
    return reloadRpc(exchange, request);
  std::string_view name;
  if (method.starts_with(kPredictionService))
    name = method.substr(kPredictionService.size());
  if (name == "Predict")
    return predictRpc(exchange, request);
  if (name == "Classify")
    return runExampleRpc<api::ClassificationResponse>(
        exchange, request, "Classify", kClassifyMethod, toClassification);
  if (name == "Regress")
    return runExampleRpc<api::RegressionResponse>(exchange, request, "Regress",
                                                  kRegressMethod, toRegression);
  if (name == "MultiInference")
    return runTasksRpc(exchange, request);
  if (name == "GetModelMetadata")
    return getMetadataRpc(exchange, request);
  refuse(Code::Unimplemented, "there is no method '", method, "'");
}
