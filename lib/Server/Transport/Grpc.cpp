// A gRPC server for unary calls. Its service is gRPC's generic one, so that a
// message is parsed only after it has a place in the queue.

#include "Transport/Grpc.h"

#include "Models/Config.h"
#include "Text.h"

#include <grpc/grpc.h>
#include <grpcpp/alarm.h>
#include <grpcpp/generic/async_generic_service.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/resource_quota.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

using namespace dv;
using namespace dv::server;
using std::chrono::steady_clock;
using std::chrono::system_clock;

// gRPC runs a call's callbacks after the operations that cause them. Debian's
// build is not instrumented, so ThreadSanitizer must be told of that order.
#ifdef DV_THREAD_SANITIZER
#include <sanitizer/tsan_interface.h>
static void handToGrpc(void *object) { __tsan_release(object); }
static void takeFromGrpc(void *object) { __tsan_acquire(object); }
#else
static void handToGrpc(void *) {}
static void takeFromGrpc(void *) {}
#endif

namespace {

struct GenericService : grpc::CallbackGenericService {
  GenericService(const Options &options, GrpcHandler handler)
      : options(options), handler(std::move(handler)) {}

  grpc::ServerGenericBidiReactor *
  CreateReactor(grpc::GenericCallbackServerContext *context) override;

  const Options &options;
  GrpcHandler handler;
  /// Of the calls that have not ended.
  std::atomic<size_t> requestBytes = 0;
};

class UnaryCall : public grpc::ServerGenericBidiReactor {
public:
  UnaryCall(GenericService &service,
            grpc::GenericCallbackServerContext &context)
      : service(service), context(context) {
    allowTime();
    StartRead(&message);
    handToGrpc(this);
  }

  void OnReadDone(bool hasMessage) override {
    takeFromGrpc(this);
    alarm.reset();
    Status status = attempt([&] {
      if (!hasMessage)
        rt::fail("the call has no message");
      bytes = message.Length();
      if (std::cmp_greater(service.requestBytes += bytes,
                           service.options.maxBufferedMb << 20))
        refuse(Code::Unavailable,
               "the server holds too many requests; try again later");
      service.handler({context.method(), takeRequest(), getLimits(),
                       [this](const Status &outcome, const std::string &body) {
                         respond(outcome, body);
                       }});
    });
    if (!status.isOk())
      respond(status, "");
    handToGrpc(this);
  }

  void OnCancel() override {
    takeFromGrpc(this);
    cancellation.request_stop();
    handToGrpc(this);
  }

  void OnDone() override {
    takeFromGrpc(this);
    service.requestBytes -= bytes;
    handToGrpc(&service.requestBytes);
    delete this;
  }

private:
  /// Cancels the call unless the alarm is destroyed in time. Its callback may
  /// come after this object is gone, and so holds the call itself.
  void allowTime() {
    grpc_call *call = context.c_call();
    grpc_call_ref(call);
    alarm.emplace().Set(
        system_clock::now() +
            std::chrono::seconds(service.options.clientTimeoutSeconds),
        [call](bool isDue) {
          if (isDue)
            grpc_call_cancel(call, nullptr);
          grpc_call_unref(call);
        });
  }

  std::string takeRequest() {
    std::vector<grpc::Slice> slices;
    if (!message.Dump(&slices).ok())
      rt::fail("the message cannot be read");
    std::string request;
    request.reserve(bytes);
    for (const grpc::Slice &slice : slices)
      request.append(reinterpret_cast<const char *>(slice.begin()),
                     slice.size());
    message.Clear();
    return request;
  }

  rt::CallOptions getLimits() const {
    rt::CallOptions limits{.cancellation = cancellation.get_token()};
    std::chrono::duration<double> left =
        context.deadline() - system_clock::now();
    limits.setTimeout(std::max(left.count(), 0.0));
    return limits;
  }

  /// This object may be gone as soon as the call is finished.
  void respond(const Status &status, const std::string &body) {
    if (!status.isOk()) {
      handToGrpc(this);
      return Finish(
          {static_cast<grpc::StatusCode>(status.code), status.message});
    }
    grpc::Slice slice(body);
    message = grpc::ByteBuffer(&slice, 1);
    allowTime();
    handToGrpc(this);
    StartWriteAndFinish(&message, {}, grpc::Status::OK);
  }

  GenericService &service;
  grpc::GenericCallbackServerContext &context;
  /// The request, and then the response.
  grpc::ByteBuffer message;
  size_t bytes = 0;
  std::stop_source cancellation;
  /// Set while the call waits for its client.
  std::optional<grpc::Alarm> alarm;
};

} // namespace

grpc::ServerGenericBidiReactor *
GenericService::CreateReactor(grpc::GenericCallbackServerContext *context) {
  takeFromGrpc(this);
  return new UnaryCall(*this, *context);
}

static std::shared_ptr<grpc::ServerCredentials>
makeCredentials(const Options &options) {
  if (options.sslConfigFile.empty())
    return grpc::InsecureServerCredentials();
  TlsSettings tls = readTlsSettings(options.sslConfigFile);
  grpc::SslServerCredentialsOptions settings(
      tls.verifiesClients
          ? GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY
          : GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE);
  settings.pem_root_certs = tls.authority;
  settings.pem_key_cert_pairs.push_back({tls.key, tls.certificate});
  return grpc::SslServerCredentials(settings);
}

static void addArguments(grpc::ServerBuilder &builder, const Options &options) {
  constexpr int64_t kMaxSeconds = INT32_MAX / 1000;
  int64_t idleMs = std::min(options.clientTimeoutSeconds, kMaxSeconds) * 1000;
  std::map<std::string, std::string> arguments = {
      // Or else two servers would share a port, and each get half of its calls.
      {GRPC_ARG_ALLOW_REUSEPORT, "0"},
      {GRPC_ARG_ENABLE_PER_MESSAGE_DECOMPRESSION, "0"},
      {GRPC_ARG_MAX_CONCURRENT_STREAMS, "1024"},
      {GRPC_ARG_MAX_CONNECTION_IDLE_MS, std::to_string(idleMs)}};
  std::istringstream given(options.grpcChannelArguments);
  for (std::string item; std::getline(given, item, ',');) {
    size_t equals = item.find('=');
    if (equals == std::string::npos)
      rt::fail("--grpc_channel_arguments takes NAME=VALUE, not '", item, "'");
    arguments[item.substr(0, equals)] = item.substr(equals + 1);
  }
  for (const auto &[name, value] : arguments) {
    if (std::optional<int> number = parseInteger<int>(value))
      builder.AddChannelArgument(name, *number);
    else
      builder.AddChannelArgument(name, value);
  }
}

class GrpcServer::Impl {
public:
  Impl(const Options &options, GrpcHandler handler)
      : service(options, std::move(handler)) {}

  GenericService service;
  std::unique_ptr<grpc::Server> server;
};

GrpcServer::GrpcServer(const Options &options, GrpcHandler handler)
    : impl(std::make_unique<Impl>(options, std::move(handler))) {
  grpc::EnableDefaultHealthCheckService(options.hasGrpcHealth);
  grpc::ServerBuilder builder;
  builder.RegisterCallbackGenericService(&impl->service);
  builder.SetMaxReceiveMessageSize(options.maxRequestMb << 20);
  // For the messages that are still arriving.
  builder.SetResourceQuota(
      grpc::ResourceQuota().Resize(options.maxBufferedMb << 20));
  addArguments(builder, options);
  std::string address = joinAddress(
      options.host.empty() ? "0.0.0.0" : options.host, options.grpcPort);
  if (options.grpcPort != 0)
    builder.AddListeningPort(address, makeCredentials(options));
  if (!options.grpcSocketPath.empty())
    builder.AddListeningPort("unix:" + options.grpcSocketPath,
                             makeCredentials(options));
  handToGrpc(&impl->service);
  impl->server = builder.BuildAndStart();
  if (!impl->server)
    rt::fail("cannot listen for gRPC: the port or the socket is in use, or the "
             "TLS keys are bad");
  if (auto *health = impl->server->GetHealthCheckService())
    for (const char *name : {"ModelService", "PredictionService"})
      health->SetServingStatus(name, true);
}

GrpcServer::~GrpcServer() { drain(steady_clock::now()); }

void GrpcServer::beginDraining() {
  if (auto *health = impl->server->GetHealthCheckService())
    health->Shutdown();
}

void GrpcServer::drain(steady_clock::time_point deadline) {
  impl->server->Shutdown(system_clock::now() +
                         (deadline - steady_clock::now()));
  takeFromGrpc(&impl->service.requestBytes);
}
