#include "proxy/recovery/review.hpp"

#include "proxy/decision/stored_question.hpp"
#include "proxy/durable/stored_request.hpp"
#include "proxy/support/log.hpp"
#include "proxy/support/random.hpp"

namespace holdfast::recovery {
namespace {

/// About ten minutes' worth. Then it becomes a finding, or it would hold an incident open for ever.
constexpr std::int64_t most_own_failures = 10;

bool is_its_own(const rules::CannotDetermine& failure, const pdp::Availability& availability) {
  if (failure.cause == rules::cause::circuit_open || failure.cause == rules::cause::pdp_overloaded)
    return false;
  // With no probe, its own failure passes for an outage too.
  return !failure.is_outage() || availability.is_deciding_others();
}

std::string finding_record(std::string_view id, const decision::StoredQuestion& kept,
                           const decision::Report& report) {
  const decision::DecisionContext& context = kept.context;
  json::Writer out;
  out.begin_object()
      .member("event", "finding")
      .member("finding_id", id)
      .member("kind", "local_allow_not_confirmed");
  decision::write_request(context.request, out);
  out.member("decision_id", context.decision_id)
      .member("first_decision_id", context.first_decision_id);
  out.key("snapshot_revision")
      .raw(kept.snapshot_revision.empty() ? "null" : kept.snapshot_revision);
  out.member("result", name(report.result))
      .member_if_any("reason", report.failure ? report.failure->cause : report.reason);
  return out.end_object().str();
}

}  // namespace

net::Task<> review(decision::Services& services, const store::Review& kept, net::Waiter& waiter) {
  const decision::StoredQuestion revived(kept, services.decider.worker_rules());
  const decision::DecisionContext& context = revived.context;
  const std::optional<pdp::Question> question = revived.question();
  rules::Result result = durable::unreadable();
  if (question) {
    result = co_await services.decider.ask_pdp(context, *question, waiter);
  } else {
    log::error("a question for review cannot be decrypted: {}", kept.operation);
  }
  // The permit of an allow is dropped here: the request ran long ago.
  decision::Report report = decision::decision_on(decision::result_of(std::move(result))).report;
  report.disposition = rules::Disposition::reviewed;
  report.status = 0;
  services.recorder.count(context, report);
  // It stays due, and is recorded when it gets an answer.
  if (report.failure && !is_its_own(*report.failure, services.shared.pdp.availability)) co_return;
  if (report.failure && kept.failures < most_own_failures) {
    co_await services.store.write(waiter, store::count_review_failure, kept);
    co_return;
  }

  store::ReviewOutcome outcome;
  outcome.review = kept;
  outcome.decision = decision_record(context, report);
  if (report.result != rules::ResultName::allowed) {
    outcome.finding_id = support::random_id();
    outcome.finding = finding_record(outcome.finding_id, revived, report);
  }
  co_await services.store.write(waiter, store::close_review, std::move(outcome));
}

}  // namespace holdfast::recovery
