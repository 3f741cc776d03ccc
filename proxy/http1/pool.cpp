#include "proxy/http1/pool.hpp"

#include <vector>

#include "proxy/http1/client_connection.hpp"
#include "proxy/net/resolver.hpp"

namespace holdfast::http1 {
namespace {

using namespace std::chrono_literals;
using http::Failure;
using net::Status;
using Connection = std::unique_ptr<ClientConnection>;

constexpr std::size_t most_idle = 1024;
constexpr auto longest_idle = 30s;
/// Shorter than the keep-alive of any common server; gunicorn's is two seconds.
constexpr auto longest_cautious_idle = 1s;

/// An idle connection has nothing to say: anything readable is a close or a stray response.
bool is_quiet(ClientConnection& connection) {
  return connection.stream().fill() == Status::blocked;
}

struct Idle {
  /// The most recently used comes last.
  std::vector<Connection> connections;
  /// Set while `close_stale` runs.
  net::Waiter* watcher = nullptr;
  bool closed = false;
};

net::Task<> close_stale(std::shared_ptr<Idle> idle) {
  net::Waiter waiter;
  idle->watcher = &waiter;
  // However this ends, no socket may be left pointing at the waiter.
  const auto unwatch = [](Idle* ended) {
    ended->connections.clear();
    ended->watcher = nullptr;
  };
  const std::unique_ptr<Idle, decltype(unwatch)> watching(idle.get(), unwatch);
  while (!idle->closed && !net::Loop::current().finishing()) {
    const Instant now = support::now();
    std::erase_if(idle->connections, [&](const Connection& connection) {
      return now - connection->idle_since >= longest_idle || !is_quiet(*connection);
    });
    const Instant oldest = idle->connections.empty() ? now : idle->connections[0]->idle_since;
    co_await waiter.until(oldest + longest_idle);
  }
}

class KeepAlivePool final : public http::Pool {
 public:
  explicit KeepAlivePool(http::Origin origin)
      : origin_(std::move(origin)), resolver_(origin_.url) {}

  ~KeepAlivePool() override {
    idle_->connections.clear();
    idle_->closed = true;
    if (idle_->watcher != nullptr) idle_->watcher->waker().wake();
  }

  [[nodiscard]] const http::Origin& origin() const override { return origin_; }

  std::unique_ptr<http::Upstream> take_idle(http::Reuse reuse, net::Waiter& waiter) override {
    std::vector<Connection>& idle = idle_->connections;
    const Instant now = support::now();
    while (!idle.empty()) {
      if (reuse == http::Reuse::cautiously) {
        if (now - idle.back()->idle_since > longest_cautious_idle) break;
        idle.back()->stream().socket.assume_readable();
      }
      Connection connection = std::move(idle.back());
      idle.pop_back();
      const bool current = resolver_.still_leads_to(connection->address, now) &&
                           (!origin_.tls || origin_.tls->version() == connection->tls_version);
      if (current && is_quiet(*connection)) {
        connection->stream().socket.set_waiter(waiter);
        return connection;
      }
    }
    return nullptr;
  }

  net::Task<Connected> connect(net::Waiter& waiter, Instant deadline) override {
    const std::vector<net::Address> addresses = co_await resolver_.addresses(waiter, deadline);
    if (addresses.empty())
      co_return Failure(Failure::Kind::unreachable, "DNS: " + resolver_.error());
    for (std::size_t tried = 0;; ++tried) {
      // A silent address must leave time for the ones after it.
      const auto untried = static_cast<int>(addresses.size() - tried);
      const Instant share = deadline - ((deadline - support::now()) / untried * (untried - 1));
      Connected attempt = co_await connect_to(addresses[tried], waiter, share);
      if (!std::holds_alternative<Failure>(attempt)) co_return attempt;
      if (untried == 1) {
        resolver_.doubt();
        co_return attempt;
      }
    }
  }

  void give_back(std::unique_ptr<http::Upstream> upstream) override {
    Connection connection(static_cast<ClientConnection*>(upstream.release()));
    if (!connection->can_serve_again() || idle_->connections.size() >= most_idle) return;
    if (idle_->watcher == nullptr) net::spawn(close_stale(idle_));
    if (idle_->watcher == nullptr || !is_quiet(*connection)) return;
    connection->stream().socket.set_waiter(*idle_->watcher);
    connection->stream().trim_buffers();
    connection->idle_since = support::now();
    idle_->connections.push_back(std::move(connection));
  }

 private:
  net::Task<Connected> connect_to(const net::Address& address, net::Waiter& waiter,
                                  Instant deadline) const {
    using Kind = Failure::Kind;
    Connection connection = std::make_unique<ClientConnection>(waiter, address);
    net::Socket& socket = connection->stream().socket;
    if (const net::ErrorCode error = socket.open(address)) {
      const Kind kind = error.value() == EAFNOSUPPORT ? Kind::unreachable : Kind::exhausted;
      co_return Failure(kind, "socket: " + error.message());
    }
    Status status = co_await socket.connect(address, deadline);
    if (status == Status::done && origin_.tls) {
      connection->tls_version = origin_.tls->version();
      net::TlsSession session = origin_.tls->get()->client_session(origin_.tls_name);
      status = co_await socket.handshake(std::move(session), deadline);
    }
    if (status == Status::done) co_return std::move(connection);
    if (status == Status::blocked) co_return Failure(Kind::timeout, "connect: timed out");
    co_return Failure(Kind::unreachable, "connect: " + connection->stream().why_ended());
  }

  http::Origin origin_;
  net::Resolver resolver_;
  std::shared_ptr<Idle> idle_ = std::make_shared<Idle>();
};

}  // namespace

std::unique_ptr<http::Pool> make_pool(http::Origin origin) {
  return std::make_unique<KeepAlivePool>(std::move(origin));
}

}  // namespace holdfast::http1
