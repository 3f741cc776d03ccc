#pragma once

#include <optional>

#include "proxy/gateway/shared.hpp"
#include "proxy/store/store.hpp"
#include "rules/membership.hpp"

namespace holdfast::admin {

struct Settings {
  /// Without it, nobody is an operator.
  std::optional<rules::Membership> operators;
  std::vector<io::Network> trusted_proxies;
};

/// Serves `/v1/`, where an operator can settle a request that nothing else can.
class Operators {
 public:
  Operators(Settings settings, const gateway::Shared& shared, store::Store& store);

  io::Task<http::Response> serve(http::Exchange& exchange);

 private:
  io::Task<identity::Identified> identify(http::Exchange& exchange);
  io::Task<http::Response> resolve(http::Exchange& exchange, std::string id,
                                   const rules::Subject& who);

  Settings settings_;
  store::Store& store_;
  std::optional<identity::Authenticator> authenticator_;
  io::Allowance body_memory_{mebibyte};
};

}  // namespace holdfast::admin
