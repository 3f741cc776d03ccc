#include "proxy/gateway/gateway.hpp"

#include "formats/overloaded.hpp"
#include "proxy/durable/status_resource.hpp"
#include "proxy/gateway/cors.hpp"
#include "proxy/gateway/forwarding.hpp"
#include "proxy/gateway/responses.hpp"
#include "proxy/gateway/rpc_responses.hpp"
#include "proxy/support/log.hpp"

namespace holdfast::gateway {

using decision::Ending;
using decision::LiveRequest;
using decision::OwnResponse;
using decision::PermitExpired;

namespace {

net::Task<Ending> answer_preflight(const http::RequestHead& request) {
  co_return preflight_response(request);
}

}  // namespace

net::Task<> Gateway::serve(http::Downstream& caller) {
  LiveRequest live(caller, services_.decider.worker_rules(), services_.shared);
  Forwarding forwarding(services_, intake_, live);
  const Overloaded carry_out{
      [&](Forward& forward) { return forwarding.run(std::move(forward.permit)); },
      [&](ExecuteOnce& once) {
        return durable::execute_once(services_, live, std::move(once.permit));
      },
      [&](Defer& defer) { return durable::defer(services_, live, defer.wait); },
      [&](Escalate& escalate) { return durable::escalate(services_, live, escalate.wait); },
      [&](Refuse& refusal) { return refuse(live, refusal); },
      [&](Describe& /*describe*/) { return refuse(live, Refuse{}); },
      [&](ShowStatus& /*show*/) { return durable::serve_status_resource(services_, live); },
      [&](AnswerPreflight& /*answer*/) { return answer_preflight(caller.head()); },
  };
  Ending ending;
  try {
    do {
      Action action = co_await authorize(live);
      ending = co_await std::visit(carry_out, action);
      if (std::holds_alternative<PermitExpired>(ending)) ending = after_expired_permit(live);
    } while (std::holds_alternative<PermitExpired>(ending));
  } catch (const std::exception& error) {
    ending = after_error(live, error);
  }
  if (std::holds_alternative<OwnResponse>(ending)) ending = conclude(live);
  if (auto* response = std::get_if<http::Response>(&ending);
      response != nullptr && !caller.was_cancelled()) {
    add_cors_headers(response->headers, caller.head(), live.context.rules().cors);
    net::Task<> responding = caller.respond(std::move(*response));
    co_await std::move(responding);
  }
}

net::Task<Action> Gateway::authorize(LiveRequest& live) {
  if (live.questions == 0) {
    Intake::Admission admission = co_await intake_.admit(live);
    if (std::holds_alternative<Intake::ForTheProxy>(admission)) co_return ShowStatus{};
    if (std::holds_alternative<Intake::Preflight>(admission)) co_return AnswerPreflight{};
    if (auto* result = std::get_if<decision::Result>(&admission))
      co_return action_for(live, decision::decision_on(std::move(*result)));
  }
  ++live.questions;
  decision::Decision decided =
      co_await services_.decider.decide(live.context, live.caller.waiter());
  co_return action_for(live, std::move(decided));
}

Action Gateway::action_for(LiveRequest& live, decision::Decision decided) const {
  Action action = choose_action(live, std::move(decided));
  if (services_.shared.settings.is_shadow) return without_effect(live, std::move(action));
  return action;
}

net::Task<Ending> Gateway::refuse(LiveRequest& live, Refuse refusal) {
  if (!refusal.may_be_repeat) co_return OwnResponse{};
  co_return co_await durable::refuse_unless_repeated(services_, live);
}

// The unused allow has a record of its own, so the next question takes a new id.
Ending Gateway::after_expired_permit(LiveRequest& live) {
  note_failure(live.report,
               {http::Failure::Kind::timeout, "the allow expired before the upstream was reached"});
  if (live.questions >= most_questions) return OwnResponse{};
  live.report.status = 0;
  record(live);
  live.is_recorded = false;
  live.context.renew_id();
  return PermitExpired{};
}

Ending Gateway::after_error(LiveRequest& live, const std::exception& error) {
  log::error("internal error in request {}: {}", live.context.decision_id, error.what());
  const rules::CannotDetermine failure(rules::cause::internal_error,
                                       rules::Fault::not_the_pdps_health);
  decision::Report& report = live.report;
  if (!live.may_have_taken_effect && !live.is_recorded) {
    report = decision::decision_on(failure).report;
    return OwnResponse{};
  }
  report.failure = failure;
  report.outcome = rules::Outcome::indeterminate;
  if (!live.caller.has_begun_response()) report.status = 503;
  if (live.is_recorded) services_.recorder.execution(live.context, report);
  if (!live.caller.has_begun_response()) return OwnResponse{};
  live.caller.abort_response();
  return decision::Answered{};
}

void Gateway::record(LiveRequest& live) {
  if (std::exchange(live.is_recorded, true)) return;
  services_.recorder.decision(live.context, live.report);
  if (live.report.outcome != rules::Outcome::none && !http::is_safe(live.caller.head().method))
    services_.recorder.execution(live.context, live.report);
}

http::Response Gateway::conclude(LiveRequest& live) {
  record(live);
  services_.recorder.count(live.context, live.report);
  const decision::Settings& settings = services_.shared.settings;
  http::Response response = own_response(live.context, live.report, live.caller.head(), settings);
  if (expects_rpc_status(live.caller.head())) restate_for_rpc(live, settings, response);
  return response;
}

}  // namespace holdfast::gateway
