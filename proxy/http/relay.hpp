#pragma once

#include <optional>
#include <string>

#include "proxy/http/exchange.hpp"
#include "proxy/http/pool.hpp"
#include "proxy/http/pump.hpp"

namespace holdfast::http {

struct UpstreamTimeouts {
  Duration connect = std::chrono::seconds(1);
  /// From the request's last byte to the response's head.
  Duration response = std::chrono::seconds(30);
};

/// Why the caller gets no response from the upstream.
struct RelayFailure {
  /// 502 or 504, or a 4xx when the caller's own body failed.
  int status;
  /// False only if not one byte was sent.
  bool may_have_arrived;
  std::string detail;
};

/// Carries one exchange to the upstream and back, both directions at once.
/// Call `connect`, `send`, `begin_response` and `stream`, in that order.
class Relay {
 public:
  enum class Stream : std::uint8_t { finished, paused, upstream_failed, caller_failed };

  Relay(Exchange& exchange, Pool& pool, const UpstreamTimeouts& timeouts);

  io::Task<std::optional<RelayFailure>> connect(Instant not_after = Instant::max());
  [[nodiscard]] bool connected() const { return upstream_ != nullptr; }

  /// Sends the request and waits for the final response head. `head` holds the request line and
  /// the end-to-end fields. No attempt starts after `not_after`.
  io::Task<std::optional<RelayFailure>> send(std::string head, Instant not_after);

  [[nodiscard]] const Head& response() const { return response_; }

  /// Queues the response's head, with `fields` as its end-to-end header lines.
  void begin_response(std::string_view fields);

  /// Relays until the exchange ends or `pause_at` comes. Nothing moves during a pause.
  io::Task<Stream> stream(Instant pause_at);

  /// Ends a paused stream in a way that the caller cannot mistake for its natural end.
  void cut();

 private:
  [[nodiscard]] bool can_resend() const;
  void queue_request(std::string head);
  io::Task<std::optional<RelayFailure>> await_response();
  Progress read_response_head();
  [[nodiscard]] RelayFailure failure(int status, std::string_view detail) const;
  [[nodiscard]] std::uint64_t bytes_moved() const;
  Stream finish();

  Exchange& exchange_;
  Connection& caller_;
  Pool& pool_;
  const UpstreamTimeouts& timeouts_;
  Lease upstream_;
  std::uint64_t written_before_ = 0;
  bool sent_earlier_ = false;
  bool upstream_reusable_ = true;
  std::optional<Pump> upload_;
  std::optional<Pump> download_;
  HeadReader response_reader_{HeadReader::Of::response, response_head_limits};
  Head response_;
  std::size_t interim_responses_ = 0;
  std::string response_problem_;
  BodyReader response_body_;
  bool caller_reads_until_close_ = false;
  Exchange::Sequel sequel_ = Exchange::Sequel::close;
  std::uint64_t moved_ = 0;
  Instant last_moved_;
};

}  // namespace holdfast::http
