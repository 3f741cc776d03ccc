#include "proxy/http2/pool.hpp"

#include "proxy/http2/client_stream.hpp"

namespace holdfast::http2 {
namespace {

using http::Failure;

class MultiplexingPool final : public http::Pool {
 public:
  explicit MultiplexingPool(http::Origin origin) : dialer_(std::move(origin), true) {}

  http::Dialer& dialer() override { return dialer_; }

  // A server says GOAWAY before it closes, so even a request that cannot be resent takes any.
  std::unique_ptr<http::Upstream> take_idle(http::Reuse /*reuse*/, net::Waiter& waiter) override {
    std::erase_if(connections_, [](const auto& each) { return each.expired(); });
    const Instant now = support::now();
    for (const std::weak_ptr<ClientConnection>& each : connections_) {
      std::shared_ptr<ClientConnection> connection = each.lock();
      if (!connection->has_room()) continue;
      if (dialer_.is_current(connection->line(), now))
        return std::make_unique<ClientStream>(std::move(connection), waiter, true);
      connection->retire();
    }
    return nullptr;
  }

  net::Task<Connected> connect(http::Reuse reuse, net::Waiter& waiter, Instant deadline) override {
    if (reuse == http::Reuse::never) co_return co_await open(false, waiter, deadline);
    while (const std::shared_ptr<Attempt> others = attempt_.lock()) {
      others->followers.push_back(waiter.waker());
      bool in_time = true;
      while (in_time && !others->has_ended) in_time = co_await waiter.until(deadline);
      if (const std::optional<Failure>& failure = others->failure) co_return *failure;
      if (std::unique_ptr<http::Upstream> stream = take_idle(reuse, waiter))
        co_return std::move(stream);
      if (!in_time) co_return Failure(Failure::Kind::timeout, "connect: timed out");
    }
    const auto attempt = std::make_shared<Attempt>();
    attempt_ = attempt;
    const auto announce = [this](Attempt* ended) {
      attempt_.reset();
      ended->has_ended = true;
      for (const net::Waker& follower : ended->followers) follower.wake();
    };
    const std::unique_ptr<Attempt, decltype(announce)> announcing(attempt.get(), announce);
    Connected made = co_await open(true, waiter, deadline);
    if (const auto* failure = std::get_if<Failure>(&made)) attempt->failure = *failure;
    co_return made;
  }

  void give_back(std::unique_ptr<http::Upstream> /*upstream*/) override {}

 private:
  /// A connection that is being made. Requests that come meanwhile wait for it.
  struct Attempt {
    std::vector<net::Waker> followers;
    std::optional<Failure> failure;
    bool has_ended = false;
  };

  net::Task<Connected> open(bool is_shared, net::Waiter& waiter, Instant deadline) {
    http::Dialer::Dialed dialed = co_await dialer_.dial(waiter, deadline);
    if (auto* failure = std::get_if<Failure>(&dialed)) co_return std::move(*failure);
    const auto connection = std::make_shared<ClientConnection>(std::get<0>(std::move(dialed)));
    net::spawn(ClientConnection::run(connection));
    std::optional<Failure> failure = co_await connection->await_greeting(waiter, deadline);
    if (failure) co_return std::move(*failure);
    auto stream = std::make_unique<ClientStream>(connection, waiter, false);
    is_shared ? connections_.push_back(connection) : connection->retire();
    co_return std::move(stream);
  }

  http::Dialer dialer_;
  std::vector<std::weak_ptr<ClientConnection>> connections_;
  std::weak_ptr<Attempt> attempt_;
};

}  // namespace

std::unique_ptr<http::Pool> make_pool(http::Origin origin) {
  return std::make_unique<MultiplexingPool>(std::move(origin));
}

}  // namespace holdfast::http2
