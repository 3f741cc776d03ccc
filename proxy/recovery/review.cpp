#include "proxy/recovery/review.hpp"

#include "proxy/gateway/kept_question.hpp"
#include "proxy/gateway/kept_request.hpp"
#include "proxy/io/log.hpp"
#include "proxy/io/random.hpp"

namespace holdfast::recovery {
namespace {

/// About ten minutes' worth. Then it becomes a finding, or it would hold an incident open for ever.
constexpr std::int64_t most_own_failures = 10;

bool is_an_outage(const rules::CannotDetermine& failure, const pdp::Availability& availability) {
  if (failure.cause == rules::cause::circuit_open || failure.cause == rules::cause::pdp_overloaded)
    return true;
  return failure.pdp_is_unwell() && !availability.is_deciding_others();
}

std::string finding_record(std::string_view id, const gateway::KeptQuestion& kept,
                           const gateway::Report& report) {
  const gateway::Inquiry& inquiry = kept.inquiry;
  json::Writer out;
  out.begin_object()
      .member("event", "finding")
      .member("finding_id", id)
      .member("kind", "local_allow_not_confirmed");
  gateway::write_request(inquiry.request, out);
  out.member("decision_id", inquiry.decision_id)
      .member("first_decision_id", inquiry.first_decision_id);
  out.key("snapshot_revision")
      .raw(kept.snapshot_revision.empty() ? "null" : kept.snapshot_revision);
  out.member("result", name(report.result))
      .member_if_any("reason", report.failure ? report.failure->cause : report.reason);
  return out.end_object().str();
}

}  // namespace

io::Task<> review(gateway::Context& context, const store::Review& kept, io::Waiter& waiter) {
  const gateway::KeptQuestion revived(kept, context.decider.edition());
  const gateway::Inquiry& inquiry = revived.inquiry;
  const std::optional<pdp::Question> question = revived.question();
  rules::Result result = gateway::unreadable();
  if (question) {
    result = co_await context.decider.ask_pdp(inquiry, *question, waiter);
  } else {
    log::error("a question for review cannot be decrypted: {}", kept.operation);
  }
  // The permit of an allow is dropped here: the request ran long ago.
  gateway::Report report = gateway::verdict_on(gateway::ruling_of(std::move(result))).report;
  report.disposition = rules::Disposition::reviewed;
  report.status = 0;
  context.recorder.count(inquiry, report);
  // It stays due, and is recorded when it gets an answer.
  if (report.failure && is_an_outage(*report.failure, context.shared.pdp.availability)) co_return;
  if (report.failure && kept.failures < most_own_failures) {
    co_await context.store.write(waiter, store::count_review_failure, kept);
    co_return;
  }

  store::ReviewOutcome outcome;
  outcome.review = kept;
  outcome.decision = decision_record(inquiry, report);
  if (report.result != rules::ResultName::allowed) {
    outcome.finding_id = io::random_id();
    outcome.finding = finding_record(outcome.finding_id, revived, report);
  }
  co_await context.store.write(waiter, store::close_review, std::move(outcome));
}

}  // namespace holdfast::recovery
