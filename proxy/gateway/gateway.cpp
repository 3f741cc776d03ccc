#include "proxy/gateway/gateway.hpp"

#include "proxy/durable/execute_once.hpp"
#include "proxy/durable/status_resource.hpp"

namespace holdfast::gateway {
namespace {

using Stream = http::Relay::Stream;

/// A stream is asked about on its schedule, and as soon as its credential expires.
Instant next_recheck(const rules::Request& request) {
  const std::optional<Duration> interval = request.operation->recheck;
  if (!interval) return Instant::max();
  const std::optional<WallTime> expires = request.subject ? request.subject->expires : std::nullopt;
  const Duration left =
      expires ? std::chrono::ceil<Duration>(*expires - support::wall_time()) : *interval;
  return support::now() + std::clamp(left, Duration(1), *interval);
}

std::string_view describe(Stream ending) {
  switch (ending) {
    case Stream::finished: break;
    case Stream::upstream_failed: return "the response broke off";
    case Stream::caller_left: return "the caller left before the response ended";
    case Stream::closed_by_proxy: return "the proxy closed the response before it ended";
  }
  return "";
}

}  // namespace

net::Task<> Gateway::serve(http::Downstream& exchange) {
  LiveRequest visit(exchange, services_.decider.worker_rules(), services_.shared);
  Upstream upstream(live, services_.upstream, services_.shared);

  // Canonical path, route and identity. Only a refusal or a public route is settled here.
  std::optional<Result> ruling = co_await intake_.admit(live);
  if (!ruling && live.is_for_the_proxy) co_return co_await serve_status_resource(services_, live);

  // A second round comes only if the allow grew stale while the upstream was being reached.
  for (bool concluded = false; !concluded; ruling.reset()) {
    const bool asks = !ruling;
    if (!ruling) ruling = co_await services_.decider.decide(live.context, exchange.waiter());
    Decision verdict = services_.weigh(std::move(*ruling), live.context);
    if (asks && live.executes_once && verdict.concerns_the_store()) {
      concluded = co_await conclude_once(services_, live, verdict);
    } else {
      concluded = co_await conclude(live, upstream, verdict);
    }
  }
}

net::Task<bool> Gateway::conclude(LiveRequest& live, Upstream& upstream, Decision& verdict) {
  std::optional<http::RelayFailure> failure;
  if (verdict.permit && !upstream.connected()) failure = co_await upstream.connect();
  if (failure) note_failure(verdict.report, *failure);
  if (failure || !verdict.permit) {
    co_await services_.refuse(live, verdict.report);
    co_return true;
  }
  if (support::now() >= verdict.permit->expires()) co_return false;
  co_await forward(live, upstream, std::move(*verdict.permit), verdict.report);
  co_return true;
}

// What may change something is recorded before it is sent. A read gets a single record, which
// waits for the status.
net::Task<> Gateway::forward(LiveRequest& live, Upstream& upstream, rules::Permit permit,
                            Report& report) {
  const DecisionContext& context = live.context;
  Recorder& recorder = services_.recorder;
  const bool only_reads = http::is_safe(live.caller.head().method);
  if (!only_reads) recorder.decision(context, report);

  http::Recheck recheck{next_recheck(context.request), [this, &live] { return ask_again(live); }};
  const std::optional<http::RelayFailure> failure =
      co_await upstream.send(std::move(permit), recheck);
  if (failure) {
    note_failure(report, *failure);
    only_reads ? recorder.decision(context, report) : recorder.execution(context, report);
    if (failure->status != 0) co_return co_await services_.answer(live, report);
    co_return recorder.count(context, report);
  }
  report.status = upstream.status();
  report.outcome = rules::Outcome::completed;
  if (only_reads) recorder.decision(context, report);
  recorder.count(context, report);

  const Stream ending = co_await upstream.pass_response_on(recheck);
  if (ending != Stream::finished) {
    report.outcome = rules::Outcome::indeterminate;
    report.detail = describe(ending);
  }
  if (ending == Stream::upstream_failed) recorder.count_broken_response(context);
  if (!only_reads || ending == Stream::upstream_failed) recorder.execution(context, report);
}

net::Task<std::optional<Instant>> Gateway::ask_again(LiveRequest& live) {
  std::optional<Result> ruling = co_await intake_.identify(live);
  const DecisionContext context = live.context.as_recheck();
  if (!ruling) ruling = co_await services_.decider.decide(context, live.caller.waiter());
  Decision verdict = services_.weigh(std::move(*ruling), context);
  verdict.report.status = 0;
  services_.recorder.decision(context, verdict.report);
  services_.recorder.count(context, verdict.report);
  if (!verdict.permit) co_return std::nullopt;
  co_return next_recheck(context.request);
}

}  // namespace holdfast::gateway
