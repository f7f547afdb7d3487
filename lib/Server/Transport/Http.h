// An HTTP/1.1 server with limits on its connections, their time and their
// bytes.

#ifndef DV_LIB_SERVER_TRANSPORT_HTTP_H
#define DV_LIB_SERVER_TRANSPORT_HTTP_H

#include "dv/Server/Options.h"

#include <chrono>
#include <functional>
#include <memory>

namespace dv::server {

/// Of Triton's binary extension.
constexpr const char *kJsonLengthHeader = "Inference-Header-Content-Length";

struct HttpRequest {
  /// The path is without its query.
  std::string method, path, body;
  /// The headers that matter here; empty if absent.
  std::string contentEncoding, origin, jsonLength;
};

struct HttpResponse {
  int status = 200;
  std::string body;
  const char *contentType = "application/json";
  std::vector<std::pair<const char *, std::string>> headers;
};

/// Must be called once, on any thread.
using HttpRespond = std::function<void(HttpResponse)>;
/// Runs on the thread that serves every connection, so it must not block.
using HttpHandler = std::function<void(HttpRequest, const HttpRespond &)>;

class HttpServer {
public:
  /// Starts to listen, or fails.
  HttpServer(const Options &options, HttpHandler handler);
  ~HttpServer();

  /// Each response from now on ends its connection, so that clients move away.
  void endKeepAlive();
  /// Closes the port and the idle connections. Returns once the rest have had
  /// their responses, or at the deadline.
  void drain(std::chrono::steady_clock::time_point deadline);
  /// Drops the connections, and waits for the handler's last responses.
  void close();

private:
  class Impl;
  std::unique_ptr<Impl> impl;
};

} // namespace dv::server

#endif // DV_LIB_SERVER_TRANSPORT_HTTP_H
