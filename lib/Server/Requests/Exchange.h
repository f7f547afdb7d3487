// One request, from its arrival to its reply, in any protocol.

#ifndef DV_LIB_SERVER_REQUESTS_EXCHANGE_H
#define DV_LIB_SERVER_REQUESTS_EXCHANGE_H

#include "Models/Manager.h"

namespace dv::server {

/// What every request works with.
struct Services {
  size_t getMaxRequestBytes() const { return options.maxRequestMb << 20; }

  const Options &options;
  Metrics &metrics;
  Manager &models;
};

struct Reply {
  Status status;
  std::string body;
  /// Set if binary data follows the JSON in the body.
  std::optional<size_t> jsonBytes;
};

/// It replies exactly once, and holds its version until it is destroyed.
class Exchange : public std::enable_shared_from_this<Exchange> {
public:
  using OnReply = std::function<void(Reply)>;

  /// `entrypoint` is a label for the metrics; with none, they are left alone.
  Exchange(const Services &services, const char *entrypoint,
           rt::CallOptions limits, OnReply onReply);

  /// Calls `step`, and replies with its failure if it throws.
  template <typename Step>
  void guard(const Step &step) {
    if (Status status = attempt(step); !status.isOk())
      reply({std::move(status)});
  }
  /// Calls `step` in the same way on a thread of `queue`.
  void enqueue(WorkQueue &queue, std::function<void(Exchange &)> step);

  /// Names the call and its model, for the metrics.
  void identify(const char *call, const std::string &name);
  /// The version that `spec` means, unless one has been set.
  Version &open(const ModelSpec &spec);
  void setVersion(std::shared_ptr<Version> given) {
    version = std::move(given);
  }
  const Version &getVersion() const { return *version; }

  /// Runs a signature of that version. `then` is guarded, and may be called on
  /// another thread. `call` is a label for the metrics.
  void run(const char *call, const Signature &signature,
           std::vector<rt::Tensor> inputs,
           std::function<void(Exchange &, const Outputs &)> then);

  void reply(Reply reply);
  void succeed(std::string body) { reply({{}, std::move(body)}); }

  const Services &services;
  const rt::CallOptions limits;

private:
  const char *entrypoint, *api = "";
  Clock::time_point arrival = Clock::now();
  OnReply onReply;
  std::string model;
  std::shared_ptr<Version> version;
};

} // namespace dv::server

#endif // DV_LIB_SERVER_REQUESTS_EXCHANGE_H
