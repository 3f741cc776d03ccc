#pragma once

#include <cstdint>
#include <memory>
#include <variant>

#include "proxy/http/connection.hpp"
#include "proxy/http/failure.hpp"
#include "proxy/http/origin.hpp"
#include "proxy/io/resolver.hpp"

namespace holdfast::http {

/// A connection to an origin.
class Outbound : public Connection {
 public:
  using Connection::Connection;

  /// Whether it has served before, so that the server may have closed it in the meantime.
  [[nodiscard]] bool reused() const { return idle_since_ != Instant(); }

 private:
  friend class Pool;

  io::Address address_;
  std::uint64_t tls_version_ = 0;
  Instant idle_since_;
};

using Lease = std::unique_ptr<Outbound>;

/// How a request bears the race in which a server closes an idle connection just as it is reused.
enum class Reuse : std::uint8_t {
  /// It can be sent again, so any idle connection will do.
  freely,
  /// It cannot, so it takes only one that was in use a moment ago and is still open now.
  cautiously,
};

/// One loop's keep-alive connections to one origin.
class Pool {
 public:
  explicit Pool(Origin origin);
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;
  ~Pool();

  [[nodiscard]] const Origin& origin() const { return origin_; }

  /// Null if there is none.
  Lease take_idle(Reuse reuse, io::Waiter& waiter);

  io::Task<std::variant<Lease, Failure>> connect(io::Waiter& waiter, Instant deadline);

  /// Keeps a connection whose last exchange ended cleanly.
  void give_back(Lease connection);

 private:
  struct Idle;

  static io::Task<> close_stale(std::shared_ptr<Idle> idle);
  io::Task<std::variant<Lease, Failure>> connect_to(const io::Address& address, io::Waiter& waiter,
                                                    Instant deadline);

  Origin origin_;
  io::Resolver resolver_;
  std::shared_ptr<Idle> idle_;
};

}  // namespace holdfast::http
