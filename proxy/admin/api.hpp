#pragma once

#include <optional>
#include <vector>

#include "proxy/admin/call.hpp"
#include "proxy/http/exchange.hpp"

namespace holdfast::admin {

struct Settings {
  /// Without it, nobody is an operator.
  std::optional<rules::Membership> operators;
  std::vector<io::Network> trusted_proxies;
};

/// Serves `/v1/`: identifies the caller, checks their role, and finds what answers the route.
class Api {
 public:
  Api(Settings settings, const gateway::Shared& shared, evidence::Sink& sink, store::Store& store,
      recovery::Recovery& recovery);

  io::Task<http::Response> serve(http::Exchange& exchange);

 private:
  struct Route;

  [[nodiscard]] bool trusts(const http::Exchange& exchange) const;
  io::Task<identity::Identified> identify(http::Exchange& exchange);
  io::Task<Answer> answer(const Route& route, Call& call, http::Exchange& exchange);
  io::Task<std::optional<Refusal>> read_body(http::Exchange& exchange, Call& call);
  void record(const Refusal& refusal, const Call& call);
  static const Route* find_route(std::string_view path, std::string& id);

  Settings settings_;
  const gateway::Shared& shared_;
  evidence::Sink& sink_;
  store::Store& store_;
  recovery::Recovery& recovery_;
  std::optional<identity::Authenticator> authenticator_;
  io::Allowance body_memory_{4 * mebibyte};
};

}  // namespace holdfast::admin
