#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "proxy/decision/settings.hpp"
#include "proxy/http/downstream.hpp"

namespace holdfast::gateway {

/// Whether an application could take `name` for `canonical`, which is in lower case with hyphens.
/// CGI and its heirs ignore case, and read `-`, `_` and `.` alike.
bool folds_to(std::string_view name, std::string_view canonical);
std::string folded(std::string_view name);

/// Whether only Holdfast may set it.
bool is_reserved(std::string_view name);

/// Which of a caller's headers are believed and passed on.
class HeaderPolicy {
 public:
  explicit HeaderPolicy(const Settings& settings);

  [[nodiscard]] bool trusts(const std::optional<net::Ip>& peer) const;

  /// Whether the PDP and the upstream may see a caller's header.
  [[nodiscard]] bool passes(std::string_view name, bool peer_is_trusted) const;

  /// The nearest address in the chain of proxies that is not itself a trusted proxy.
  [[nodiscard]] std::string client_ip(const http::Head& head, const http::Peer& peer,
                                      bool peer_is_trusted) const;

  /// Appends the caller's fields that pass, and then those that a proxy adds.
  void append_forwarded(std::string& out, const http::Head& head, const http::Peer& peer,
                        bool peer_is_trusted) const;

 private:
  std::vector<net::Network> trusted_proxies_;
  /// Folded.
  std::vector<std::string> never_;
  /// As they must be spelt, and folded.
  std::vector<std::pair<std::string, std::string>> identity_headers_;
};

/// The 32 digits of a valid `traceparent`, or nothing.
std::string_view trace_id(const http::Head& head);

/// Whether the caller says that it understands a 202 (RFC 7240).
bool prefers_async(const http::Head& head);

}  // namespace holdfast::gateway
