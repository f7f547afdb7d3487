// An HTTP/1.1 server on Boost.Beast. One thread does all reading and writing,
// so a slow client holds memory but no thread.

#include "Transport/Http.h"

#include "Status.h"
#include "Text.h"
#include "dv/Runtime/Serving.h"

// Boost 1.74 uses <utility> without including it.
#include <utility>

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ip/v6_only.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>
#include <future>
#include <set>

using namespace dv;
using namespace dv::server;
using namespace std::chrono_literals;
namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::ip::tcp;
using boost::system::error_code;
using Clock = std::chrono::steady_clock;

namespace {

constexpr size_t kMaxHeaderBytes = 32 << 10, kReadBufferBytes = 60 << 10;

class Connection;

/// What the connections share. Only the server's thread uses it, apart from
/// posting to `io`.
struct Port {
  const Options &options;
  HttpHandler handler;
  asio::io_context io{1};
  std::set<std::shared_ptr<Connection>> connections;
  /// Of the requests that are arriving or are with the handler.
  size_t bodyBytes = 0;
  bool keepsAlive = true, isDraining = false;
};

class Connection : public std::enable_shared_from_this<Connection> {
public:
  Connection(Port &port, tcp::socket socket)
      : port(port), socket(std::move(socket)) {}

  void readRequest();
  /// Answers without reading any more, and then ends the connection.
  void refuse(int status, std::string_view message);
  /// Closes it if the client has run out of time, or it is idle in a drain.
  void sweep(Clock::time_point now);
  void close();

private:
  using Step = void (Connection::*)(error_code);
  /// One type for every completion, so that Beast is instantiated once.
  struct Then {
    void operator()(error_code error, size_t) const {
      // An operation may have completed just before the socket was closed.
      if (self->socket.is_open())
        (*self.*step)(error);
    }
    std::shared_ptr<Connection> self;
    Step step;
  };
  Then then(Step step) { return {shared_from_this(), step}; }

  void allowTime() {
    deadline =
        Clock::now() + std::chrono::seconds(port.options.clientTimeoutSeconds);
  }
  void setBodyBytes(size_t bytes) {
    port.bodyBytes += bytes - std::exchange(bodyBytes, bytes);
  }
  void readMore(error_code error);
  void onRead(error_code error);
  void dispatch();
  void send(HttpResponse answer);
  void onSent(error_code error);
  void discardInput(error_code error);

  Port &port;
  tcp::socket socket;
  boost::beast::flat_buffer buffer{kReadBufferBytes};
  std::optional<http::request_parser<http::string_body>> parser;
  http::response<http::string_body> response;
  Clock::time_point deadline;
  size_t bodyBytes = 0;
  bool hasHeader = false, isWithHandler = false;
  /// Of the request that is being answered.
  unsigned version = 11;
  bool keepsAlive = false, isHead = false;
};

} // namespace

void Connection::readRequest() {
  parser.emplace();
  parser->header_limit(kMaxHeaderBytes);
  parser->body_limit(static_cast<uint64_t>(port.options.maxRequestMb) << 20);
  hasHeader = keepsAlive = isHead = false;
  allowTime();
  readMore({});
}

void Connection::readMore(error_code error) {
  if (error)
    return close();
  http::async_read_some(socket, buffer, *parser, then(&Connection::onRead));
}

void Connection::onRead(error_code error) {
  if (error == http::error::body_limit)
    return refuse(413, "the body is larger than --max-request-mb");
  if (error == http::error::header_limit)
    return refuse(431, "the headers are too large");
  bool hasLeft =
      error == http::error::end_of_stream ||
      error == http::error::partial_message ||
      error.category() != error_code(http::error::bad_method).category();
  if (error && hasLeft)
    return close();
  if (error)
    return refuse(400, "the request is not HTTP: " + error.message());

  setBodyBytes(parser->get().body().size());
  if (bodyBytes > 0 &&
      std::cmp_greater(port.bodyBytes, port.options.maxBufferedMb << 20))
    return refuse(503, "the server holds too many requests; try again later");
  if (parser->is_done())
    return dispatch();
  if (!parser->is_header_done() || std::exchange(hasHeader, true))
    return readMore({});

  // The body has time of its own, but not more for each byte that trickles in.
  allowTime();
  // Beast reads only as much as the buffer has room for.
  if (parser->content_length().value_or(kReadBufferBytes) > buffer.size())
    buffer.reserve(kReadBufferBytes);
  if (!boost::beast::iequals(parser->get()[http::field::expect],
                             "100-continue"))
    return readMore({});
  response = {http::status::continue_, parser->get().version()};
  http::async_write(socket, response, then(&Connection::readMore));
}

void Connection::dispatch() {
  auto &message = parser->get();
  version = message.version();
  keepsAlive = message.keep_alive();
  isHead = message.method() == http::verb::head;
  auto target = message.target();
  HttpRequest request{std::string(message.method_string()),
                      std::string(target.substr(0, target.find('?'))),
                      std::move(message.body()),
                      std::string(message[http::field::content_encoding]),
                      std::string(message[http::field::origin]),
                      std::string(message[kJsonLengthHeader])};
  // The port keeps the connection until the response comes, even if it is
  // closed. So no other thread owns it, or could be the one to destroy it.
  isWithHandler = true;
  port.handler(std::move(request), [this](HttpResponse answer) {
    asio::post(port.io, [this, answer = std::move(answer)]() mutable {
      isWithHandler = false;
      if (socket.is_open())
        send(std::move(answer));
      else
        close();
    });
  });
}

void Connection::refuse(int status, std::string_view message) {
  keepsAlive = false;
  send({status, rt::formatError(message)});
}

void Connection::send(HttpResponse answer) {
  parser.reset();
  setBodyBytes(0);
  allowTime();
  response = {};
  response.version(version);
  response.result(answer.status);
  response.set(http::field::content_type, answer.contentType);
  for (const auto &[name, value] : answer.headers)
    response.set(name, value);
  keepsAlive &= port.keepsAlive;
  response.keep_alive(keepsAlive);
  response.content_length(answer.body.size());
  if (!isHead)
    response.body() = std::move(answer.body);
  http::async_write(socket, response, then(&Connection::onSent));
}

void Connection::onSent(error_code error) {
  std::string().swap(response.body());
  if (error)
    return close();
  if (keepsAlive)
    return readRequest();
  // To close with input unread would reset the connection, and the client might
  // lose the response.
  socket.shutdown(tcp::socket::shutdown_send, error);
  deadline = Clock::now() + 2s;
  buffer.clear();
  discardInput(error);
}

void Connection::discardInput(error_code error) {
  if (error)
    return close();
  socket.async_read_some(buffer.prepare(kMaxHeaderBytes),
                         then(&Connection::discardInput));
}

void Connection::sweep(Clock::time_point now) {
  if (isWithHandler)
    return;
  error_code ignored;
  bool isIdle = port.isDraining && parser && !parser->got_some() &&
                buffer.size() == 0 && socket.available(ignored) == 0;
  if (isIdle || now >= deadline)
    close();
}

void Connection::close() {
  error_code ignored;
  socket.close(ignored);
  if (isWithHandler)
    return;
  setBodyBytes(0);
  port.connections.erase(shared_from_this());
}

class HttpServer::Impl {
public:
  Impl(const Options &options, HttpHandler handler)
      : port{options, std::move(handler)} {
    listen();
    accept();
    sweep();
    finished = std::async(std::launch::async, [this] {
      // A connection whose step threw is closed when its time is up.
      while (!attempt([&] { port.io.run(); }).isOk())
        log("warning: a connection was dropped after an internal error");
    });
  }

  void stopAccepting() {
    port.keepsAlive = false;
    port.isDraining = true;
    error_code ignored;
    acceptor.close(ignored);
  }

  /// Over a copy, since a connection that closes leaves the set.
  template <typename Visit>
  void forEachConnection(const Visit &visit) {
    std::vector all(port.connections.begin(), port.connections.end());
    for (const std::shared_ptr<Connection> &connection : all)
      visit(*connection);
  }

  Port port;
  tcp::acceptor acceptor{port.io};
  asio::steady_timer timer{port.io};
  bool isAccepting = false;
  /// Ready once the port is closed and has no connection.
  std::future<void> finished;

private:
  error_code listenOn(const tcp::endpoint &address) {
    error_code error;
    acceptor.close(error);
    acceptor.open(address.protocol(), error);
    if (!error && address.address().is_v6())
      acceptor.set_option(asio::ip::v6_only(false), error);
    if (!error)
      acceptor.set_option(tcp::acceptor::reuse_address(true), error);
    if (!error)
      acceptor.bind(address, error);
    if (!error)
      acceptor.listen(tcp::acceptor::max_listen_connections, error);
    return error;
  }

  void listen() {
    const std::string &host = port.options.host;
    auto number = static_cast<uint16_t>(port.options.restPort);
    error_code error;
    if (host.empty()) {
      error = listenOn({tcp::v6(), number});
      if (error)
        error = listenOn({tcp::v4(), number});
    } else {
      asio::ip::address address = asio::ip::make_address(host, error);
      if (!error)
        error = listenOn({address, number});
    }
    if (error)
      rt::fail("cannot listen for REST on port ", number, ": ",
               error.message());
  }

  void accept() {
    isAccepting = true;
    acceptor.async_accept([this](error_code error, tcp::socket socket) {
      isAccepting = false;
      // With no file to spare, the next sweep tries again.
      if (error)
        return;
      if (!port.isDraining)
        accept();
      admit(std::move(socket));
    });
  }

  void admit(tcp::socket socket) {
    // A refusal takes a connection too, so past this many there is none.
    constexpr int64_t kMaxRefusals = 64;
    int64_t excess = std::ssize(port.connections) - port.options.maxConnections;
    if (excess >= kMaxRefusals)
      return;
    error_code ignored;
    socket.set_option(tcp::no_delay(true), ignored);
    auto connection = std::make_shared<Connection>(port, std::move(socket));
    port.connections.insert(connection);
    if (excess >= 0)
      connection->refuse(503, "the server has too many connections");
    else
      connection->readRequest();
  }

  /// One timer for all costs less than one for each request.
  void sweep() {
    if (port.isDraining && port.connections.empty())
      return;
    timer.expires_after(100ms);
    timer.async_wait([this](error_code) { sweep(); });
    if (!isAccepting && !port.isDraining)
      accept();
    Clock::time_point now = Clock::now();
    forEachConnection([&](Connection &connection) { connection.sweep(now); });
  }
};

HttpServer::HttpServer(const Options &options, HttpHandler handler)
    : impl(std::make_unique<Impl>(options, std::move(handler))) {}

HttpServer::~HttpServer() { close(); }

void HttpServer::close() {
  asio::post(impl->port.io, [this] {
    impl->stopAccepting();
    impl->forEachConnection([](Connection &connection) { connection.close(); });
  });
  impl->finished.wait();
}

void HttpServer::endKeepAlive() {
  asio::post(impl->port.io, [this] { impl->port.keepsAlive = false; });
}

void HttpServer::drain(Clock::time_point deadline) {
  asio::post(impl->port.io, [this] { impl->stopAccepting(); });
  impl->finished.wait_until(deadline);
}
