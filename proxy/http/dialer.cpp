#include "proxy/http/dialer.hpp"

namespace holdfast::http {

using net::Status;

net::Task<Dialer::Dialed> Dialer::dial(net::Waiter& waiter, Instant deadline) {
  const std::vector<net::Address> addresses = co_await resolver_.addresses(waiter, deadline);
  if (addresses.empty()) co_return Failure(Failure::Kind::unreachable, "DNS: " + resolver_.error());
  for (std::size_t tried = 0;; ++tried) {
    // A silent address must leave time for the ones after it.
    const auto untried = static_cast<int>(addresses.size() - tried);
    const Instant share = deadline - ((deadline - support::now()) / untried * (untried - 1));
    Dialed attempt = co_await dial_one(addresses[tried], waiter, share);
    if (!std::holds_alternative<Failure>(attempt)) co_return attempt;
    if (untried == 1) {
      resolver_.doubt();
      co_return attempt;
    }
  }
}

net::Task<Dialer::Dialed> Dialer::dial_one(const net::Address& address, net::Waiter& waiter,
                                           Instant deadline) const {
  using Kind = Failure::Kind;
  auto line = std::make_unique<Line>(waiter, address);
  net::Socket& socket = line->stream.socket;
  if (const net::ErrorCode error = socket.open(address)) {
    const Kind kind = error.value() == EAFNOSUPPORT ? Kind::unreachable : Kind::exhausted;
    co_return Failure(kind, "socket: " + error.message());
  }
  Status status = co_await socket.connect(address, deadline);
  if (status == Status::done && origin_.tls) {
    line->tls_version = origin_.tls->version();
    net::TlsSession session = origin_.tls->get()->client_session(origin_.tls_name, offers_http2_);
    status = co_await socket.handshake(std::move(session), deadline);
  }
  if (status == Status::done) co_return std::move(line);
  if (status == Status::blocked) co_return Failure(Kind::timeout, "connect: timed out");
  co_return Failure(Kind::unreachable, "connect: " + line->stream.why_ended());
}

bool Dialer::is_current(const Line& line, Instant now) {
  return resolver_.still_leads_to(line.address, now) &&
         (!origin_.tls || origin_.tls->version() == line.tls_version);
}

}  // namespace holdfast::http
