#pragma once

#include <vector>

#include "proxy/http/downstream.hpp"
#include "proxy/identity/api_keys.hpp"
#include "proxy/identity/tokens.hpp"

namespace holdfast::identity {

inline constexpr std::string_view api_key_header = "x-api-key";

/// Every configured way to identify a caller, with its files loaded. Shared by all workers.
struct Methods {
  Methods(Settings chosen, support::Reloader& reloader, formats::Problems& problems);

  /// A subject that was identified earlier, as it stands now. Null if its API key, its issuer or
  /// its kind of credential is no longer accepted.
  [[nodiscard]] SubjectPtr recheck(const SubjectPtr& earlier) const;

  Settings settings;
  std::vector<Issuer> issuers;
  /// Null without API keys.
  support::Reloading<ApiKeys> api_keys;
};

/// Identifies callers for one worker. A token or key comes first, then a trusted proxy's header,
/// then the client's certificate. A bad credential never falls through to the next.
class Authenticator {
 public:
  explicit Authenticator(const Methods& methods, std::size_t cache_size = 256 * kibibyte)
      : methods_(methods), tokens_(methods.issuers, cache_size) {}

  net::Task<Identified> identify(http::Downstream& caller, bool peer_is_trusted);

 private:
  [[nodiscard]] Identified by_api_key(std::string_view key) const;

  const Methods& methods_;
  TokenVerifier tokens_;
};

}  // namespace holdfast::identity
