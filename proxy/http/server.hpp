#pragma once

#include <functional>

#include "proxy/http/acceptor.hpp"
#include "proxy/http/exchange.hpp"
#include "proxy/io/reloader.hpp"

namespace holdfast::http {

/// Serves HTTP/1.1 on the connections that it is given, on one loop.
class Server {
 public:
  /// Must respond, or relay, before it ends. It is also given requests that have a `problem`.
  using Handler = std::function<io::Task<>(Exchange&)>;

  /// `tls` is null for plain HTTP.
  Server(ServerLimits limits, io::Reloading<io::TlsContext> tls, Handler handler)
      : limits_(limits), tls_(std::move(tls)), handler_(std::move(handler)) {}

  void adopt(Accepted accepted) { io::spawn(serve(std::move(accepted))); }

  /// From now on responses close their connections, and idle connections close.
  void drain();

 private:
  io::Task<> serve(Accepted accepted);
  io::Task<bool> greet(Session& session, const Accepted& accepted, Duration patience);
  io::Task<bool> await_request(Session& session, Duration patience) const;
  io::Task<Exchange::Sequel> serve_one(Session& session, bool over_limit);

  ServerLimits limits_;
  io::Reloading<io::TlsContext> tls_;
  Handler handler_;
  bool draining_ = false;
};

}  // namespace holdfast::http
