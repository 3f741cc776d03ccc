#include "proxy/http1/server.hpp"

#include "proxy/http1/server_exchange.hpp"

namespace holdfast::http1 {
namespace {

using namespace std::chrono_literals;
using net::Status;

/// Long enough for a request already on its way to arrive, rather than meet a closed connection.
constexpr Duration brief = 500ms;

/// Closing with unread input sends a reset, which can destroy the response before it is read.
/// So the rest of the input is read and dropped, for a bounded time (RFC 9112, section 9.6).
net::Task<> linger(Session& session, Duration longest) {
  net::Stream& stream = session.stream;
  stream.socket.shut_down_writing();
  const Instant last_moment = support::now() + longest;
  Instant last_input = support::now();
  for (bool in_time = true; in_time;) {
    Status status = Status::done;
    while ((status = stream.fill()) == Status::done) {
      stream.input.clear();
      last_input = support::now();
    }
    if (status != Status::blocked) break;
    const Instant deadline = std::min(last_moment, last_input + (session.draining ? brief : 2s));
    in_time = co_await session.waiter.until(deadline);
  }
}

/// Done once the first byte of a request has arrived.
Status poll_for_request(net::Stream& stream) {
  for (;;) {
    // Some clients end a body with a spare line break (RFC 9112, section 2.2).
    while (net::bytes_of(stream.input).starts_with("\r\n")) stream.input.consume(2);
    if (stream.input.size() > 0 && net::bytes_of(stream.input) != "\r") return Status::done;
    if (const Status status = stream.fill(); status != Status::done) return status;
  }
}

}  // namespace

void Server::drain() {
  draining_ = true;
  net::Loop::current().wake_all();
}

net::Task<> Server::serve(net::Accepted accepted) {
  Session session(limits_, draining_);
  session.stream.socket.adopt(std::move(accepted.descriptor), accepted.peer);
  session.peer.ip = accepted.peer.ip();
  if (session.peer.ip) session.peer.ip_text = session.peer.ip->to_string();
  Duration patience = accepted.over_limit ? brief : limits_.head_timeout;
  bool is_open = true;
  if (tls_) is_open = co_await greet(session, patience);
  for (; is_open; patience = limits_.idle_timeout) {
    const Instant idle_since = support::now();
    Status status = Status::blocked;
    for (bool in_time = true;
         in_time && (status = poll_for_request(session.stream)) == Status::blocked;) {
      session.stream.release_buffers();
      const Instant deadline = idle_since + (draining_ ? std::min(brief, patience) : patience);
      in_time = co_await session.waiter.until(deadline);
    }
    if (status != Status::done && !accepted.over_limit) break;
    const AfterResponse next = co_await serve_one(session, accepted.over_limit);
    const Duration longest_linger = accepted.over_limit ? brief : 30s;
    if (next == AfterResponse::close) co_await linger(session, longest_linger);
    is_open = next == AfterResponse::keep;
  }
}

net::Task<bool> Server::greet(Session& session, Duration patience) {
  net::TlsSession tls = tls_->get()->server_session();
  const Instant deadline = support::now() + patience;
  const Status status = co_await session.stream.socket.handshake(std::move(tls), deadline);
  if (status != Status::done) co_return false;
  session.peer.uses_tls = true;
  session.peer.certificate = session.stream.socket.peer_certificate();
  co_return true;
}

net::Task<AfterResponse> Server::serve_one(Session& session, bool over_limit) {
  ServerExchange exchange(session);
  if (over_limit)
    exchange.refuse({503, "There are more connections than limits.connections allows."});
  for (Instant deadline; !exchange.problem();) {
    const Status status = exchange.read_head();
    if (status == Status::done) break;
    if (status != Status::blocked) co_return AfterResponse::abandon;
    if (deadline == Instant()) deadline = support::now() + limits_.head_timeout;
    const bool in_time = co_await session.waiter.until(deadline);
    if (!in_time) exchange.refuse({408, "The head did not arrive within limits.head_timeout."});
  }
  co_await handler_(exchange);
  co_return exchange.after_response();
}

}  // namespace holdfast::http1
