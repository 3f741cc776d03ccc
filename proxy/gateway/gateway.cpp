#include "proxy/gateway/gateway.hpp"

#include "proxy/gateway/once.hpp"
#include "proxy/gateway/status_resource.hpp"

namespace holdfast::gateway {
namespace {

using Stream = http::Relay::Stream;

/// A stream is asked about on its schedule, and as soon as its credential expires.
Instant next_recheck(const rules::Request& request) {
  const std::optional<Duration> interval = request.operation->recheck;
  if (!interval) return Instant::max();
  const std::optional<WallTime> expires = request.subject ? request.subject->expires : std::nullopt;
  const Duration left =
      expires ? std::chrono::ceil<Duration>(*expires - io::wall_time()) : *interval;
  return io::now() + std::clamp(left, Duration(1), *interval);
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

io::Task<> Gateway::serve(http::Exchange& exchange) {
  Visit visit(exchange, context_.decider.edition(), context_.shared);
  Upstream upstream(visit, context_.upstream, context_.shared);

  // Canonical path, route and identity. Only a refusal or a public route is settled here.
  std::optional<Ruling> ruling = co_await intake_.admit(visit);
  if (!ruling && visit.is_for_the_proxy) co_return co_await serve_status_resource(context_, visit);

  // A second round comes only if the allow grew stale while the upstream was being reached.
  for (bool concluded = false; !concluded; ruling.reset()) {
    const bool asks = !ruling;
    if (!ruling) ruling = co_await context_.decider.decide(visit.inquiry, exchange.waiter());
    Verdict verdict = context_.weigh(std::move(*ruling), visit.inquiry);
    if (asks && visit.executes_once && verdict.concerns_the_store()) {
      concluded = co_await conclude_once(context_, visit, verdict);
    } else {
      concluded = co_await conclude(visit, upstream, verdict);
    }
  }
}

io::Task<bool> Gateway::conclude(Visit& visit, Upstream& upstream, Verdict& verdict) {
  std::optional<http::RelayFailure> failure;
  if (verdict.permit && !upstream.connected()) failure = co_await upstream.connect();
  if (failure) note_failure(verdict.report, *failure);
  if (failure || !verdict.permit) {
    co_await context_.refuse(visit, verdict.report);
    co_return true;
  }
  if (io::now() >= verdict.permit->expires()) co_return false;
  co_await forward(visit, upstream, std::move(*verdict.permit), verdict.report);
  co_return true;
}

// What may change something is recorded before it is sent. A read gets a single record, which
// waits for the status.
io::Task<> Gateway::forward(Visit& visit, Upstream& upstream, rules::Permit permit,
                            Report& report) {
  const Inquiry& inquiry = visit.inquiry;
  Recorder& recorder = context_.recorder;
  const bool only_reads = http::is_safe(visit.exchange.head().method);
  if (!only_reads) recorder.decision(inquiry, report);

  http::Recheck recheck{next_recheck(inquiry.request), [this, &visit] { return ask_again(visit); }};
  const std::optional<http::RelayFailure> failure =
      co_await upstream.send(std::move(permit), recheck);
  if (failure) {
    note_failure(report, *failure);
    only_reads ? recorder.decision(inquiry, report) : recorder.execution(inquiry, report);
    if (failure->status != 0) co_return co_await context_.answer(visit, report);
    co_return recorder.count(inquiry, report);
  }
  report.status = upstream.status();
  report.outcome = rules::Outcome::completed;
  if (only_reads) recorder.decision(inquiry, report);
  recorder.count(inquiry, report);

  const Stream ending = co_await upstream.pass_response_on(recheck);
  if (ending != Stream::finished) {
    report.outcome = rules::Outcome::indeterminate;
    report.detail = describe(ending);
  }
  if (ending == Stream::upstream_failed) recorder.count_broken_response(inquiry);
  if (!only_reads || ending == Stream::upstream_failed) recorder.execution(inquiry, report);
}

io::Task<std::optional<Instant>> Gateway::ask_again(Visit& visit) {
  std::optional<Ruling> ruling = co_await intake_.identify(visit);
  const Inquiry inquiry = visit.inquiry.as_recheck();
  if (!ruling) ruling = co_await context_.decider.decide(inquiry, visit.exchange.waiter());
  Verdict verdict = context_.weigh(std::move(*ruling), inquiry);
  verdict.report.status = 0;
  context_.recorder.decision(inquiry, verdict.report);
  context_.recorder.count(inquiry, verdict.report);
  if (!verdict.permit) co_return std::nullopt;
  co_return next_recheck(inquiry.request);
}

}  // namespace holdfast::gateway
