#include "proxy/gateway/gateway.hpp"

#include "proxy/gateway/responses.hpp"

namespace holdfast::gateway {
namespace {

using Stream = http::Relay::Stream;

/// A stream is asked about on its schedule, and as soon as its credential expires.
Instant next_recheck(const rules::Request& request) {
  if (!request.operation->recheck) return Instant::max();
  Duration wait = *request.operation->recheck;
  if (request.subject && request.subject->expires) {
    const auto left = std::chrono::ceil<Duration>(*request.subject->expires - io::wall_time());
    wait = std::clamp(left, Duration(1), wait);
  }
  return io::now() + wait;
}

}  // namespace

Gateway::Gateway(Shared& shared, evidence::Sink& sink, std::size_t worker)
    : shared_(shared),
      intake_(shared),
      decider_(shared, worker),
      recorder_(shared, sink, worker),
      upstream_pool_(shared.upstream) {}

io::Task<> Gateway::serve(http::Exchange& exchange) {
  Visit visit(exchange, decider_.edition(), shared_);
  Upstream upstream(visit, upstream_pool_, shared_);

  // Canonical path, route and identity. Only a refusal or a public route is settled here.
  std::optional<Ruling> ruling = co_await intake_.admit(visit);
  for (;; ruling.reset()) {
    if (!ruling) ruling = co_await decider_.decide(visit.inquiry, exchange.waiter());
    Verdict verdict = weigh(std::move(*ruling), visit.inquiry);
    if (!verdict.permit) co_return co_await refuse(visit, verdict.report);

    std::optional<http::RelayFailure> failure;
    if (!upstream.connected()) failure = co_await upstream.connect();
    if (failure) {
      note_failure(verdict.report, std::move(*failure));
      co_return co_await refuse(visit, verdict.report);
    }
    // If connecting outlasted the allow, the loop asks again.
    if (io::now() < verdict.permit->expires()) {
      co_return co_await forward(visit, upstream, std::move(*verdict.permit), verdict.report);
    }
  }
}

Verdict Gateway::weigh(Ruling ruling, const Inquiry& inquiry) const {
  Verdict verdict = verdict_on(std::move(ruling));
  if (!verdict.permit || inquiry.is_public() || recorder_.can_record()) return verdict;
  return verdict_on(rules::CannotDetermine(rules::cause::evidence_unavailable,
                                           rules::Fault::not_the_pdps_health));
}

io::Task<> Gateway::refuse(Visit& visit, const Report& report) {
  const http::Head& head = visit.exchange.head();
  recorder_.decision(visit.inquiry, report);
  if (report.outcome != rules::Outcome::none && !http::is_safe(head.method)) {
    recorder_.execution(visit.inquiry, report);
  }
  recorder_.count(visit.inquiry, report);
  return visit.exchange.respond(own_response(visit.inquiry, report, head, shared_.settings));
}

// What may change something is recorded before it is sent. A read gets a single record, which
// waits for the status.
io::Task<> Gateway::forward(Visit& visit, Upstream& upstream, rules::Permit permit,
                            Report& report) {
  const Inquiry& inquiry = visit.inquiry;
  const http::Head& head = visit.exchange.head();
  const bool only_reads = http::is_safe(head.method);
  if (!only_reads) recorder_.decision(inquiry, report);

  std::optional<http::RelayFailure> failure = co_await upstream.send(std::move(permit));
  if (failure) {
    note_failure(report, std::move(*failure));
  } else {
    report.status = upstream.begin_response();
    report.outcome = rules::Outcome::completed;
  }
  if (only_reads) recorder_.decision(inquiry, report);
  recorder_.count(inquiry, report);

  if (failure) {
    upstream.cut();
    if (!only_reads) recorder_.execution(inquiry, report);
    http::Response response = own_response(inquiry, report, head, shared_.settings);
    co_return co_await visit.exchange.respond(std::move(response));
  }
  const Stream ending = co_await stream_while_allowed(visit, upstream);
  if (ending == Stream::upstream_failed) {
    report.outcome = rules::Outcome::indeterminate;
    report.detail = "the response broke off";
    recorder_.count_broken_response(inquiry);
  }
  if (!only_reads || ending == Stream::upstream_failed) recorder_.execution(inquiry, report);
}

io::Task<Stream> Gateway::stream_while_allowed(Visit& visit, Upstream& upstream) {
  Inquiry& inquiry = visit.inquiry;
  for (;;) {
    const Stream ending = co_await upstream.stream(next_recheck(inquiry.request));
    if (ending != Stream::paused) co_return ending;

    inquiry.renew(pdp::Attempt::recheck);
    std::optional<Ruling> ruling = co_await intake_.identify(visit);
    if (!ruling) ruling = co_await decider_.decide(inquiry, visit.exchange.waiter());
    Verdict verdict = weigh(std::move(*ruling), inquiry);
    verdict.report.status = 0;
    recorder_.decision(inquiry, verdict.report);
    recorder_.count(inquiry, verdict.report);
    if (!verdict.permit) {
      upstream.cut();
      co_return ending;
    }
  }
}

}  // namespace holdfast::gateway
