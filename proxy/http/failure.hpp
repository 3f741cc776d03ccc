#pragma once

#include <cstdint>
#include <string>

namespace holdfast::http {

/// Why an exchange with a server brought back no whole response.
struct Failure {
  enum class Kind : std::uint8_t {
    timeout,
    /// DNS, connect, TLS, a reset, or a close before the end.
    unreachable,
    /// Not HTTP, or over a limit.
    malformed,
    /// This process is out of descriptors or ports. The server may be well.
    exhausted,
    /// The rest can happen only while a caller's request is relayed.
    callers_body_broken,
    callers_body_slow,
    callers_deadline,
    cancelled,
    ended_by_recheck,
  };

  Failure(Kind what, std::string_view why, bool was_sent = false)
      : kind(what), detail(why), may_have_arrived(was_sent) {}

  /// What a caller is told. Zero if it is told nothing.
  [[nodiscard]] int status() const {
    switch (kind) {
      case Kind::timeout: return 504;
      case Kind::callers_body_broken: return 400;
      case Kind::callers_body_slow:
      case Kind::callers_deadline: return 408;
      case Kind::cancelled:
      case Kind::ended_by_recheck: return 0;
      case Kind::unreachable:
      case Kind::malformed:
      case Kind::exhausted: break;
    }
    return 502;
  }

  Kind kind;
  std::string detail;
  /// False only if not one byte of the request was sent, or the server promised that it did
  /// nothing.
  bool may_have_arrived;
};

}  // namespace holdfast::http
