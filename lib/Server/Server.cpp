// Puts the server together, and takes it through its life: load, listen, drain
// and save.

#include "dv/Server/Server.h"

#include "Greeting.h"
#include "Requests/Inflate.h"
#include "Requests/Rest.h"
#include "Requests/Rpc.h"
#include "Text.h"
#include "Transport/Grpc.h"

#include <future>
#include <google/protobuf/stubs/logging.h>

using namespace dv;
using namespace dv::server;

namespace {

class Server {
public:
  explicit Server(const Options &options) : options(options) {}
  Server(const Server &) = delete;
  ~Server() { close(); }

  /// Returns false if a stop came first.
  bool loadModels(const std::stop_token &stop);
  void listen();
  void drain();
  void finish();

private:
  std::shared_ptr<Version> load(const std::string &model, int64_t number,
                                const Path &path);
  void handleCall(GrpcCall call);
  /// Interrupts all work, and returns once no request is left.
  void close();
  void cancelWork();

  const Options &options;
  std::stop_source cancellation;
  // Any thread below may still be leaving the call that sent a response, so the
  // ports come first and are destroyed last.
  std::optional<HttpServer> httpServer;
  std::optional<GrpcServer> grpcServer;
  Metrics metrics;
  Backend backend{options, metrics};
  Manager models{options, std::bind_front(&Server::load, this)};
  Services services{options, metrics, models};
  RestService rest{services, cancellation.get_token()};
  WorkQueue grpcQueue{chooseThreadCount(options.grpcThreads),
                      static_cast<size_t>(options.maxQueued)};
  std::string firstModel;
};

} // namespace

std::shared_ptr<Version> Server::load(const std::string &model, int64_t number,
                                      const Path &path) {
  Clock::time_point start = Clock::now();
  std::shared_ptr<Version> version;
  Status status = attempt([&] {
    version = std::make_shared<Version>(backend, model, number, path);
    if (options.warmsUp)
      warmUp(services, version, cancellation.get_token());
    // After the warmup, whose calls may write state.
    version->restoreState();
  });
  metrics.recordLoad(path, status.isOk(), start);
  if (!status.isOk())
    refuse(status.code, status.message);
  return version;
}

bool Server::loadModels(const std::stop_token &stop) {
  std::vector<std::string> names = models.configure(readModels(options));
  if (!names.empty())
    firstModel = names.front();
  try {
    models.waitUntilLoaded(names, {.cancellation = stop});
    return true;
  } catch (const rt::Interrupted &) {
    return false;
  }
}

void Server::handleCall(GrpcCall call) {
  auto exchange = std::make_shared<Exchange>(
      services, "GRPC", call.limits,
      [respond = std::move(call.respond)](const Reply &reply) {
        respond(reply.status, reply.body);
      });
  exchange->enqueue(
      grpcQueue, [method = std::move(call.method),
                  request = std::move(call.request)](Exchange &own) mutable {
        if (looksCompressed(request))
          request = inflateWithin(request, own.services.getMaxRequestBytes());
        callMethod(own, method, request);
      });
}

void Server::listen() {
  if (options.restPort != 0)
    httpServer.emplace(options, std::bind_front(&RestService::handle, &rest));
  if (options.grpcPort != 0 || !options.grpcSocketPath.empty())
    grpcServer.emplace(options, std::bind_front(&Server::handleCall, this));
  std::shared_ptr<Version> example;
  if (!options.model.empty())
    attempt([&] { example = models.find({firstModel}); });
  greet(options, example.get());
}

void Server::drain() {
  log("draining");
  rest.beginDraining();
  if (httpServer)
    httpServer->endKeepAlive();
  if (grpcServer)
    grpcServer->beginDraining();
  // A balancer needs time to notice.
  std::this_thread::sleep_for(std::chrono::seconds(options.drainDelaySeconds));

  if (backend.batcher)
    backend.batcher->stopWaiting();
  auto deadline = Clock::now() + std::chrono::seconds(options.drainSeconds);
  std::future<void> grpcDrained = std::async(std::launch::async, [&] {
    if (grpcServer)
      grpcServer->drain(deadline);
  });
  if (httpServer)
    httpServer->drain(deadline);
  grpcDrained.wait_until(deadline);
  cancelWork();
}

void Server::cancelWork() {
  cancellation.request_stop();
  backend.compiler.cancel();
  if (backend.batcher) {
    backend.batcher->stopWaiting();
    backend.batcher->cancel();
  }
}

void Server::close() {
  cancelWork();
  if (httpServer)
    httpServer->close();
  if (grpcServer)
    grpcServer->drain(Clock::now());
  models.stopPolling();
}

void Server::finish() {
  close();
  models.saveForExit();
}

static void waitForStop(const std::stop_token &stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait(lock, stop, [] { return false; });
}

void dv::server::serve(const Options &options, std::stop_token stop) {
  // Protobuf would print what is wrong with a client's message, with its text.
  google::protobuf::LogSilencer silencer;
  Server server(options);
  if (!server.loadModels(stop))
    return;
  server.listen();
  waitForStop(stop);
  server.drain();
  server.finish();
}
