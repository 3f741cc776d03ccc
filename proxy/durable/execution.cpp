#include "proxy/durable/execution.hpp"

#include <fmt/core.h>

#include "proxy/durable/stored_response.hpp"
#include "proxy/decision/own_headers.hpp"
#include "proxy/support/random.hpp"

namespace holdfast::durable {

using http::Progress;
using Kind = store::Ending::Kind;

/// How many response timeouts an answer may take while nobody is receiving it.
constexpr int longest_unheard = 4;

Execution::Execution(Services& services, const DecisionContext& context, std::string request_id,
                     std::int64_t epoch, net::Waiter& waiter)
    : services_(services),
      context_(context),
      waiter_(waiter),
      delivery_(services.upstream, services.shared.settings.upstream.timeouts, waiter),
      claim_{std::move(request_id), support::random_id(), epoch} {}

net::Task<std::optional<http::RelayFailure>> Execution::connect() {
  std::optional<http::RelayFailure> failure = co_await delivery_.connect();
  claim_requested_ = support::now();
  co_return failure;
}

void Execution::give_back(std::string_view reason) {
  services_.store.end_later({claim_, Kind::never_sent, std::string(reason), {}, {}, {}});
}

void Execution::start(rules::Permit permit, std::string head, std::string_view body) {
  hold_.emplace(services_.store, claim_);
  append_authority(head, permit, context_, services_.shared);
  http::append_field(head, "Holdfast-Execution-Id", claim_.execution_id);
  // A process that was paused may no longer hold the claim that it was told it had.
  const Instant latest =
      std::min(permit.expires(), claim_requested_ + services_.store.settings().lease / 2);
  if (!delivery_.still_connected()) {
    failure_ = {502, false, "the connection closed before anything was sent"};
  } else if (support::now() >= latest) {
    failure_ = {504, false, "the claim was confirmed too late to act on"};
  } else {
    delivery_.start(std::move(head), body);
  }
}

net::Task<bool> Execution::conclude(Report& report, http::Downstream* caller) {
  store::Ending ending{claim_, Kind::completed, {}, {}, {}, {}};
  if (!failure_) failure_ = co_await delivery_.await_response();
  std::string body;
  if (!failure_) {
    const int status = delivery_.response().status;
    ending.upstream_status = report.status = status;
    if (status == 502 || status == 504) {
      // A gateway behind this one does not know what happened either.
      failure_ = {status, true, fmt::format("the upstream answered {}", status)};
    } else if (const Progress progress = co_await read_answer(body, caller);
               progress != Progress::complete) {
      failure_ = {502, true, "the response broke off"};
    }
  }
  if (failure_) {
    ending.kind = failure_->may_have_arrived ? Kind::indeterminate : Kind::never_sent;
    ending.reason = failure_->may_have_arrived ? "upstream.no-answer" : "execution.never-sent";
    note_failure(report, *failure_);
  } else {
    report.outcome = rules::Outcome::completed;
    if (!too_large_to_store_) ending.response = pack_answer(delivery_.response(), body);
  }
  // Before the caller hears the end, so that a retry finds the request settled.
  co_await store_ending(std::move(ending), report);

  if (caller != nullptr && !failure_ && !passing_) begin_passing(*caller);
  if (!passing_) co_return false;
  if (failure_ || caller_is_gone_) {
    passing_->cut();
  } else {
    co_await passing_->send(body, true);
  }
  co_return true;
}

// Leaves in `body` what the caller has not been sent. That is all of it, if it can be stored.
net::Task<Progress> Execution::read_answer(std::string& body, http::Downstream* caller) {
  const Instant started = support::now();
  const std::optional<Duration> recheck = context_.request.operation->recheck;
  for (Instant last_heard = started;;) {
    const Progress progress = co_await delivery_.read_body(body);
    too_large_to_store_ =
        too_large_to_store_ || body.size() > services_.shared.settings.stored_response;
    // The allow that it runs under is not renewed, so the caller hears no more once a recheck is
    // due.
    if (passing_ && recheck && support::now() >= started + *recheck) caller_is_gone_ = true;
    if (progress != Progress::incomplete) co_return progress;
    if (passing_ && !caller_is_gone_) last_heard = support::now();
    // An answer without end must not hold its claim for ever.
    if (support::now() >=
        last_heard + longest_unheard * services_.shared.settings.upstream.timeouts.response)
      co_return Progress::invalid;
    if (!too_large_to_store_) continue;
    if (caller != nullptr && !passing_) begin_passing(*caller);
    if (passing_ && !caller_is_gone_) {
      const bool sent = co_await passing_->send(body, false);
      caller_is_gone_ = !sent;
    }
    body.clear();
  }
}

void Execution::begin_passing(http::Downstream& caller) {
  std::string fields = incoming_fields(delivery_.response(), context_);
  http::append_field(fields, "Holdfast-Request-Id", claim_.request_id);
  passing_.emplace(caller, delivery_.response(), fields, delivery_.response_has_body());
}

net::Task<> Execution::store_ending(store::Ending ending, Report& report) {
  ending.evidence = execution_record(context_, report);
  auto stored = co_await services_.store.end(std::move(ending), waiter_);
  hold_.reset();
  if (const auto* failure = std::get_if<rules::CannotDetermine>(&stored)) {
    Report unstored = report;
    unstored.failure = *failure;
    unstored.detail = "the ending is not stored yet: " + failure->detail;
    services_.recorder.execution(context_, unstored);
  } else if (const auto& state = std::get<0>(stored)) {
    report.state = state;
  }
}

}  // namespace holdfast::durable
