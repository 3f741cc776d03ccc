#pragma once

#include "proxy/gateway/decider.hpp"
#include "proxy/gateway/intake.hpp"
#include "proxy/gateway/recorder.hpp"
#include "proxy/gateway/upstream.hpp"

namespace holdfast::gateway {

/// Serves requests on one worker.
class Gateway {
 public:
  Gateway(Shared& shared, evidence::Sink& sink, std::size_t worker);

  /// A request's whole life.
  io::Task<> serve(http::Exchange& exchange);

 private:
  [[nodiscard]] Verdict weigh(Ruling ruling, const Inquiry& inquiry) const;
  io::Task<> refuse(Visit& visit, const Report& report);
  io::Task<> forward(Visit& visit, Upstream& upstream, rules::Permit permit, Report& report);
  io::Task<http::Relay::Stream> stream_while_allowed(Visit& visit, Upstream& upstream);

  Shared& shared_;
  Intake intake_;
  Decider decider_;
  Recorder recorder_;
  http::Pool upstream_pool_;
};

}  // namespace holdfast::gateway
