#pragma once

#include <limits>

#include "formats/endpoint.hpp"
#include "proxy/http1/server.hpp"

namespace holdfast::http1 {

/// A listener and the server for its connections, on one loop.
class Service {
 public:
  struct Limits {
    std::size_t connections = std::numeric_limits<std::size_t>::max();
    std::size_t memory = std::numeric_limits<std::uint32_t>::max();
  };

  /// `tls` is null for plain HTTP.
  Service(net::Listener listener, Limits limits, support::Reloading<net::TlsContext> tls,
          Server::Handler handler)
      : memory_(limits.memory, limits.memory / 3, limits.memory / 4),
        acceptor_(std::move(listener), limits.connections, overloaded_response, 100),
        server_({}, memory_, std::move(tls), std::move(handler)) {}
  /// Plain HTTP with room for any number of callers, for one that only this process calls.
  Service(std::string_view address, Server::Handler handler)
      : Service(net::listen_on(net::Address::parse_listen(address), "a stand-in"), Limits(),
                nullptr, std::move(handler)) {}

  /// It serves until the loop finishes.
  void start() {
    acceptor_.start([this](net::Accepted accepted) { server_.adopt(std::move(accepted)); });
  }
  [[nodiscard]] const net::Address& address() const { return acceptor_.address(); }

 private:
  support::FairQuota memory_;
  net::Acceptor acceptor_;
  Server server_;
};

/// Where a client finds what listens there in plain HTTP.
inline formats::Endpoint endpoint_at(const net::Address& address) {
  formats::Endpoint endpoint;
  endpoint.url = formats::parse_url((address.ip() ? "http://" : "") + address.to_string());
  return endpoint;
}

}  // namespace holdfast::http1
