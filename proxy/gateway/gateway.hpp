#pragma once

#include "proxy/gateway/action.hpp"
#include "proxy/gateway/intake.hpp"

namespace holdfast::gateway {

/// Serves requests on one worker, whatever protocol they came by.
class Gateway {
 public:
  /// How often one request may be asked about, if each allow expires before it can be used.
  static constexpr int most_questions = 3;

  explicit Gateway(decision::Services& services)
      : services_(services), intake_(services.shared, services.store) {}

  /// A request's whole life.
  net::Task<> serve(http::Downstream& caller);

  /// The only decision path for a live request. It sends nothing upstream, and does not respond.
  net::Task<Action> authorize(decision::LiveRequest& live);

 private:
  Action action_for(decision::LiveRequest& live, decision::Decision decided) const;
  net::Task<decision::Ending> refuse(decision::LiveRequest& live, Refuse refusal);
  decision::Ending after_expired_permit(decision::LiveRequest& live);
  decision::Ending after_error(decision::LiveRequest& live, const std::exception& error);
  void record(decision::LiveRequest& live);
  http::Response conclude(decision::LiveRequest& live);

  decision::Services& services_;
  Intake intake_;
};

}  // namespace holdfast::gateway
