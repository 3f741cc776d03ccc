#include "proxy/gateway/forwarding.hpp"

#include "proxy/decision/own_headers.hpp"
#include "proxy/http/relay.hpp"

namespace holdfast::gateway {
namespace {

using End = http::Relay::End;

http::Reuse reuse_for(const http::RequestHead& head) {
  return http::is_safe(head.method) && !head.body.follows ? http::Reuse::freely
                                                          : http::Reuse::cautiously;
}

/// A stream is asked about on its schedule, and as soon as its credential expires.
Instant next_recheck(const rules::Request& request) {
  const std::optional<Duration> interval = request.operation->recheck;
  if (!interval) return Instant::max();
  const std::optional<WallTime> expires = request.subject ? request.subject->expires : std::nullopt;
  const Duration left =
      expires ? std::chrono::ceil<Duration>(*expires - support::wall_time()) : *interval;
  return support::now() + std::clamp(left, Duration(1), *interval);
}

std::string_view explain(End ending) {
  switch (ending) {
    case End::finished: break;
    case End::upstream_failed: return "the response broke off";
    case End::caller_left: return "the caller left before the response ended";
    case End::closed_by_proxy: return "the proxy closed the response before it ended";
  }
  return "";
}

}  // namespace

Forwarding::Forwarding(decision::Services& services, Intake& intake, decision::LiveRequest& live)
    : services_(services),
      intake_(intake),
      live_(live),
      only_reads_(http::is_safe(live.caller.head().method)),
      exchange_(services.upstream_for(live.caller.head()), reuse_for(live.caller.head()),
                services.shared.settings.upstream.timeouts, live.caller.waiter()) {}

// What may change something is recorded before it is sent. A read gets a single record, which
// waits for the status.
net::Task<decision::Ending> Forwarding::run(rules::Permit permit) {
  const decision::DecisionContext& context = live_.context;
  decision::Report& report = live_.report;
  decision::Recorder& recorder = services_.recorder;
  std::optional<http::Failure> failure;
  if (!exchange_.take_idle()) failure = co_await exchange_.connect();
  if (!failure) failure = live_.check_still_wanted();
  if (failure) {
    note_failure(report, *failure);
    co_return decision::OwnResponse{};
  }
  if (support::now() >= permit.expires()) co_return decision::PermitExpired{};

  if (!only_reads_) record_decision();
  add_authority(live_.outgoing, permit, context, services_.shared);
  http::Recheck rechecks{next_recheck(context.request), [this] { return recheck(); }};
  live_.may_have_taken_effect = true;
  exchange_.send(
      {&live_.outgoing, live_.caller.body(), &live_.caller, &rechecks, permit.expires()});
  failure = co_await exchange_.await_response();
  if (failure) {
    note_failure(report, *failure);
    only_reads_ ? record_decision() : recorder.execution(context, report);
    if (report.status != 0) co_return decision::OwnResponse{};
    recorder.count(context, report);
    co_return decision::Answered{};
  }

  http::ResponseHead response = exchange_.take_response();
  report.status = response.status;
  report.outcome = rules::Outcome::completed;
  if (only_reads_) record_decision();
  mark_response(response.headers, context, report);
  http::Relay relay(exchange_, live_.caller, response);
  recorder.count(context, report);
  const End end = co_await relay.run(rechecks);
  if (end == End::finished && live_.rpc == http::Rpc::grpc)
    report.grpc_status = relay.grpc_status();
  if (end != End::finished) {
    report.outcome = rules::Outcome::indeterminate;
    report.detail = explain(end);
  }
  if (end == End::upstream_failed) recorder.count_broken_response(context);
  if (!only_reads_ || end == End::upstream_failed) recorder.execution(context, report);
  co_return decision::Answered{};
}

void Forwarding::record_decision() {
  services_.recorder.decision(live_.context, live_.report);
  live_.is_recorded = true;
}

net::Task<std::optional<Instant>> Forwarding::recheck() {
  Intake::Refusal refusal = co_await intake_.identify(live_);
  const decision::DecisionContext context = live_.context.as_recheck();
  decision::Decision decided;
  if (refusal) {
    decided = decision::decision_on(std::move(*refusal));
  } else {
    decided = co_await services_.decider.decide(context, live_.caller.waiter());
  }
  decided.report.status = 0;
  services_.recorder.decision(context, decided.report);
  services_.recorder.count(context, decided.report);
  if (!decided.permit) co_return std::nullopt;
  co_return next_recheck(context.request);
}

}  // namespace holdfast::gateway
