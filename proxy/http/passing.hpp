#pragma once

#include <string_view>

#include "proxy/http/exchange.hpp"

namespace holdfast::http {

/// Another server's response on its way to the caller, framed for this hop.
class Passing {
 public:
  /// Queues the head, with `fields` as its end-to-end header lines.
  Passing(Exchange& exchange, const Head& response, std::string_view fields, bool has_body);

  [[nodiscard]] bool chunked() const { return chunked_; }

  /// Sends a piece of the body, and with `last` ends it. False if the caller is gone.
  io::Task<bool> send(std::string_view piece, bool last);

  /// For a body that was sent by other means.
  void mark_complete() { exchange_.sequel_ = sequel_; }

  /// Ends it in a way that the caller cannot mistake for its natural end.
  void cut();

 private:
  Exchange& exchange_;
  bool chunked_ = false;
  bool ends_by_closing_ = false;
  Exchange::Sequel sequel_ = Exchange::Sequel::close;
};

inline constexpr std::string_view upgrade_fields = "Connection: Upgrade\r\nUpgrade: websocket\r\n";

}  // namespace holdfast::http
