// Answers the requests of the REST port.

#include "Requests/Rest.h"

#include "Requests/Examples.h"
#include "Requests/Inference.h"
#include "Requests/Inflate.h"
#include "Requests/Predict.h"
#include "Requests/Routes.h"
#include "Requests/Rpc.h"
#include "Text.h"
#include "dv/Runtime/Serving.h"

#include <absl/strings/ascii.h>
#include <google/protobuf/util/json_util.h>

using namespace dv;
using namespace dv::server;

static std::string toJson(const google::protobuf::Message &message) {
  google::protobuf::util::JsonPrintOptions style;
  style.always_print_primitive_fields = true;
  style.preserve_proto_field_names = true;
  std::string json;
  if (!google::protobuf::util::MessageToJsonString(message, &json, style).ok())
    refuse(Code::Internal, "the answer cannot be written as JSON");
  return json;
}

static std::string formatSignatures(const Version &version) {
  return rt::join(R"({"model_spec":)", toJson(describeVersion(version, "")),
                  R"(,"metadata":{"signature_def":)",
                  toJson(version.getSignatures().getDefinitions()), "}}");
}

static void predictRest(Exchange &exchange, const Version &version,
                        std::string body) {
  Prediction call = readPrediction(std::move(body), version.getSignatures());
  checkMethod(*call.signature, kPredictMethod, exchange.services.options);
  exchange.run(
      "Predict", *call.signature, std::move(call.inputs),
      [isInRows = call.isInRows](Exchange &own, const Outputs &outputs) {
        own.succeed(formatPrediction(outputs, isInRows));
      });
}

static void runExamplesRest(Exchange &exchange, const Version &version,
                            std::string body, bool classifies) {
  api::ExampleRequest request = readExampleRequest(std::move(body));
  const Signature &signature =
      version.getSignatures().find(request.model_spec().signature_name());
  checkMethod(signature, classifies ? kClassifyMethod : kRegressMethod,
              exchange.services.options);
  rt::Tensor examples =
      joinExamples(request.input(), exchange.services.getMaxRequestBytes());
  auto answer = [classifies, count = examples.size()](Exchange &own,
                                                      const Outputs &outputs) {
    own.succeed(classifies ? formatResults(toClassification(outputs, count))
                           : formatResults(toRegression(outputs, count)));
  };
  exchange.run(classifies ? "Classify" : "Regress", signature, {examples},
               answer);
}

static void inferRest(Exchange &exchange, const Version &version,
                      const HttpRequest &request) {
  std::string_view body = request.body;
  std::optional<size_t> jsonBytes = body.size();
  if (!request.jsonLength.empty())
    jsonBytes = parseInteger<size_t>(request.jsonLength);
  if (!jsonBytes || *jsonBytes > body.size())
    rt::fail(kJsonLengthHeader, " does not fit the body");
  Inference call = readInference(
      body.substr(0, *jsonBytes), body.substr(*jsonBytes),
      version.getSignatures(), exchange.services.getMaxRequestBytes());
  auto answer = [&version, form = std::move(call.form)](
                    Exchange &own, const Outputs &outputs) {
    auto [json, binary] =
        formatInference(version.getModel(), version.getNumber(), form, outputs);
    if (!binary)
      return own.succeed(std::move(json));
    own.reply({{}, json + *binary, json.size()});
  };
  exchange.run("Predict", *call.signature, std::move(call.inputs), answer);
}

static std::string describeModel(const Manager &models,
                                 const Version &version) {
  std::vector<int64_t> available;
  for (const VersionStatus &status : models.getStatus({version.getModel()}))
    if (status.state == VersionStatus::State::Available)
      available.insert(available.begin(), status.version);
  return formatModelMetadata(version.getModel(), available,
                             version.getSignatures().find(""));
}

static void inflateBody(HttpRequest &request, size_t limit) {
  std::string encoding = absl::AsciiStrToLower(request.contentEncoding);
  if (encoding.find("gzip") != std::string::npos || encoding == "deflate")
    request.body = inflateWithin(request.body, limit);
}

/// The routes that need a version.
static void answerRoute(Exchange &exchange, const Route &route,
                        HttpRequest &request) {
  const Version &version = exchange.open(route.spec);
  inflateBody(request, exchange.services.getMaxRequestBytes());
  switch (route.action) {
  case Route::Action::Predict:
    return predictRest(exchange, version, std::move(request.body));
  case Route::Action::Classify:
  case Route::Action::Regress:
    return runExamplesRest(exchange, version, std::move(request.body),
                           route.action == Route::Action::Classify);
  case Route::Action::Infer: return inferRest(exchange, version, request);
  case Route::Action::Metadata:
    return exchange.succeed(formatSignatures(version));
  default:
    return exchange.succeed(describeModel(exchange.services.models, version));
  }
}

static const char *getApiLabel(Route::Action action) {
  switch (action) {
  case Route::Action::Predict: return "predict";
  case Route::Action::Classify: return "classify";
  case Route::Action::Regress: return "regress";
  case Route::Action::Infer: return "infer";
  case Route::Action::Status: return "status";
  default: return "metadata";
  }
}

static HttpResponse toResponse(Reply reply, const Options &options) {
  HttpResponse response{getHttpStatus(reply.status.code),
                        std::move(reply.body)};
  if (!reply.status.isOk())
    response.body = rt::formatError(reply.status.message);
  if (reply.jsonBytes) {
    response.contentType = "application/octet-stream";
    response.headers.emplace_back(kJsonLengthHeader,
                                  std::to_string(*reply.jsonBytes));
  }
  if (options.allowsCors) {
    response.headers.emplace_back("Access-Control-Allow-Origin", "*");
    response.headers.emplace_back("Access-Control-Allow-Methods", "POST, GET");
    response.headers.emplace_back("Access-Control-Allow-Headers",
                                  "Content-Type");
  }
  return response;
}

RestService::RestService(const Services &services, std::stop_token cancellation)
    : services(services), cancellation(std::move(cancellation)),
      metricsPath(readMetricsPath(services.options)),
      queue(chooseThreadCount(services.options.restThreads),
            services.options.maxQueued) {}

std::optional<HttpResponse>
RestService::answerOutsideRoutes(const HttpRequest &request) {
  if (request.method == "GET" && !metricsPath.empty() &&
      request.path == metricsPath)
    return HttpResponse{200, services.metrics.format(), "text/plain"};
  if (request.method != "OPTIONS" || !isServingPath(request.path))
    return std::nullopt;
  if (request.origin.find("http://") == std::string::npos &&
      request.origin.find("https://") == std::string::npos)
    rt::fail("a preflight request needs an Origin");
  return toResponse({}, services.options);
}

void RestService::route(HttpRequest request, const HttpRespond &respond) {
  const Options &options = services.options;
  Route route = findRoute(request.method, request.path);
  switch (route.action) {
  case Route::Action::ServerMetadata:
    return respond({200, formatServerMetadata()});
  case Route::Action::Live: return respond({200, R"({"live":true})"});
  case Route::Action::Ready:
    if (isDraining || !services.models.hasAvailableVersion())
      return respond({503, R"({"ready":false})"});
    return respond({200, R"({"ready":true})"});
  case Route::Action::ModelReady:
    services.models.find(route.spec);
    return respond({200, R"({"ready":true})"});
  default: break;
  }

  rt::CallOptions limits{.cancellation = cancellation};
  if (options.restTimeoutMs > 0)
    limits.deadline =
        Clock::now() + std::chrono::milliseconds(options.restTimeoutMs);
  auto exchange = std::make_shared<Exchange>(
      services, "REST", std::move(limits), [&options, respond](Reply reply) {
        respond(toResponse(std::move(reply), options));
      });
  exchange->identify(getApiLabel(route.action), route.spec.name);
  if (route.action == Route::Action::Status)
    return exchange->guard([&] {
      exchange->succeed(toJson(describeStatus(services.models, route.spec)));
    });
  exchange->enqueue(
      queue, [route = std::move(route), request = std::move(request)](
                 Exchange &own) mutable { answerRoute(own, route, request); });
}

void RestService::handle(HttpRequest request, const HttpRespond &respond) {
  Status status = attempt([&] {
    if (std::optional<HttpResponse> response = answerOutsideRoutes(request))
      return respond(std::move(*response));
    route(std::move(request), respond);
  });
  if (!status.isOk())
    respond(toResponse({status}, services.options));
}
