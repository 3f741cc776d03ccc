#include "proxy/http/server.hpp"

namespace holdfast::http {
namespace {

using namespace std::chrono_literals;
using io::Status;
using Sequel = Exchange::Sequel;

/// Long enough for a request already on its way to arrive, rather than meet a closed connection.
constexpr Duration brief = 500ms;

/// Closing with unread input sends a reset, which can destroy the response before it is read.
/// So the rest of the input is read and dropped, for a bounded time (RFC 9112, section 9.6).
io::Task<> linger(Session& session, Duration longest) {
  Connection& connection = session.connection;
  connection.socket.shut_down_writing();
  const Instant last_moment = io::now() + longest;
  Instant last_input = io::now();
  for (bool in_time = true; in_time;) {
    Status status = Status::done;
    while ((status = connection.fill()) == Status::done) {
      connection.input.consume(connection.input.bytes().size());
      last_input = io::now();
    }
    if (status != Status::blocked) break;
    const Instant deadline = std::min(last_moment, last_input + (session.draining ? brief : 2s));
    in_time = co_await session.waiter.until(deadline);
  }
}

}  // namespace

void Server::drain() {
  draining_ = true;
  io::Loop::current().wake_all();
}

io::Task<> Server::serve(Accepted accepted) {
  Session session(std::move(accepted.descriptor), limits_, draining_);
  Duration patience = accepted.over_limit ? brief : limits_.head_timeout;
  const bool greeted = co_await greet(session, accepted, patience);
  Sequel sequel = greeted ? Sequel::keep : Sequel::abandon;
  while (sequel == Sequel::keep) {
    const bool arrived = co_await await_request(session, patience);
    if (!arrived && !accepted.over_limit) co_return;
    sequel = co_await serve_one(session, accepted.over_limit);
    patience = limits_.idle_timeout;
  }
  const Duration longest = accepted.over_limit ? brief : 30s;
  if (sequel == Sequel::close) co_await linger(session, longest);
}

io::Task<bool> Server::greet(Session& session, const Accepted& accepted, Duration patience) {
  session.peer.ip = accepted.peer;
  if (accepted.peer) session.peer.ip_text = accepted.peer->to_string();
  if (!tls_) co_return true;
  io::TlsSession tls = tls_->get()->server_session();
  const Instant deadline = io::now() + patience;
  const Status status =
      co_await session.connection.handshake(std::move(tls), session.waiter, deadline);
  if (status != Status::done) co_return false;
  session.peer.uses_tls = true;
  session.peer.certificate = session.connection.socket.peer_certificate();
  co_return true;
}

io::Task<bool> Server::await_request(Session& session, Duration patience) const {
  Connection& connection = session.connection;
  const Instant idle_since = io::now();
  for (;;) {
    // Some clients end a body with a spare line break (RFC 9112, section 2.2).
    while (connection.input.bytes().starts_with("\r\n")) connection.input.consume(2);
    if (!connection.input.empty() && connection.input.bytes() != "\r") co_return true;
    const Status status = connection.fill();
    if (status == Status::done) continue;
    if (status != Status::blocked) co_return false;
    connection.rest();
    const Instant deadline = idle_since + (draining_ ? std::min(brief, patience) : patience);
    const bool in_time = co_await session.waiter.until(deadline);
    if (!in_time) co_return false;
  }
}

io::Task<Sequel> Server::serve_one(Session& session, bool over_limit) {
  Exchange exchange(session);
  if (over_limit) {
    exchange.set_problem({503, "There are more connections than limits.connections allows."});
  } else {
    const bool whole = co_await exchange.read_head();
    if (!whole) co_return Sequel::abandon;
  }
  co_await handler_(exchange);
  co_return exchange.sequel();
}

}  // namespace holdfast::http
