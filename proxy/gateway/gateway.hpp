#pragma once

#include "proxy/gateway/context.hpp"
#include "proxy/gateway/intake.hpp"
#include "proxy/gateway/upstream.hpp"

namespace holdfast::gateway {

/// Serves requests on one worker.
class Gateway {
 public:
  Gateway(Shared& shared, evidence::Sink& sink, store::Store& store, std::size_t worker)
      : context_(shared, sink, store, worker), intake_(shared) {}

  /// A request's whole life.
  io::Task<> serve(http::Exchange& exchange);

 private:
  io::Task<bool> conclude(Visit& visit, Upstream& upstream, Verdict& verdict);
  io::Task<> forward(Visit& visit, Upstream& upstream, rules::Permit permit, Report& report);
  io::Task<std::optional<Instant>> ask_again(Visit& visit);

  Context context_;
  Intake intake_;
};

}  // namespace holdfast::gateway
