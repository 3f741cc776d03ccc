#pragma once

#include "formats/units.hpp"

namespace holdfast::http1 {

struct HeadLimits {
  std::size_t bytes = 32 * kibibyte;
  std::size_t fields = 100;
};

/// Heads from servers that the operator chose may be larger than a caller's.
inline constexpr HeadLimits response_head_limits{128 * kibibyte, 1000};

/// The most that one chunk's header, or all the trailers, may take.
inline constexpr std::size_t longest_chunk_framing = 16 * kibibyte;

struct ServerLimits {
  HeadLimits head;
  Duration head_timeout = std::chrono::seconds(10);
  /// Between requests, and also for a body or stream that has stopped moving.
  Duration idle_timeout = std::chrono::seconds(75);
};

}  // namespace holdfast::http1
