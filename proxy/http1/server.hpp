#pragma once

#include <functional>

#include "proxy/http/downstream.hpp"
#include "proxy/http1/limits.hpp"
#include "proxy/net/acceptor.hpp"
#include "proxy/support/reloader.hpp"

namespace holdfast::http1 {

struct Session;

/// What becomes of a connection.
enum class AfterResponse : std::uint8_t { abandon, close, keep };

/// Serves HTTP/1.1 on the connections that it is given, on one loop.
class Server {
 public:
  /// Must respond before it ends, and call `charge_to` before it does any work. It is also given
  /// requests that have a `problem`.
  using Handler = std::function<net::Task<>(http::Downstream&)>;

  /// `tls` is null for plain HTTP.
  Server(ServerLimits limits, support::FairQuota& memory, support::Reloading<net::TlsContext> tls,
         Handler handler)
      : limits_(limits), memory_(memory), tls_(std::move(tls)), handler_(std::move(handler)) {}

  void adopt(net::Accepted accepted) { net::spawn(serve(std::move(accepted))); }

  /// From now on responses close their connections, and idle connections close.
  void drain();

 private:
  net::Task<> serve(net::Accepted accepted);
  net::Task<bool> greet(Session& session, Duration patience);
  net::Task<AfterResponse> serve_one(Session& session);

  ServerLimits limits_;
  support::FairQuota& memory_;
  support::Reloading<net::TlsContext> tls_;
  Handler handler_;
  bool draining_ = false;
};

/// For an acceptor that has no room even to read a request.
inline constexpr std::string_view overloaded_response =
    "HTTP/1.1 503 Service Unavailable\r\nRetry-After: 1\r\nCache-Control: no-store\r\n"
    "Content-Type: application/problem+json\r\nConnection: close\r\nContent-Length: 145\r\n\r\n"
    R"({"status":503,"detail":"The proxy has too many connections.","result":"cannot_determine",)"
    R"("disposition":"unavailable","cause":"proxy.overloaded"})"
    "\n";
static_assert(overloaded_response.size() - overloaded_response.find('{') == 145);

}  // namespace holdfast::http1
