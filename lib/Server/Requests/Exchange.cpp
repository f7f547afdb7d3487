// One request, from its arrival to its reply, in any protocol.

#include "Requests/Exchange.h"

#include <utility>

using namespace dv;
using namespace dv::server;

Exchange::Exchange(const Services &services, const char *entrypoint,
                   rt::CallOptions limits, OnReply onReply)
    : services(services), limits(std::move(limits)), entrypoint(entrypoint),
      onReply(std::move(onReply)) {}

void Exchange::enqueue(WorkQueue &queue, std::function<void(Exchange &)> step) {
  guard([&] {
    queue.add([self = shared_from_this(), step = std::move(step)] {
      self->guard([&] { step(*self); });
    });
  });
}

void Exchange::identify(const char *call, const std::string &name) {
  api = call;
  // Each new name would be a series of the metrics for ever.
  if (services.models.knows(name))
    model = name;
}

Version &Exchange::open(const ModelSpec &spec) {
  // After a long wait in the queue, even reading the request is a waste.
  checkStillWanted(limits);
  if (!version)
    version = services.models.find(spec);
  return *version;
}

void Exchange::run(const char *call, const Signature &signature,
                   std::vector<rt::Tensor> inputs,
                   std::function<void(Exchange &, const Outputs &)> then) {
  auto done = [self = shared_from_this(), call, start = Clock::now(),
               then = std::move(then)](const Status &status,
                                       const Outputs &outputs) {
    self->guard([&] {
      if (!status.isOk())
        return self->reply({status});
      if (self->entrypoint)
        self->services.metrics.timeRun(self->model, call, start);
      then(*self, outputs);
    });
  };
  version->start(signature, {std::move(inputs), limits, std::move(done)});
}

void Exchange::reply(Reply reply) {
  OnReply send = std::exchange(onReply, nullptr);
  if (!send)
    return;
  if (entrypoint)
    attempt([&] {
      services.metrics.countRequest(model, reply.status.code);
      if (reply.status.isOk())
        services.metrics.timeRequest(model, api, entrypoint, arrival);
    });
  // If even this lacks memory, nothing more can be said to the client.
  attempt([&] { send(std::move(reply)); });
}
