#pragma once

#include "proxy/http/upstream.hpp"
#include "proxy/http1/stream_channel.hpp"

namespace holdfast::http1 {

/// A base class, so that the stream exists before the channel that uses it.
struct OwnStream {
  explicit OwnStream(net::Waiter& waiter) : own_stream(waiter) {}
  net::Stream own_stream;
};

/// A connection to an origin. It carries one exchange at a time.
class ClientConnection final : OwnStream, public StreamChannel<http::Upstream, false> {
 public:
  ClientConnection(net::Waiter& waiter, const net::Address& peer)
      : OwnStream(waiter), StreamChannel(own_stream, response_head_limits), address(peer) {}

  using StreamChannel::stream;

  [[nodiscard]] bool is_reused() const override { return idle_since != Instant(); }
  void begin_request(const http::RequestHead& request, http::Reuse reuse) override;
  http::Progress next_head(http::ResponseHead& response) override;
  void begin_tunnel() override;
  net::Status flush() override;
  [[nodiscard]] http::Failure failure() const override;

  /// Whether its exchange has ended cleanly, with nothing left over.
  [[nodiscard]] bool can_serve_again() const;

  /// For the pool.
  net::Address address;
  std::uint64_t tls_version = 0;
  Instant idle_since;

 private:
  bool answers_head_ = false;
  bool is_last_request_ = false;
};

}  // namespace holdfast::http1
