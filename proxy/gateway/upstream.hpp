#pragma once

#include <optional>

#include "proxy/gateway/outgoing.hpp"
#include "proxy/http/relay.hpp"

namespace holdfast::gateway {

/// A streamed request's way to the protected service. Nothing can be sent down it without a permit.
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
  io::Task<std::optional<http::RelayFailure>> send(rules::Permit permit, http::Recheck& recheck) {
    std::string head = outgoing_head(visit_, shared_);
    if (permit.authority() != rules::Authority::public_route)
      append_authority(head, permit, visit_.inquiry, shared_);
    return relay_.send(std::move(head), permit.expires(), recheck);
  }

  [[nodiscard]] int status() const { return relay_.response().status; }

  io::Task<http::Relay::Stream> pass_response_on(http::Recheck& recheck) {
    return relay_.stream(incoming_fields(relay_.response(), visit_.inquiry), recheck);
  }

 private:
  Visit& visit_;
  const Shared& shared_;
  http::Relay relay_;
};

}  // namespace holdfast::gateway
