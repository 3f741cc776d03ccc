#pragma once

#include <functional>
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
  /// 502 or 504; a 4xx when the caller's own body failed; 0 when a recheck ended the exchange.
  int status;
  /// False only if not one byte was sent.
  bool may_have_arrived;
  std::string detail;
};

RelayFailure failure_to_connect(const Failure& failure);

/// When to stop the flow and ask whether it may go on. `ask` gives the next such time, or nothing
/// to end the exchange.
struct Recheck {
  Instant due = Instant::max();
  std::function<io::Task<std::optional<Instant>>()> ask;
};

/// Carries one exchange to the upstream and back, both directions at once.
/// Call `connect`, `send` and `stream`, in that order.
class Relay {
 public:
  enum class Stream : std::uint8_t { finished, upstream_failed, caller_left, closed_by_proxy };

  Relay(Exchange& exchange, Pool& pool, const UpstreamTimeouts& timeouts);

  io::Task<std::optional<RelayFailure>> connect(Instant not_after = Instant::max());
  [[nodiscard]] bool connected() const { return upstream_ != nullptr; }

  /// Sends the request and waits for the final response head. `head` holds the request line and
  /// the end-to-end fields. No attempt starts after `not_after`.
  io::Task<std::optional<RelayFailure>> send(std::string head, Instant not_after, Recheck& recheck);

  [[nodiscard]] const Head& response() const { return response_; }

  /// Relays the response, with `fields` as its end-to-end header lines, until the exchange ends.
  io::Task<Stream> stream(std::string fields, Recheck& recheck);

 private:
  [[nodiscard]] bool can_resend() const;
  void queue_request(std::string head);
  io::Task<std::optional<RelayFailure>> await_response(Recheck& recheck);
  Progress read_response_head();
  [[nodiscard]] RelayFailure failure(int status, std::string_view detail) const;
  std::optional<Stream> move_bytes(Pump& download);
  bool has_stalled(Pump::State download);

  Exchange& exchange_;
  Connection& caller_;
  Pool& pool_;
  const UpstreamTimeouts& timeouts_;
  Lease upstream_;
  std::uint64_t written_before_ = 0;
  bool sent_earlier_ = false;
  bool upstream_reusable_ = true;
  Pump upload_;
  HeadReader response_reader_{HeadReader::Of::response, response_head_limits};
  Head response_;
  std::size_t interim_responses_ = 0;
  std::string response_problem_;
  bool caller_has_closed_ = false;
  std::uint64_t moved_ = 0;
  Instant last_moved_;
  Instant stalls_at_;
};

}  // namespace holdfast::http
