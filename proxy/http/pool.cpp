#include "proxy/http/pool.hpp"

#include <vector>

namespace holdfast::http {
namespace {

using namespace std::chrono_literals;
using io::Status;
using Kind = Failure::Kind;

constexpr std::size_t most_idle = 1024;
constexpr auto longest_idle = 30s;
/// Shorter than the keep-alive of any common server; gunicorn's is two seconds.
constexpr auto longest_cautious_idle = 1s;

/// An idle connection has nothing to say: anything readable is a close or a stray response.
bool is_quiet(Connection& connection) {
  return connection.fill() == Status::blocked;
}

}  // namespace

struct Pool::Idle {
  /// The most recently used comes last.
  std::vector<Lease> connections;
  /// Set while `close_stale` runs.
  io::Waiter* watcher = nullptr;
  bool closed = false;
};

Pool::Pool(Origin origin)
    : origin_(std::move(origin)), resolver_(origin_.url), idle_(std::make_shared<Idle>()) {}

Pool::~Pool() {
  idle_->connections.clear();
  idle_->closed = true;
  if (idle_->watcher != nullptr) idle_->watcher->waker().wake();
}

Lease Pool::take_idle(Reuse reuse, io::Waiter& waiter) {
  std::vector<Lease>& idle = idle_->connections;
  const Instant now = io::now();
  while (!idle.empty()) {
    if (reuse == Reuse::cautiously) {
      if (now - idle.back()->idle_since_ > longest_cautious_idle) break;
      idle.back()->socket.assume_readable();
    }
    Lease connection = std::move(idle.back());
    idle.pop_back();
    const bool current = resolver_.still_leads_to(connection->address_, now) &&
                         (!origin_.tls || origin_.tls->version() == connection->tls_version_);
    if (current && is_quiet(*connection)) {
      connection->socket.set_waiter(waiter);
      return connection;
    }
  }
  return nullptr;
}

void Pool::give_back(Lease connection) {
  if (!connection->input.empty() || idle_->connections.size() >= most_idle) return;
  if (idle_->watcher == nullptr) io::spawn(close_stale(idle_));
  if (idle_->watcher == nullptr || !is_quiet(*connection)) return;
  connection->socket.set_waiter(*idle_->watcher);
  connection->idle_since_ = io::now();
  connection->tidy();
  idle_->connections.push_back(std::move(connection));
}

io::Task<> Pool::close_stale(std::shared_ptr<Idle> idle) {
  io::Waiter waiter;
  idle->watcher = &waiter;
  // However this ends, no socket may be left pointing at the waiter.
  const auto unwatch = [](Idle* ended) {
    ended->connections.clear();
    ended->watcher = nullptr;
  };
  const std::unique_ptr<Idle, decltype(unwatch)> watching(idle.get(), unwatch);
  while (!idle->closed && !io::Loop::current().finishing()) {
    const Instant now = io::now();
    std::erase_if(idle->connections, [&](const Lease& connection) {
      return now - connection->idle_since_ >= longest_idle || !is_quiet(*connection);
    });
    const Instant oldest = idle->connections.empty() ? now : idle->connections[0]->idle_since_;
    co_await waiter.until(oldest + longest_idle);
  }
}

io::Task<std::variant<Lease, Failure>> Pool::connect(io::Waiter& waiter, Instant deadline) {
  const std::vector<io::Address> addresses = co_await resolver_.addresses(waiter, deadline);
  if (addresses.empty()) co_return Failure(Kind::unreachable, "DNS: " + resolver_.error());
  for (std::size_t tried = 0;; ++tried) {
    // A silent address must leave time for the ones after it.
    const auto untried = static_cast<int>(addresses.size() - tried);
    const Instant share = deadline - ((deadline - io::now()) / untried * (untried - 1));
    std::variant<Lease, Failure> attempt = co_await connect_to(addresses[tried], waiter, share);
    if (std::holds_alternative<Lease>(attempt)) co_return attempt;
    if (untried == 1) {
      resolver_.doubt();
      co_return attempt;
    }
  }
}

io::Task<std::variant<Lease, Failure>> Pool::connect_to(const io::Address& address,
                                                        io::Waiter& waiter, Instant deadline) {
  io::Descriptor socket = io::open_socket(address.family());
  if (!socket) {
    const Kind kind = errno == EAFNOSUPPORT ? Kind::unreachable : Kind::exhausted;
    co_return Failure(kind, "socket: " + io::error_text(errno));
  }
  Lease connection = std::make_unique<Outbound>(std::move(socket), waiter);
  connection->address_ = address;
  Status status = connection->socket.connect(address);
  for (bool in_time = true; status == Status::blocked && in_time;) {
    in_time = co_await waiter.until(deadline);
    status = connection->socket.connect(address);
  }
  if (status == Status::done && origin_.tls) {
    connection->tls_version_ = origin_.tls->version();
    io::TlsSession session = origin_.tls->get()->client_session(origin_.tls_name);
    status = co_await connection->handshake(std::move(session), waiter, deadline);
  }
  if (status == Status::done) co_return std::move(connection);
  if (status == Status::blocked) co_return Failure(Kind::timeout, "connect: timed out");
  co_return Failure(Kind::unreachable, "connect: " + connection->why_ended());
}

}  // namespace holdfast::http
