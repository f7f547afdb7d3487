// Answers the requests of the REST port.

#ifndef DV_LIB_SERVER_REQUESTS_REST_H
#define DV_LIB_SERVER_REQUESTS_REST_H

#include "Requests/Exchange.h"
#include "Transport/Http.h"

namespace dv::server {

class RestService {
public:
  /// `cancellation` interrupts every call.
  RestService(const Services &services, std::stop_token cancellation);

  /// Probes, status and metrics are answered at once, so that they work under
  /// overload too. All else goes to the queue.
  void handle(HttpRequest request, const HttpRespond &respond);

  /// From now on the readiness route says no.
  void beginDraining() { isDraining = true; }

private:
  std::optional<HttpResponse> answerOutsideRoutes(const HttpRequest &request);
  void route(HttpRequest request, const HttpRespond &respond);

  const Services &services;
  std::stop_token cancellation;
  std::string metricsPath;
  std::atomic<bool> isDraining = false;
  WorkQueue queue;
};

} // namespace dv::server

#endif // DV_LIB_SERVER_REQUESTS_REST_H
