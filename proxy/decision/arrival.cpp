#include "proxy/decision/arrival.hpp"

namespace holdfast::decision {

std::shared_ptr<const rules::Arrival> arrival_of(const LiveRequest& live) {
  auto arrival = std::make_shared<rules::Arrival>();
  arrival->time = support::wall_time();
  arrival->protocol = name(live.caller.head().version);
  // Only a trusted proxy's survives in the outgoing head.
  const bool is_secure =
      text::equal_ignoring_case(live.outgoing.headers["x-forwarded-proto"], "https");
  arrival->scheme = is_secure ? "https" : "http";
  arrival->source.ip = live.context.request.client_ip;
  const net::Socket* socket = live.caller.socket();
  if (socket == nullptr) return arrival;

  net::Principals principals = socket->principals();
  arrival->source.principal = text::utf8_or_latin1(std::move(principals.peer));
  arrival->destination.principal = text::utf8_or_latin1(std::move(principals.own));
  arrival->certificate = std::move(principals.peer_certificate);
  arrival->server_name = text::utf8_or_latin1(std::move(principals.server_name));
  if (arrival->source.ip == live.caller.peer().ip_text)
    arrival->source.port = socket->peer_address().port();
  const net::Address own = socket->own_address();
  if (const std::optional<net::Ip> ip = own.ip()) arrival->destination.ip = ip->to_string();
  arrival->destination.port = own.port();
  return arrival;
}

}  // namespace holdfast::decision
