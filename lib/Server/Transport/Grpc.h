// A gRPC server for unary calls, which leaves their messages serialized.

#ifndef DV_LIB_SERVER_TRANSPORT_GRPC_H
#define DV_LIB_SERVER_TRANSPORT_GRPC_H

#include "Status.h"
#include "dv/Runtime/Instance.h"
#include "dv/Server/Options.h"

namespace dv::server {

struct GrpcCall {
  std::string method;
  /// Still compressed if the client compressed it, since gRPC would inflate it
  /// without a limit.
  std::string request;
  rt::CallOptions limits;
  /// Must be called once, on any thread.
  std::function<void(const Status &, const std::string &)> respond;
};

/// It must not block. If it throws, it must not also respond.
using GrpcHandler = std::function<void(GrpcCall)>;

class GrpcServer {
public:
  /// Starts to listen, or fails.
  GrpcServer(const Options &options, GrpcHandler handler);
  ~GrpcServer();

  /// From now on the health service says no.
  void beginDraining();
  /// Closes the ports, and returns once every call has had its response. Those
  /// that remain at the deadline are cancelled.
  void drain(std::chrono::steady_clock::time_point deadline);

private:
  class Impl;
  std::unique_ptr<Impl> impl;
};

} // namespace dv::server

#endif // DV_LIB_SERVER_TRANSPORT_GRPC_H
