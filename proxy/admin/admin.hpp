#pragma once

#include "proxy/evidence/sink.hpp"
#include "proxy/gateway/shared.hpp"
#include "proxy/http/acceptor.hpp"
#include "proxy/http/exchange.hpp"

namespace holdfast::admin {

/// The parts of the process that the admin port reports on.
struct Observed {
  const gateway::Shared& gateway;
  const evidence::Sink& evidence;
  const io::Reloader& reloader;
  const http::Acceptor& acceptor;
};

/// Serves probes, metrics and the assertion's public keys.
class Admin {
 public:
  explicit Admin(Observed observed) : observed_(observed) {}

  io::Task<> serve(http::Exchange& exchange) const {
    return exchange.respond(response_to(exchange));
  }

  /// Readiness depends on nothing else: a pod must be able to start, and to answer, in an outage.
  void announce_shutdown() { shutting_down_ = true; }

 private:
  [[nodiscard]] http::Response response_to(const http::Exchange& exchange) const;

  Observed observed_;
  bool shutting_down_ = false;
};

}  // namespace holdfast::admin
