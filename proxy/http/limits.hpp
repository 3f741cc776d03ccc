#pragma once

#include "formats/units.hpp"

namespace holdfast::http {

struct HeadLimits {
  std::size_t bytes = 32 * kibibyte;
  std::size_t fields = 100;
};

/// Heads from servers that the operator chose may be larger than a caller's.
inline constexpr HeadLimits response_head_limits{128 * kibibyte, 1000};

struct ServerLimits {
  HeadLimits head;
  Duration head_timeout = std::chrono::seconds(10);
  /// Between requests, and also for a body or stream that has stopped moving.
  Duration idle_timeout = std::chrono::seconds(75);
  /// At once, on one HTTP/2 connection.
  std::size_t streams = 100;
};

}  // namespace holdfast::http
