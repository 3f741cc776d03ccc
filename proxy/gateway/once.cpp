#include "proxy/gateway/once.hpp"

#include "proxy/gateway/execution.hpp"
#include "proxy/gateway/kept_answer.hpp"
#include "proxy/gateway/kept_identity.hpp"
#include "proxy/gateway/kept_request.hpp"
#include "proxy/gateway/outgoing.hpp"

namespace holdfast::gateway {
namespace {

using rules::CannotDetermine;
using rules::Disposition;
using rules::ResultName;
using State = rules::RequestState;
using Outcome = store::Admitted::Outcome;

/// How long the outage rule lets this request wait, if at all.
std::optional<Duration> permitted_wait(const Visit& visit, store::Record& record) {
  const rules::Request& request = visit.inquiry.request;
  const rules::OutageRule& rule = request.operation->outage;
  if (!rule.keeps()) return std::nullopt;
  if (rule.require_prefer && !prefers_async(visit.exchange.head())) return std::nullopt;
  record.expiry_reason = rule.authority.empty() ? "deferral.expired" : "escalation.expired";
  const std::optional<WallTime> expires = request.subject->expires;
  if (!rule.keeps_credentials || !expires) return rule.longest_wait;
  const auto left =
      std::chrono::floor<Duration>(*expires - request.subject->leeway - io::wall_time());
  if (left >= rule.longest_wait) return rule.longest_wait;
  record.expiry_reason = "credential.expired";
  return left > Duration::zero() ? std::optional(left) : std::nullopt;
}

CannotDetermine quota_failure(Outcome outcome) {
  return {rules::cause::store_full, rules::Fault::not_the_pdps_health,
          outcome == Outcome::service_quota_full ? "limits.kept is reached"
                                                 : "limits.kept_per_subject is reached"};
}

class Once {
 public:
  Once(Context& context, Visit& visit, Verdict& verdict)
      : context_(context),
        visit_(visit),
        waiter_(visit.exchange.waiter()),
        permit_(verdict.permit),
        report_(verdict.report),
        record_(new_record(visit, context.shared)) {}

  io::Task<bool> conclude() {
    if (report_.failure) {
      if (const std::optional<Duration> wait = permitted_wait(visit_, record_)) {
        co_await keep(*wait);
        co_return true;
      }
    }
    auto earlier = co_await context_.store.read(waiter_, store::find_earlier, record_.repeat_key);
    const auto* found = std::get_if<0>(&earlier);
    if (found != nullptr && *found) {
      co_await repeat(**found);
    } else if (!permit_) {
      co_await context_.refuse(visit_, report_);
    } else if (found == nullptr) {
      co_await fail(std::get<CannotDetermine>(earlier));
    } else {
      co_return co_await execute(std::move(*permit_));
    }
    co_return true;
  }

 private:
  io::Task<> keep(Duration wait) {
    Report kept = report_;
    kept.authority = record_.authority = visit_.inquiry.request.operation->outage.authority;
    kept.disposition = kept.authority.empty() ? Disposition::deferred : Disposition::escalated;
    kept.status = 202;
    kept.request_id = record_.id;
    if (kept.failure) record_.cause = kept.failure->cause;
    const bool accepted = co_await admit(kept, wait);
    if (accepted) co_await context_.answer(visit_, kept);
  }

  io::Task<bool> execute(rules::Permit permit) {
    Execution execution(context_, visit_.inquiry, record_.id, record_.epoch, waiter_);
    std::optional<http::RelayFailure> failure = co_await execution.connect();
    if (failure) {
      note_failure(report_, *failure);
      co_await context_.refuse(visit_, report_);
      co_return true;
    }
    if (io::now() >= permit.expires()) co_return false;

    Report claimed = report_;
    claimed.request_id = record_.id;
    claimed.execution_id = record_.execution_id = execution.claim().execution_id;
    const std::optional<Duration> no_wait;
    const bool accepted = co_await admit(claimed, no_wait, &execution);
    if (!accepted) co_return true;

    execution.start(std::move(permit), whole_outgoing_head(visit_, context_.shared),
                    visit_.exchange.body());
    const bool answered = co_await execution.conclude(claimed, &visit_.exchange);
    if (answered) {
      context_.recorder.count(visit_.inquiry, claimed);
    } else {
      co_await context_.answer(visit_, claimed);
    }
    co_return true;
  }

  /// Commits the request with `intended` as its record. If that is not accepted, this answers.
  io::Task<bool> admit(Report& intended, std::optional<Duration> wait,
                       Execution* execution = nullptr) {
    store::Admission admission;
    admission.record = record_;
    admission.request = pack(visit_, context_.shared, wait.has_value());
    admission.wait = wait;
    admission.evidence = decision_record(visit_.inquiry, intended);
    auto stored = co_await context_.store.write(waiter_, store::admit, std::move(admission));
    if (const auto* failure = std::get_if<CannotDetermine>(&stored)) {
      const bool in_doubt = failure->cause == rules::cause::store_indeterminate;
      if (in_doubt && execution != nullptr) execution->give_back(failure->cause);
      co_await fail(*failure, in_doubt);
      co_return false;
    }
    const store::Admitted& admitted = std::get<store::Admitted>(stored);
    if (admitted.outcome == Outcome::accepted) {
      describe(intended, admitted.record);
      co_return true;
    }
    if (admitted.outcome == Outcome::repeat) {
      co_await repeat(admitted.record);
    } else {
      const CannotDetermine full = quota_failure(admitted.outcome);
      co_await fail(full);
    }
    co_return false;
  }

  io::Task<> fail(const CannotDetermine& failure, bool may_be_stored = false) {
    Report failed = verdict_on(failure).report;
    if (report_.failure) failed.detail += "; before that, " + report_.failure->cause;
    if (may_be_stored) failed.request_id = record_.id;
    co_await context_.refuse(visit_, failed);
  }

  io::Task<> repeat(const store::Record& earlier) {
    const bool identical = earlier.fingerprint == record_.fingerprint;
    describe(report_, earlier);
    if (report_.result == ResultName::denied) {
      if (identical && is_waiting(earlier.state)) co_await deny(earlier);
      co_return co_await context_.refuse(visit_, report_);
    }
    if (identical && earlier.state == State::completed && permit_) {
      auto stored = co_await context_.store.read(waiter_, store::with_contents, earlier);
      if (const auto* failure = std::get_if<CannotDetermine>(&stored))
        co_return co_await fail(*failure);
      auto& contents = std::get<store::Contents>(stored);
      const KeptRequest first(contents, visit_.inquiry.edition, pdp::Attempt::live);
      if (!first.is_asked_like(visit_.inquiry.request)) contents.response.reset();
      co_return co_await answer_from_store(context_, visit_, report_, contents);
    }
    report_.disposition = Disposition::repeat;
    report_.status = is_waiting(earlier.state) ? 202 : 409;
    if (!identical) report_.status = 422;
    co_await context_.refuse(visit_, report_);
  }

  io::Task<> deny(const store::Record& earlier) {
    const store::Dismissal denial{earlier.id, State::denied, report_.reason, ""};
    const auto stored = co_await context_.store.dismiss(denial, waiter_);
    const auto* changed = std::get_if<store::Changed>(&stored);
    if (changed != nullptr && changed->record) describe(report_, *changed->record);
  }

  Context& context_;
  Visit& visit_;
  io::Waiter& waiter_;
  std::optional<rules::Permit>& permit_;
  Report& report_;
  store::Record record_;
};

}  // namespace

io::Task<bool> conclude_once(Context& context, Visit& visit, Verdict& verdict) {
  Once once(context, visit, verdict);
  co_return co_await once.conclude();
}

}  // namespace holdfast::gateway
