#include "proxy/durable/execute_once.hpp"

#include "proxy/durable/execution.hpp"
#include "proxy/durable/stored_response.hpp"
#include "proxy/decision/stored_identity.hpp"
#include "proxy/durable/stored_request.hpp"
#include "proxy/decision/own_headers.hpp"

namespace holdfast::durable {
namespace {

using rules::CannotDetermine;
using rules::Disposition;
using rules::ResultName;
using State = rules::RequestState;
using Outcome = store::Admitted::Outcome;

/// How long the outage rule lets this request wait, if at all.
std::optional<Duration> permitted_wait(const LiveRequest& live, store::Record& record) {
  const rules::Request& request = live.context.request;
  const rules::OutageRule& rule = request.operation->outage;
  if (!rule.keeps()) return std::nullopt;
  if (rule.require_prefer && !prefers_async(live.caller.head())) return std::nullopt;
  record.expiry_reason = rule.authority.empty() ? "deferral.expired" : "escalation.expired";
  const std::optional<WallTime> expires = request.subject->expires;
  if (!rule.keeps_credentials || !expires) return rule.longest_wait;
  const auto left =
      std::chrono::floor<Duration>(*expires - request.subject->leeway - support::wall_time());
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
  Once(Services& services, LiveRequest& live, Decision& verdict)
      : services_(services),
        live_(live),
        waiter_(live.caller.waiter()),
        permit_(verdict.permit),
        report_(verdict.report),
        record_(new_record(live, services.shared)) {}

  net::Task<bool> conclude() {
    if (report_.failure) {
      if (const std::optional<Duration> wait = permitted_wait(live_, record_)) {
        co_await keep(*wait);
        co_return true;
      }
    }
    auto earlier = co_await services_.store.read(waiter_, store::find_earlier, record_.repeat_key);
    const auto* found = std::get_if<0>(&earlier);
    if (found != nullptr && *found) {
      co_await repeat(**found);
    } else if (!permit_) {
      co_await services_.refuse(live_, report_);
    } else if (found == nullptr) {
      co_await fail(std::get<CannotDetermine>(earlier));
    } else {
      co_return co_await execute(std::move(*permit_));
    }
    co_return true;
  }

 private:
  net::Task<> keep(Duration wait) {
    Report kept = report_;
    kept.authority = record_.authority = live_.context.request.operation->outage.authority;
    kept.disposition = kept.authority.empty() ? Disposition::deferred : Disposition::escalated;
    kept.status = 202;
    kept.request_id = record_.id;
    if (kept.failure) record_.cause = kept.failure->cause;
    const bool accepted = co_await admit(kept, wait);
    if (accepted) co_await services_.answer(live_, kept);
  }

  net::Task<bool> execute(rules::Permit permit) {
    Execution execution(services_, live_.context, record_.id, record_.epoch, waiter_);
    std::optional<http::RelayFailure> failure = co_await execution.connect();
    if (failure) {
      note_failure(report_, *failure);
      co_await services_.refuse(live_, report_);
      co_return true;
    }
    if (support::now() >= permit.expires()) co_return false;

    Report claimed = report_;
    claimed.request_id = record_.id;
    claimed.execution_id = record_.execution_id = execution.claim().execution_id;
    const std::optional<Duration> no_wait;
    const bool accepted = co_await admit(claimed, no_wait, &execution);
    if (!accepted) co_return true;

    execution.start(std::move(permit), whole_outgoing_head(live_, services_.shared),
                    live_.caller.body());
    const bool answered = co_await execution.conclude(claimed, &live_.caller);
    if (answered) {
      services_.recorder.count(live_.context, claimed);
    } else {
      co_await services_.answer(live_, claimed);
    }
    co_return true;
  }

  /// Commits the request with `intended` as its record. If that is not accepted, this answers.
  net::Task<bool> admit(Report& intended, std::optional<Duration> wait,
                       Execution* execution = nullptr) {
    store::Admission admission;
    admission.record = record_;
    admission.request = pack(live_, services_.shared, wait.has_value());
    admission.wait = wait;
    admission.evidence = decision_record(live_.context, intended);
    auto stored = co_await services_.store.write(waiter_, store::admit, std::move(admission));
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

  net::Task<> fail(const CannotDetermine& failure, bool may_be_stored = false) {
    Report failed = decision_on(failure).report;
    if (report_.failure) failed.detail += "; before that, " + report_.failure->cause;
    if (may_be_stored) failed.request_id = record_.id;
    co_await services_.refuse(live_, failed);
  }

  net::Task<> repeat(const store::Record& earlier) {
    const bool identical = earlier.fingerprint == record_.fingerprint;
    describe(report_, earlier);
    if (report_.result == ResultName::denied) {
      if (identical && is_waiting(earlier.state)) co_await deny(earlier);
      co_return co_await services_.refuse(live_, report_);
    }
    if (identical && earlier.state == State::completed && permit_) {
      auto stored = co_await services_.store.read(waiter_, store::with_contents, earlier);
      if (const auto* failure = std::get_if<CannotDetermine>(&stored))
        co_return co_await fail(*failure);
      auto& contents = std::get<store::Contents>(stored);
      const StoredRequest first(contents, live_.context.worker_rules, pdp::Attempt::live);
      if (!first.is_asked_like(live_.context.request)) contents.response.reset();
      co_return co_await answer_from_store(services_, live_, report_, contents);
    }
    report_.disposition = Disposition::repeat;
    report_.status = is_waiting(earlier.state) ? 202 : 409;
    if (!identical) report_.status = 422;
    co_await services_.refuse(live_, report_);
  }

  net::Task<> deny(const store::Record& earlier) {
    const store::Dismissal denial{earlier.id, State::denied, report_.reason, ""};
    const auto stored = co_await services_.store.dismiss(denial, waiter_);
    const auto* changed = std::get_if<store::Changed>(&stored);
    if (changed != nullptr && changed->record) describe(report_, *changed->record);
  }

  Services& services_;
  LiveRequest& live_;
  net::Waiter& waiter_;
  std::optional<rules::Permit>& permit_;
  Report& report_;
  store::Record record_;
};

}  // namespace

net::Task<bool> conclude_once(Services& services, LiveRequest& live, Decision& verdict) {
  Once once(services, live, verdict);
  co_return co_await once.conclude();
}

}  // namespace holdfast::durable
