#pragma once

#include <cstdint>
#include <string>

namespace holdfast::http {

/// Why a call brought back no whole response.
struct Failure {
  enum class Kind : std::uint8_t {
    timeout,
    /// DNS, connect, TLS, a reset, or a close before the end.
    unreachable,
    /// Not HTTP, or over a limit.
    malformed,
    /// This process is out of descriptors or ports. The server may be well.
    exhausted,
  };

  Kind kind;
  std::string detail;

  Failure(Kind what, std::string why) : kind(what), detail(std::move(why)) {}
};

}  // namespace holdfast::http
