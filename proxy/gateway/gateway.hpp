#pragma once

#include "proxy/decision/services.hpp"
#include "proxy/gateway/intake.hpp"
#include "proxy/gateway/upstream.hpp"

namespace holdfast::gateway {

/// Serves requests on one worker.
class Gateway {
 public:
  Gateway(Shared& shared, evidence::Sink& sink, store::Store& store, std::size_t worker)
      : services_(shared, sink, store, worker), intake_(shared) {}

  /// A request's whole life.
  net::Task<> serve(http::Downstream& exchange);

 private:
  net::Task<bool> conclude(LiveRequest& live, Upstream& upstream, Decision& verdict);
  net::Task<> forward(LiveRequest& live, Upstream& upstream, rules::Permit permit, Report& report);
  net::Task<std::optional<Instant>> ask_again(LiveRequest& live);

  Services services_;
  Intake intake_;
};

}  // namespace holdfast::gateway
