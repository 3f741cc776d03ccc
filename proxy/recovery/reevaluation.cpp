#include "proxy/recovery/reevaluation.hpp"

#include "proxy/decision/stored_question.hpp"
#include "proxy/durable/execution.hpp"
#include "proxy/durable/stored_request.hpp"
#include "proxy/store/history.hpp"

namespace holdfast::recovery {
namespace {

using decision::Report;
using rules::CannotDetermine;
using rules::Disposition;
using store::Setback;
using State = rules::RequestState;

Setback setback_from(const Report& report) {
  if (!report.failure) return Setback::its_own;
  const CannotDetermine& failure = *report.failure;
  if (!failure.is_outage()) return Setback::its_own;
  return failure.cause == rules::cause::circuit_open ? Setback::outage : Setback::likely_outage;
}

/// In a history, the reason of an answer that refuses in a form which cannot be passed on.
constexpr std::string_view withheld = "policy.withheld";

bool was_withheld(const store::Record& record) {
  return std::ranges::any_of(store::history_of(record).children, [](const json::Value& entry) {
    return entry["event"].text == "attempt" &&
           (entry["result"].text == name(rules::ResultName::pending) ||
            entry["reason"].text == withheld);
  });
}

class Reevaluation {
 public:
  /// `approved` is null for a request in its turn.
  Reevaluation(decision::Services& services, const store::Contents& contents,
               const Approved* approved)
      : services_(services),
        contents_(contents),
        record_(contents.record),
        approved_(approved),
        stored_(contents,
                approved != nullptr ? approved->worker_rules : services.decider.worker_rules(),
                pdp::Attempt::deferred) {
    if (approved == nullptr) return;
    stored_.context.approving =
        &approving_.emplace(decision::Approving{approved->approval, was_withheld(record_)});
    stored_.context.decision_id = approved->decision_id;
  }

  [[nodiscard]] const Report& report() const { return report_; }

  /// `place` is null for one that keeps no order.
  net::Task<> run(ReplayLine::Place* place) {
    std::optional<decision::Result> obstacle = std::move(stored_.obstacle);
    if (!obstacle) obstacle = recheck_credential();
    decision::Decision decided;
    if (obstacle) {
      decided = decision::decision_on(std::move(*obstacle));
    } else {
      decided = co_await services_.decider.decide(stored_.context, waiter_);
    }
    // Its identifiers were good when it was accepted, so only an input's 404 can end it.
    if (decided.report.disposition == Disposition::rejected && decided.report.status != 404)
      decided = decision::decision_on(durable::no_longer_askable());
    report_ = std::move(decided.report);
    report_.status = 0;
    describe(report_, record_);
    services_.recorder.count(stored_.context, report_);

    if (decided.permit) co_return co_await execute(std::move(*decided.permit), place);
    if (place != nullptr) place->leave();
    if (report_.disposition == Disposition::denied)
      co_return co_await dismiss(State::denied, report_.reason);
    if (report_.disposition == Disposition::rejected) {
      const std::string reason = "input.not-found";
      co_return co_await dismiss(State::cancelled, reason);
    }
    co_await keep_waiting(setback_from(report_));
  }

 private:
  /// A token's claims are as of acceptance, but its issuer, or an API key, can have been withdrawn.
  std::optional<decision::Result> recheck_credential() {
    rules::Request& request = stored_.context.request;
    const auto& methods = services_.shared.identity;
    if (identity::SubjectPtr current = methods ? methods->recheck(request.subject) : nullptr) {
      request.subject = std::move(current);
      return std::nullopt;
    }
    return rules::Decided{rules::Denied{}, "credential.revoked", {}};
  }

  net::Task<> execute(rules::Permit permit, ReplayLine::Place* place) {
    bool is_next = true;
    if (place != nullptr) is_next = co_await place->await_front(waiter_);
    if (!is_next) {
      report_.detail = "older requests go first";
      co_return co_await keep_waiting(Setback::outage);
    }
    http::RequestHead head = stored_.outgoing_head();
    durable::Execution execution(services_, stored_.context, head, record_.id, record_.epoch + 1,
                                 waiter_);
    const std::optional<http::Failure> failure = co_await execution.connect();
    if (failure) {
      report_.detail = "the upstream is down: " + failure->detail;
      co_return co_await keep_waiting(Setback::outage);
    }
    Report claimed = report_;
    claimed.execution_id = execution.claim().execution_id;
    const store::Grounds grounds = grounds_for(claimed);
    const store::Order order = approved_ != nullptr ? store::Order::at_once : store::Order::in_turn;
    const auto stored =
        co_await services_.store.write(waiter_, store::claim, execution.claim(), order, grounds);
    if (const auto* unconfirmed = std::get_if<CannotDetermine>(&stored)) {
      if (unconfirmed->cause == rules::cause::store_indeterminate)
        execution.give_back(unconfirmed->cause);
      co_return record_store_failure(*unconfirmed);
    }
    if (const store::Claimed outcome = std::get<store::Claimed>(stored);
        outcome != store::Claimed::yes) {
      co_return record_unclaimed(outcome);
    }
    if (contents_.request)
      execution.offer_smaller_request(stored_.without_body(*contents_.request));
    execution.start(std::move(permit), std::move(head), stored_.body(), stored_.trailers());
    if (place != nullptr) place->leave();
    report_ = std::move(claimed);
    co_await execution.conclude(report_, nullptr);
  }

  [[nodiscard]] store::Occasion attempt() const {
    store::Attempt tried{std::string(name(report_.result)), {}, {}, report_.reason, report_.detail};
    if (approved_ != nullptr) {
      tried.person = approved_->action.person;
      tried.approval_reason = approved_->action.reason;
    }
    if (report_.failure) {
      if (report_.failure->hides_refusal) tried.reason = withheld;
      tried.cause = report_.failure->cause;
      tried.scope = name(report_.failure->scope);
    }
    if (report_.result == rules::ResultName::none) return {};
    return {std::nullopt, std::move(tried)};
  }

  [[nodiscard]] store::Grounds grounds_for(const Report& claimed) const {
    store::Grounds grounds{decision_record(stored_.context, claimed), attempt()};
    if (approved_ == nullptr || !grounds.occasion.attempt) return grounds;
    grounds.evidence.insert(0, approved_->evidence + '\n');
    grounds.occasion.action = approved_->action;
    store::Attempt& tried = *grounds.occasion.attempt;
    tried.person.clear();
    tried.approval_reason.clear();
    if (claimed.approved) {
      tried.result = name(rules::ResultName::cannot_determine);
      tried.cause = claimed.approved->cause;
      grounds.review =
          review_of(stored_.context, record_.id, approved_->action.person, decision::Extent::whole);
      grounds.outline = review_of(stored_.context, record_.id, approved_->action.person,
                                  decision::Extent::outline);
    }
    return grounds;
  }

  net::Task<> dismiss(State state, const std::string& reason) {
    const store::Dismissal dismissal{record_.id, state, reason,
                                     decision_record(stored_.context, report_), attempt()};
    const auto stored = co_await services_.store.dismiss(dismissal, waiter_);
    const auto* changed = std::get_if<store::Changed>(&stored);
    if (changed != nullptr && changed->by_this_call) co_return;
    // Should the store have failed, a denial is still a denial, and is stored when it can be.
    if (changed == nullptr)
      report_.detail = "not stored: " + std::get<CannotDetermine>(stored).detail;
    services_.recorder.decision(stored_.context, report_);
  }

  [[nodiscard]] Disposition still_waiting() const {
    return record_.authority.empty() ? Disposition::deferred : Disposition::escalated;
  }

  void record_unclaimed(store::Claimed outcome) {
    report_.disposition = still_waiting();
    report_.detail =
        outcome == store::Claimed::paused ? "replay is paused" : "older requests go first";
    if (outcome == store::Claimed::no_longer_waiting) {
      report_.disposition = Disposition::rejected;
      report_.detail = "it is no longer waiting";
    }
    services_.recorder.decision(stored_.context, report_);
  }

  net::Task<> keep_waiting(Setback setback) {
    report_.disposition = still_waiting();
    services_.recorder.decision(stored_.context, report_);
    const store::Occasion occasion = attempt();
    co_await services_.store.write(waiter_, store::back_off, record_.id, setback, occasion);
  }

  void record_store_failure(const CannotDetermine& failure) {
    report_ = decision::decision_on(failure).report;
    report_.disposition = still_waiting();
    report_.status = 0;
    describe(report_, record_);
    services_.recorder.decision(stored_.context, report_);
    services_.recorder.count(stored_.context, report_);
  }

  decision::Services& services_;
  const store::Contents& contents_;
  const store::Record& record_;
  const Approved* approved_;
  std::optional<decision::Approving> approving_;
  durable::StoredRequest stored_;
  net::Waiter waiter_;
  Report report_;
};

}  // namespace

net::Task<> reevaluate(decision::Services& services, const store::Contents& contents,
                       ReplayLine& line) {
  ReplayLine::Place place(line);
  Reevaluation reevaluation(services, contents, nullptr);
  co_await reevaluation.run(&place);
}

net::Task<Report> reevaluate_approved(decision::Services& services, const store::Contents& contents,
                                      const Approved& approved) {
  Reevaluation reevaluation(services, contents, &approved);
  co_await reevaluation.run(nullptr);
  co_return reevaluation.report();
}

}  // namespace holdfast::recovery
