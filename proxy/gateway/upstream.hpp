#pragma once

#include <optional>

#include "proxy/gateway/visit.hpp"
#include "proxy/http/relay.hpp"

namespace holdfast::gateway {

/// One request's way to the protected service. Nothing can be sent down it without a permit.
class Upstream {
 public:
  Upstream(Visit& visit, http::Pool& pool, const Shared& shared)
      : visit_(visit),
        shared_(shared),
        relay_(visit.exchange, pool, shared.settings.upstream.timeouts) {}

  /// Sends nothing.
  io::Task<std::optional<http::RelayFailure>> connect() { return relay_.connect(); }
  [[nodiscard]] bool connected() const { return relay_.connected(); }

  /// Sends the request and waits for the response's head.
  io::Task<std::optional<http::RelayFailure>> send(rules::Permit permit);

  /// Starts the caller's response, and returns its status.
  int begin_response();

  io::Task<http::Relay::Stream> stream(Instant pause_at) { return relay_.stream(pause_at); }
  void cut() { relay_.cut(); }

 private:
  Visit& visit_;
  const Shared& shared_;
  http::Relay relay_;
};

}  // namespace holdfast::gateway
