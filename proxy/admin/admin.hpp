#pragma once

#include "proxy/admin/api.hpp"
#include "proxy/evidence/sink.hpp"
#include "proxy/gateway/shared.hpp"
#include "proxy/http/acceptor.hpp"
#include "proxy/http/exchange.hpp"
#include "proxy/recovery/recovery.hpp"
#include "proxy/snapshot/keeper.hpp"

namespace holdfast::admin {

/// The parts of the process that the admin port reports on.
struct Observed {
  const gateway::Shared& gateway;
  const evidence::Sink& evidence;
  const io::Reloader& reloader;
  const http::Acceptor& acceptor;
  const store::Store& store;
  const recovery::Recovery& recovery;
  const std::optional<snapshot::Keeper>& keeper;
};

/// Serves probes, metrics, the assertion's public keys, the console and the API.
class Admin {
 public:
  Admin(Observed observed, Api& api) : observed_(observed), api_(api) {}

  io::Task<> serve(http::Exchange& exchange);

  /// Readiness depends on nothing outside the process: a pod must be able to start in an outage.
  void announce_shutdown() { shutting_down_ = true; }

 private:
  [[nodiscard]] http::Response response_to(const http::Exchange& exchange) const;

  Observed observed_;
  Api& api_;
  bool shutting_down_ = false;
};

}  // namespace holdfast::admin
