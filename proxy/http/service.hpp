#pragma once

#include <limits>

#include "proxy/http/server.hpp"

namespace holdfast::http {

/// A listener and the server for its connections, on one loop.
class Service {
 public:
  /// `tls` is null for plain HTTP.
  Service(io::Listener listener, std::size_t connection_limit, io::Reloading<io::TlsContext> tls,
          Server::Handler handler)
      : acceptor_(std::move(listener), connection_limit),
        server_({}, std::move(tls), std::move(handler)) {}
  /// Plain HTTP with room for any number of callers, for one that only this process calls.
  Service(std::string_view address, Server::Handler handler)
      : Service(io::listen_on(io::Address::parse_listen(address), "a stand-in"),
                std::numeric_limits<std::size_t>::max(), nullptr, std::move(handler)) {}

  /// It serves until the loop finishes.
  void start() {
    io::spawn(acceptor_.run([this](Accepted accepted) { server_.adopt(std::move(accepted)); }));
  }
  [[nodiscard]] const io::Address& address() const { return acceptor_.address(); }

 private:
  Acceptor acceptor_;
  Server server_;
};

/// Where a client finds what listens there in plain HTTP.
inline formats::Endpoint endpoint_at(const io::Address& address) {
  formats::Endpoint endpoint;
  endpoint.url = formats::parse_url((address.ip() ? "http://" : "") + address.to_string());
  return endpoint;
}

}  // namespace holdfast::http
