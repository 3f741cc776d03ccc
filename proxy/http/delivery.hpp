#pragma once

#include <optional>
#include <string>

#include "proxy/http/relay.hpp"

namespace holdfast::http {

/// Sends one whole request on a connection of its own, so that no race with an idle connection's
/// closing can leave its fate in doubt, and never sends it again. It needs no caller.
class Delivery {
 public:
  Delivery(Pool& pool, const UpstreamTimeouts& timeouts, io::Waiter& waiter)
      : pool_(pool), timeouts_(timeouts), waiter_(waiter) {}

  io::Task<std::optional<RelayFailure>> connect();

  /// Whether the upstream has kept the connection open so far.
  [[nodiscard]] bool still_connected();

  /// `head` holds the request line and all fields but `Connection`.
  void start(std::string head, std::string_view body);

  /// Waits for the final response's head.
  io::Task<std::optional<RelayFailure>> await_response();
  [[nodiscard]] const Head& response() const { return response_; }
  [[nodiscard]] bool response_has_body() const { return has_body_; }

  /// Appends more of the body, if there is more. Invalid if it broke off or stalled.
  io::Task<Progress> read_body(std::string& into);

 private:
  Pool& pool_;
  const UpstreamTimeouts& timeouts_;
  io::Waiter& waiter_;
  Lease upstream_;
  std::string method_;
  Head response_;
  BodyReader body_;
  bool has_body_ = false;
};

}  // namespace holdfast::http
